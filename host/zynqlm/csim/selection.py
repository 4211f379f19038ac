"""Which cases a `zynqlm csim` runs."""

import dataclasses
import fnmatch
import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from zynqlm.cases.case import Case
from zynqlm.cases.real import LAYER_KERNELS, RealCases
from zynqlm.csim import generated, own_cases, own_kernels
from zynqlm.csim.tasks import Machine, Task
from zynqlm_tools.errors import ZynqlmError

KERNELS = (
    "engine",
    "embed",
    *LAYER_KERNELS,
    "lm_head_topk",
    "layer",
    "token",
    "model",
    "malformed",
)

_FAR_POSITION = 2047  # the end of a bundle's default context
_FORGETFUL = ("gated_output", "mlp")  # they see nothing of earlier positions
_LARGEST_PYTHON_LAYER = 4 << 20


@dataclasses.dataclass(frozen=True)
class Choice:
    """`zynqlm csim`'s settings. Models after the first add only the layer mixes that it lacks."""

    models: Sequence[Path] = ()
    kernel: str | None = None
    layer: int | None = None
    position: int | None = None
    prompt: str | None = None
    ids: tuple[int, ...] | None = None
    case: str | None = None
    board: str | None = None
    on_cpu: bool = False

    @property
    def narrows_a_model(self) -> bool:
        return (self.layer, self.position, self.prompt, self.ids) != (None,) * 4


def tasks(choice: Choice) -> list[Task]:
    limited: list[Task] = []  # by the build
    if own := own_kernels.named(choice.kernel):
        offered = {
            "model": next(iter(choice.models), None),
            "layer": choice.layer,
            "position": choice.position,
            "prompt": choice.ids or choice.prompt,
        }
        found: list[Task] = (
            own.tasks() if own.memory_port_source else [*own_cases.tasks(own, offered)]
        )
        kernel = None
    else:
        known, kernel = [*KERNELS, *own_kernels.examples()], choice.kernel
        if kernel and kernel not in known:
            raise ZynqlmError(
                f"there is no kernel '{kernel}'. Choose from {', '.join(known)}, or name a "
                f"folder, as in ./{kernel}."
            )
        found = list(_real(choice))
        if not choice.narrows_a_model:
            limited = [] if choice.on_cpu else generated.tasks(choice.board)
            found += limited or generated.cpu_tasks()
    chosen = [
        task
        for task in found
        if kernel in (None, task.kernel)
        and (choice.case in (None, task.name) or fnmatch.fnmatchcase(task.name, choice.case or ""))
    ]
    if not chosen:
        raise ZynqlmError(
            "no case has all of those settings. --layer, --position and --prompt need a model, "
            "--layer needs a kernel of a layer, and --list shows the names that --case matches."
        )
    beyond = [
        task for task in chosen if task in limited and generated.is_beyond(task, choice.board)
    ]
    if beyond:
        names = ", ".join(task.name for task in beyond)
        if beyond == chosen:
            raise ZynqlmError(f"this build's limits are too low for {names}.")
        click.echo(f"Left out, as they are beyond this build's limits: {names}", err=True)
    return [task for task in chosen if task not in beyond]


def _real(choice: Choice) -> Iterator[Task]:
    seen: set[tuple[str, ...]] = set()
    for model in choice.models[: 1 if choice.narrows_a_model else None]:
        cases = _opened(model.absolute(), choice.ids or choice.prompt)
        position = cases.default_position if choice.position is None else choice.position
        cases.require(choice.layer or 0, position)
        if choice.layer is not None and choice.kernel in LAYER_KERNELS:
            cases.layer_with(choice.kernel, choice.layer)
        task = functools.partial(_real_task, choice, model)
        mixes = cases.mixes()
        layers = [layer for mix, layer in mixes.items() if mix not in seen]
        layers = layers if choice.layer is None else [choice.layer]
        for layer in layers:
            for kernel in cases.kernels(layer):
                yield task(kernel, layer, position, "in_layer", [kernel], layer, position)
        is_first, seen = not seen, seen | set(mixes)
        if not is_first:
            continue

        far = min(_FAR_POSITION, cases.context - 1)
        first_of_each_kind = {cases.kernels(layer): layer for layer in reversed(layers)}
        for layer in sorted(first_of_each_kind.values()):
            kernels = cases.kernels(layer)
            for edge in sorted({0, far} - {position}) if choice.position is None else ():
                for kernel in (each for each in kernels if each not in _FORGETFUL):
                    yield task(kernel, layer, edge, "in_layer", [kernel], layer, edge)
            whole = task("layer", layer, position, "in_layer", kernels, layer, position)
            patient = cases.layer_bytes(layer) <= _LARGEST_PYTHON_LAYER
            machine = Machine.PYTHON_MEMORY if patient else None
            yield dataclasses.replace(whole, machine=machine, slow=True)
        if choice.layer is None:
            yield task("embed", None, position, "embed", position)
            head = task("lm_head_topk", None, position, "head", position)
            token = task("token", None, position, "tokens", position, position)
            text = task("model", None, position, "tokens", 0, position)
            yield from (dataclasses.replace(each, slow=True) for each in (head, token))
            yield dataclasses.replace(text, machine=Machine.PLAIN_C, slow=True)


def _real_task(
    choice: Choice,
    model: Path,
    kernel: str,
    layer: int | None,
    position: int,
    method: str,
    *arguments: Any,
) -> Task:
    ids = choice.ids and ",".join(map(str, choice.ids))
    settings = {"model": model, "kernel": kernel, "layer": layer, "position": position}
    settings |= {"prompt": choice.prompt, "ids": ids}
    where = f"position-{position}" if layer is None else f"layer-{layer}-position-{position}"
    prompt = choice.ids or choice.prompt
    make = functools.partial(_real_case, model.absolute(), prompt, method, arguments)
    given = {name: str(value) for name, value in settings.items() if value is not None}
    return Task(f"{kernel}/{model.stem}/{where}", kernel, make, settings=given)


def _real_case(
    model: Path, prompt: str | tuple[int, ...] | None, method: str, arguments: tuple[Any, ...]
) -> Case:
    made: Case = getattr(_opened(model, prompt), method)(*arguments)
    return made


_opened = functools.cache(RealCases)

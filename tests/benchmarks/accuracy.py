"""Mean KL between the golden's and the board's next-token distributions, on ordinary text.

It runs on the native machine, so `pl` is the C simulation of the kernels. It fails if any mean
exceeds the bound. `large` needs 5 GB of disk, and deletes its files; `long` is DeltaNet after 2,000
positions, in Qwen3.5-0.8B's shape with a small vocabulary.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import models, user
from support.distributions import divergences
from zynqlm_tools.export import requantize
from zynqlm_tools.export.exporter import export
from zynqlm_tools.export.shape import DEFAULT_CONTEXT
from zynqlm_tools.gguf_file import GgufFile

# What llama-quantize writes without an importance matrix, from Q2_K up.
_RECIPES = (
    *("Q2_K", "Q3_K_S", "Q3_K_M", "Q3_K_L", "IQ3_S", "IQ3_M", "IQ4_NL", "IQ4_XS", "Q4_0", "Q4_1"),
    *("Q4_K_S", "Q4_K_M", "Q5_0", "Q5_1", "Q5_K_S", "Q5_K_M", "Q6_K", "Q8_0", "F16", "BF16", "F32"),
)


Cases = Iterator[tuple[str, Callable[[], Path]]]


class _Group(NamedTuple):
    cases: Callable[[Path], Cases]
    positions: int = user.POSITIONS
    first_counted: int = 0
    is_kept: bool = True  # whether its GGUFs stay in build/models


def _real(_scratch: Path) -> Cases:
    yield "SmolLM2 Q4_K_M", partial(models.real, "smol")
    yield "SmolLM2 Q4_K_M, llama-quantize", partial(models.llama_quantized, "smol")
    yield "GPT-2 Q8_0", partial(models.real, "gpt2", "Q8_0")


def _tiny(_scratch: Path) -> Cases:
    for family in models.EVERY_FAMILY:
        yield f"tiny {family}", partial(models.tiny, family, "Q4_K_M")


def _shapes(names: Iterable[str], _scratch: Path) -> Cases:
    for name in names:
        yield f"random {name}", partial(models.shaped, name)


def _long(_scratch: Path) -> Cases:
    yield "random qwen3.5-0.8b", partial(models.shaped, "qwen3.5-0.8b", few_tokens=True)


def _recipes(scratch: Path) -> Cases:
    def quantized(recipe: str) -> Path:
        return Path(models.llama_quantize(models.real("smol", "F16"), scratch / "x.gguf", recipe))

    for recipe in _RECIPES:
        yield f"SmolLM2 {recipe}", partial(quantized, recipe)


_GROUPS = {
    "real": _Group(_real),
    "tiny": _Group(_tiny),
    "shapes": _Group(partial(_shapes, models.SHAPES)),
    "large": _Group(partial(_shapes, models.LARGE_SHAPES), positions=8, is_kept=False),
    "long": _Group(_long, positions=2048, first_counted=2000),
    "recipes": _Group(_recipes),
}


def _measure(gguf: Path, bundle: Path, group: _Group, engines: tuple[str, ...]) -> list[float]:
    """The mean KL on each engine, and then that of export's conversion to Q8_0 alone."""
    golden = partial(user.golden_on_prose, gguf, group.positions)
    ids, logits = golden(as_exported=True)
    export(gguf, bundle)
    found = [user.board_divergences(bundle, ids, logits, engine) for engine in engines]
    if any(map(requantize.is_rounded, GgufFile(gguf).tensors.values())):
        found.append(divergences(golden()[1], logits))
    return [each[group.first_counted :].mean() for each in found]


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(list(_GROUPS)))
@click.option(
    "--positions", type=click.IntRange(1, DEFAULT_CONTEXT), help="In place of a group's own."
)
@click.option("--only", multiple=True, help="The models with this in their name.")
@click.option("--engine", "engines", multiple=True, default=("pl", "cpu"), show_default=True)
def main(
    groups: tuple[str, ...], positions: int | None, only: tuple[str, ...], engines: tuple[str, ...]
) -> None:
    missed = []
    for group in map(_GROUPS.__getitem__, groups or _GROUPS):
        if positions:
            group = group._replace(positions=positions, first_counted=0)
        title = f"positions {group.first_counted} to {group.positions - 1}"
        print(f"{title:32}", *(f"{e:>8}" for e in engines), "conversion loss")
        with tempfile.TemporaryDirectory() as scratch:
            for name, make in group.cases(Path(scratch)):
                if only and not any(part in name for part in only):
                    continue
                means = _measure(gguf := make(), Path(scratch) / "bundle", group, engines)
                print(f"{name:32}", *(f"{mean:8.1e}" for mean in means), flush=True)
                if not group.is_kept:
                    shutil.rmtree(gguf.parent)
                if not all(mean <= user.KL_BOUND for mean in means[: len(engines)]):
                    missed.append(name)
    if missed:
        sys.exit(f"Above {user.KL_BOUND}: {', '.join(missed)}")


if __name__ == "__main__":
    main()

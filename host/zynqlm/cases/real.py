"""Cases from a GGUF: its weights as the exporter stores them, and the golden's activations."""

import functools
import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zynqlm.cases import checks, programs
from zynqlm.cases.activations import KEPT_POSITIONS, Activations, Floats, run_golden
from zynqlm.cases.builder import CACHED, CaseBuilder
from zynqlm.cases.case import Case, Place
from zynqlm.cases.memory import Memory
from zynqlm.cases.programs import KERNELS, ZL
from zynqlm.reference.golden import Reference
from zynqlm.reference.stages import ROTATED
from zynqlm_tools import tokenizer
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.layers import Attention, Convolution, DeltaNet
from zynqlm_tools.export.model import Model, read_model
from zynqlm_tools.export.rope import stored_order
from zynqlm_tools.export.weights import WeightsWriter, build_weights
from zynqlm_tools.gguf_file import GgufFile
from zynqlm_tools.template import Prompt
from zynqlm_tools.weights_image import WeightsImage, has_state

LAYER_KERNELS = ("qkv_rope", "attention", "short_conv", "delta_net", "gated_output", "mlp")
DEFAULT_POSITION = 70  # past the cache's second page

_TEXT = """\
The lock keeper opens the upper gates at six, when the first barge comes down from the quarry with \
240 tonnes of gravel. It takes eleven minutes for the water to fall, and she spends them reading \
the gauge, oiling the winch and asking the skipper about the weather upstream. "Rain by Thursday," \
he says. Her grandfather kept the same lock in 1931, and wrote each boat's name in a green book.
"""
_KERNELS_OF = {
    Attention: ("qkv_rope", "attention", "mlp"),
    Convolution: ("short_conv", "gated_output", "mlp"),
    DeltaNet: ("delta_net", "gated_output", "mlp"),
}


class RealCases:
    """`prompt` is raw text or ids, and is repeated to reach a position beyond its end."""

    def __init__(
        self, gguf: str | os.PathLike[str], prompt: str | Sequence[int] | None = None
    ) -> None:
        self.path = Path(gguf)
        self.file = GgufFile(gguf)
        self.model = read_model(self.file.metadata, self.file.tensors, self.file.path)
        self.context = min(self.model.shape.trained_context, ZL.ZL_MAX_CONTEXT)
        self._reference = Reference(gguf, as_exported=True)
        self.golden_model = self._reference.model
        self._runs: dict[int, Activations] = {}
        self.ids = _ids(self.file, self._reference, prompt)
        wanted = DEFAULT_POSITION if prompt is None else len(self.ids) - 1
        self.default_position = min(wanted, self.context - 1)

    def require(self, layer: int, position: int) -> None:
        for name, value, count in (
            ("layer", layer, self.model.shape.layers),
            ("position", position, self.context),
        ):
            if not 0 <= value < count:
                raise ZynqlmError(f"{self.path} has no {name} {value}: choose 0 to {count - 1}")

    def kernels(self, layer: int) -> tuple[str, ...]:
        return _KERNELS_OF[type(self.model.layers[layer].mixer)]

    def layer_with(self, kernel: str, layer: int | None) -> int:
        """`layer`, if it has this kernel; without one, the first that has."""
        self.require(layer or 0, 0)
        having = [n for n in range(self.model.shape.layers) if kernel in self.kernels(n)]
        if not having:
            raise ZynqlmError(f"no layer of {self.path} has the kernel {kernel}")
        if layer is not None and layer not in having:
            raise ZynqlmError(
                f"layer {layer} of {self.path} has {', '.join(self.kernels(layer))}. For {kernel}, "
                f"choose one of the layers {', '.join(map(str, having))}"
            )
        return having[0] if layer is None else layer

    def pass_start(self, layer: int, last: int, count: int) -> int:
        """The first position of a pass of `count` that ends at `last`."""
        self.require(layer, last)
        if count > last + 1:
            raise ZynqlmError(
                f"a pass of {count} positions can't end at position {last}: "
                f"choose {count - 1} or later"
            )
        return last + 1 - count

    def mixes(self) -> dict[tuple[str, ...], int]:
        """The first layer with each distinct mix of kernels and block types."""
        first: dict[tuple[str, ...], int] = {}
        for number, layer in enumerate(self.model.layers):
            types = (each.weight.type.name for each in layer.linears())
            first.setdefault((*self.kernels(number), *types), number)
        return first

    def layer_bytes(self, layer: int) -> int:
        return WeightsWriter(self.model, [layer], head=False).size

    def in_layer(self, kernels: Sequence[str], layer: int, position: int, count: int = 1) -> Case:
        """One or more of a layer's kernels, which follow each other, as one program.

        It is a pass of `count` positions, which ends at `position`.
        """
        first = self.pass_start(layer, position, count)
        image = WeightsImage(build_weights(self._reaching(position), [layer], head=False))
        descriptors = [d for d in image.descriptors if KERNELS[d.opcode] in kernels]
        goldens = self.goldens(position, count, until=f"layer.{layer}.output")
        builder = _builder(image, descriptors, position + 1, layer)
        states = [builder.another_state() for _ in range(count + 1)]
        self._recall(builder, descriptors[0], layer, position, first, states[0])
        places = [Place(kernels[0], name, layer) for name in programs.inputs(descriptors[0])]
        inputs = np.concatenate([golden(place) for golden in goldens for place in places])
        angles = _angles(image, range(first, position + 1))
        program = builder.program(
            descriptors, inputs, angles, position=first, more_positions=count - 1
        )
        start = builder.start(program, descriptors, states=builder.states(*states))
        start.checks.append(checks.near_golden(start.arguments[ZL.ZL_REG_PROGRAM], goldens, layer))
        return builder.case()

    def embed(self, position: int) -> Case:
        self.require(0, position)
        image = WeightsImage(build_weights(self.model, []))
        descriptors = image.descriptors[:1]
        builder = CaseBuilder(bytes(image.data), descriptors, position + 1)
        token = self.ids_to(position)[-1]
        program = builder.program(descriptors, token=token, position=position)
        start = builder.start(program, descriptors)
        goldens = self.goldens(position, until="embedding")
        start.checks.append(checks.near_golden(start.arguments[ZL.ZL_REG_PROGRAM], goldens))
        return builder.case()

    def head(self, position: int, also_in_pages: bool = True, count: int = 1) -> Case:
        """The whole vocabulary in one descriptor, then the exporter's pages, to the same end."""
        self.pass_start(0, position, count)
        image = WeightsImage(build_weights(self.model, []))
        pages = image.descriptors[image.header.body_count :]
        whole = ZL.ZlDescriptor.from_buffer_copy(pages[0])
        whole.row_count = whole.matrix[0].rows
        goldens = self.goldens(position, count)
        builder = CaseBuilder(bytes(image.data), pages, context=count)
        residual = [golden(Place("lm_head_topk", "input")) for golden in goldens]
        fields: dict[str, Any] = {"token_count": image.header.token_count}
        fields["more_positions"] = count - 1
        program = builder.program([whole], residual, **fields)
        start = builder.start(program, [whole], "whole vocabulary")
        start.checks.append(checks.near_golden(start.arguments[ZL.ZL_REG_PROGRAM], goldens))
        if also_in_pages:
            paged = builder.program(pages, residual, trace=False, logits=False, **fields)
            start = builder.start(paged, pages, f"{len(pages)} pages")
            start.checks.append(checks.same_outcome(paged, program, "one page"))
        return builder.case()

    def tokens(self, first: int, last: int) -> Case:
        """Whole tokens from position `first` on, after the golden's cache and state."""
        self.require(0, last)
        image = WeightsImage(build_weights(self._reaching(last)))
        descriptors, [golden] = image.descriptors, self.goldens(last)
        builder = _builder(image, descriptors, last + 1)
        state = builder.another_state()
        for d, layer in zip(descriptors, programs.layer_numbers(descriptors), strict=True):
            if layer is not None and d.opcode != ZL.ZL_OP_ATTENTION:  # whose cache is filled
                self._recall(builder, d, layer, last, first, state)
        each_token = []
        for position, token in list(enumerate(self.ids_to(last)))[first:]:
            program = builder.program(
                descriptors,
                angles=_angles(image, [position]),
                trace=position == last,
                token=token,
                position=position,
                token_count=image.header.token_count,
            )
            start = builder.start(
                program, descriptors, f"position {position}", builder.states(state, state)
            )
            each_token.append(program)
        logits = self._runs[last].logits
        assert logits is not None
        start.checks.append(checks.near_distribution(each_token, logits[first:]))
        case = builder.case()
        case.drift = functools.partial(_drift, program, descriptors, golden)
        return case

    def ids_to(self, position: int) -> list[int]:
        return list(itertools.islice(itertools.cycle(self.ids), position + 1))

    def goldens(
        self, position: int, count: int = 1, until: str | None = None
    ) -> list[checks.Golden]:
        """The golden's tensors at each of `count` positions, up to `position`.

        Q and K are in the order that the kernels use.
        """
        run = self._runs.get(position)
        if run is None or (until or "logits") not in run.last:
            run = run_golden(self.golden_model, self.ids_to(position), until)
            self._runs[position] = run
        tensors = run.last

        def lookup(row: int, place: Place) -> NDArray[Any]:
            values: NDArray[Any] = tensors[self._golden_name(place)][row]
            return self._stored(values) if place.tensor in ROTATED else values

        return [functools.partial(lookup, row) for row in range(-count, 0)]

    def history(self, layer: int, reached: int, count: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """K and V [position, KV width] of the first `count` positions, from `goldens(reached)`."""
        history = self._runs[reached].history
        keys, values = (history[f"layer.{layer}.{name}"][:count] for name in ("k_rope", "v"))
        return self._stored(keys), values

    def state(self, d: Any, layer: int, reached: int, count: int) -> tuple[Floats, Floats]:
        """A layer's matrices and inputs after `count` positions, from `goldens(reached)`."""
        if reached - count >= KEPT_POSITIONS:
            reached = count
            self.goldens(reached)
        return self._runs[reached].state(layer, count, d.window)

    def _reaching(self, position: int) -> Model:
        """With the LongRoPE factors that the golden has for a text of this length."""
        if not self.model.settings.family.long_rope:
            return self.model
        return read_model(self.file.metadata, self.file.tensors, self.path, context=position + 1)

    def _recall(
        self, builder: CaseBuilder, d: Any, layer: int, reached: int, count: int, state: int
    ) -> None:
        """Gives a descriptor what the first `count` positions have left for it."""
        if has_state(d):
            builder.fill_state(d, state, *self.state(d, layer, reached, count))
        elif d.opcode in CACHED:
            builder.fill_cache(d, *self.history(layer, reached, count))

    def _golden_name(self, place: Place) -> str:
        if place.tensor != "input":
            return place.tensor if place.layer is None else f"layer.{place.layer}.{place.tensor}"
        if place.kernel == "mlp":
            return f"layer.{place.layer}.residual"
        layer = self.model.shape.layers if place.layer is None else place.layer
        return f"layer.{layer - 1}.output" if layer else "embedding"

    def _stored(self, values: NDArray[Any]) -> NDArray[Any]:
        if not self.model.settings.family.rope_halves:
            return values
        size, turned = self.model.shape.head_size, self.model.settings.rope.size
        return values[..., stored_order(values.shape[-1] // size, size, turned)]


def ids_and_position(
    file: GgufFile,
    reference: Reference,
    prompt: str | Sequence[int] | None,
    position: int | None = None,
) -> tuple[list[int], int]:
    """As `RealCases` has them, also for a model that the accelerator can't run."""
    shape = read_model(file.metadata, file.tensors, file.path, for_kernels=False).shape
    ids, context = _ids(file, reference, prompt), shape.trained_context
    if position is None:
        position = min(DEFAULT_POSITION if prompt is None else len(ids) - 1, context - 1)
    if not 0 <= position < context:
        raise ZynqlmError(f"{file.path} has no position {position}: choose 0 to {context - 1}")
    return ids[:context], position


def _ids(file: GgufFile, reference: Reference, prompt: str | Sequence[int] | None) -> list[int]:
    if prompt is not None:
        return reference.ids_of(prompt, think=None)
    if tokenizer.obstacles(file.metadata):
        count = read_model(file.metadata, file.tensors, file.path, for_kernels=False).token_count
        return [*map(int, np.random.default_rng(0).integers(count, size=97))]
    return reference.tokenizer.encode(Prompt.plain(_TEXT), add_bos=True)


def _builder(
    image: WeightsImage, descriptors: Sequence[Any], context: int, first_layer: int = 0
) -> CaseBuilder:
    builder, header = (
        CaseBuilder(bytes(image.data), descriptors, context, first_layer),
        image.header,
    )
    if header.rope_gain:
        turns = image.vector(header.rope_frequencies, header.head_size // 2) != 0
        builder.rope_gains = np.where(turns, header.rope_gain, 1)[:, None]
    return builder


def _angles(image: WeightsImage, positions: Sequence[int]) -> NDArray[np.float64] | None:
    """[table, position, pair]"""
    header = image.header
    tables = filter(None, (header.rope_frequencies, header.second_rope_frequencies))
    frequencies = [image.vector(at, header.head_size // 2).astype(np.float64) for at in tables]
    return np.array([np.outer(positions, each) for each in frequencies]) if frequencies else None


def _drift(
    program: Any, descriptors: Sequence[Any], golden: checks.Golden, after: Memory
) -> dict[Place, float]:
    """For each traced tensor, the RMS of its difference from the golden over the golden's RMS."""
    errors, address = {}, program.trace
    for d, layer in zip(descriptors, programs.layer_numbers(descriptors), strict=True):
        for name, size in programs.traced(d).items():
            place = Place(KERNELS[d.opcode], name, layer)
            wanted = golden(place).astype(np.float64)
            difference = np.linalg.norm(after.view(address, size) - wanted)
            errors[place] = float(difference / (np.linalg.norm(wanted) or 1))
            address += programs.float_beats(size)
    return errors

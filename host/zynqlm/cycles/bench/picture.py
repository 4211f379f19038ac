"""Draws a pass's timeline as SVG: the whole pass, and one layer close up."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from html import escape

from zynqlm.cycles.bench.profiles import Tally, merged
from zynqlm.cycles.bench.report import Report
from zynqlm_tools import layout
from zynqlm_tools.export.packing import PORTS
from zynqlm_tools.ownership import FileKind

# Words that every timeline has below its title.
TIMELINE_KIND = FileKind.beginning(
    "a timeline", rb"<svg xmlns=[^>]*>\n<rect [^>]*>\n<text [^\n]*\n<text [^>]*>RTL simulation "
)

_ENGINE = layout.load("engine")
_LEFT, _PLOT, _RIGHT = 130, 960, 30
_HEADING, _PANEL = 112, 290
_STEPS = 480  # across a plot

# Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
_BLUE, _SKY, _ORANGE, _RED, _GREY = "#0072b2", "#a6d4f0", "#e69f00", "#d55e00", "#b8bec6"
_STAGE_COLOURS = {
    "descriptors": "#333333",
    "embed": "#f0e442",
    "norm": "#56b4e9",
    "qkv_rope": "#cc79a7",
    "attention": "#009e73",
    "short_conv": "#e8b4d0",
    "delta_net": "#a9c95b",
    "gated_output": "#7fd1c0",
    "mlp": "#dcd3c0",
    "lm_head_topk": "#8f86c2",
}
_STARTS_A_LAYER = ("qkv_rope", "short_conv", "delta_net")
_LEGEND = {
    "DDR moves data": _GREY,
    "DDR waits": _RED,
    "engine works": _BLUE,
    "engine awaits DDR": _SKY,
    "engine awaits the sequencer": _ORANGE,
}


def _text(x: float, y: float, words: str, style: str = "") -> str:
    printable = "".join(filter(str.isprintable, words))
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(printable)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.2f}" y="{y}" width="{width:.2f}" height="{height}" fill="{colour}"/>'


def _legend(y: int, colours: dict[str, str]) -> Iterator[str]:
    x = float(_LEFT)
    for name, colour in colours.items():
        yield _box(x, y - 10, 11, 11, colour) + _text(x + 16, y, name)
        x += 36 + 6.6 * len(name)


class _Panel:
    """The cycles from `start` to `end`, drawn from the height `top` down."""

    def __init__(self, report: Report, start: int, end: int, top: int) -> None:
        self.report, self.top = report, top
        step = report.whole_pass.samples[0].cycles
        first, last = start // step, -(-end // step)
        self.samples = merged(report.whole_pass.samples[first:last], _STEPS)
        self.start, self.cycles = first * step, sum(sample.cycles for sample in self.samples)

    def x(self, cycle: float) -> float:
        return _LEFT + _PLOT * min(max((cycle - self.start) / self.cycles, 0), 1)

    def draw(self, title: str) -> Iterator[str]:
        memory = self.report.case.memory
        yield _text(_LEFT, self.top, title, 'font-weight="bold"')
        yield from self.stages(self.top + 10, 22)
        busy = (_GREY, lambda t: 1 - t.memory_idle(memory) / t.cycles)
        yield from self.track("DDR", self.top + 40, _RED, [busy])
        waits = (_SKY, lambda t: 1 - t.waiting_for_kernels / t.cycles)
        works = (_BLUE, lambda t: t.working / t.cycles)
        yield from self.track("Weight engine", self.top + 108, _ORANGE, [waits, works])
        deep = self.report.case.board.use_uram
        room = PORTS * (_ENGINE.ZL_URAM_PREFETCH_BEATS if deep else _ENGINE.ZL_PREFETCH_BEATS)
        level = ("#5c6670", lambda t: t.buffered_beats / t.cycles / room)
        yield from self.track("Prefetch buffers", self.top + 176, "#f1f2f4", [level])
        yield from self.axis(self.top + 236)

    def stages(self, y: int, height: int) -> Iterator[str]:
        yield _text(_LEFT - 10, y + 15, "Sequencer", 'text-anchor="end"')
        stages = self.report.whole_pass.stages
        for stage, (start, end) in zip(stages, itertools.pairwise(_edges(stages)), strict=True):
            left, width = self.x(start), self.x(end) - self.x(start)
            if width > 0:
                yield _box(left, y, width, height, _STAGE_COLOURS.get(stage.name, _GREY))
            if width > 8 * len(stage.name) and stage.name != "descriptors":
                yield _text(left + width / 2, y + 15, stage.name, 'text-anchor="middle"')

    def track(
        self,
        name: str,
        y: int,
        rest: str,
        layers: Sequence[tuple[str, Callable[[Tally], float]]],
        height: int = 60,
    ) -> Iterator[str]:
        """Each layer is a share from 0 to 1, filled from the bottom over the one before."""
        yield _text(_LEFT - 10, y + height // 2 + 4, name, 'text-anchor="end"')
        yield _box(_LEFT, y, _PLOT, height, rest)
        ends = [self.x(self.start + edge) for edge in _edges(self.samples)[1:]]
        for colour, share in layers:
            outline = "".join(
                f"V{y + height * (1 - min(share(sample), 1)):.1f}H{end:.1f}"
                for sample, end in zip(self.samples, ends, strict=True)
            )
            yield f'<path fill="{colour}" d="M{_LEFT} {y + height}{outline}V{y + height}z"/>'

    def axis(self, y: int) -> Iterator[str]:
        steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
        step = next(step for step in steps if self.cycles / step <= 10)
        for cycle in range(-(-self.start // step) * step, self.start + self.cycles + 1, step):
            yield _box(self.x(cycle), y, 1, 5, "black")
            yield _text(self.x(cycle), y + 18, f"{cycle:,}", 'text-anchor="middle"')
        yield _text(_LEFT - 40, y + 18, "Cycle", 'text-anchor="end"')


def _edges(tallies: Sequence[Tally]) -> list[int]:
    return [0, *itertools.accumulate(tally.cycles for tally in tallies)]


def timeline(report: Report) -> str:
    case, stages = report.case, report.whole_pass.stages
    edges = _edges(stages)
    starts = [edges[n] for n, stage in enumerate(stages) if stage.name in _STARTS_A_LAYER]
    ends = [edges[n + 1] for n, stage in enumerate(stages) if stage.name == "mlp"]
    layer, names = len(starts) // 2, {stage.name for stage in stages}
    speed = case.pass_tokens * report.roofline_cycles / edges[-1]
    whole = "token" if case.pass_tokens == 1 else f"pass of {case.pass_tokens}"
    title = (
        f"{case.model} on the {case.board.name}, a {whole} at position {case.position:,}: "
        f"{speed:.1%} of the roofline"
    )
    modelled = " and a modelled sequencer" if report.sequencer == "hls" else ""
    width, height = _LEFT + _PLOT + _RIGHT, _HEADING + 2 * _PANEL - 20
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">',
        _box(0, 0, width, height, "white"),
        _text(_LEFT, 26, title, 'font-size="16" font-weight="bold"'),
        _text(_LEFT, 44, f"RTL simulation against a memory model{modelled}; no board."),
        *_legend(66, _LEGEND),
        *_legend(84, {name: colour for name, colour in _STAGE_COLOURS.items() if name in names}),
        *_Panel(report, 0, edges[-1], _HEADING).draw(f"The whole {whole}"),
        *_Panel(report, starts[layer], ends[layer], _HEADING + _PANEL).draw(f"Layer {layer}"),
        "</svg>",
    ]
    return "\n".join(parts) + "\n"

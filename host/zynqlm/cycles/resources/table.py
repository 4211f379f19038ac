"""A budget as text."""

from collections.abc import Iterator, Mapping

from zynqlm.cycles.resources.budget import Budget, Part
from zynqlm.cycles.resources.costs import RESOURCES, Area
from zynqlm.cycles.resources.hls_area import Item
from zynqlm_tools.boards import operation_names

_SMALLEST_LISTED = 100  # LUTs
_NAME_WIDTH = 16


def lines(budget: Budget, detail: bool = False) -> Iterator[str]:
    board = budget.board
    banks = f"{board.banks} bank{'s' * (board.banks > 1)}"
    kinds = f"{budget.sequencer.upper()} sequencer, {budget.engine.upper()} engine"
    yield f"{board.name} at {board.fabric_mhz} MHz, {banks}, {kinds}"
    if budget.sequencer == "hls":
        yield f"Operations: {', '.join(operation_names(board.operation_bits)) or 'none'}"
    yield _row("", RESOURCES, "Evidence")
    for part in budget.parts:
        yield _row(part.name, _numbers(part.area), part.evidence)
    there = {key: getattr(board, key) for key in RESOURCES}
    yield _row("total", _numbers(budget.total))
    yield _row("of the part's", _numbers(there))
    yield _row(
        "", {key: f"{budget.total[key] / there[key]:.0%}" if there[key] else "" for key in there}
    )
    for part in budget.parts if detail else ():
        yield from details(part)
    yield ""
    yield budget.verdict()
    if problems := budget.timing_problems:
        yield f"This is likely to miss an II, or {board.fabric_mhz} MHz:"
        yield from (f"  {problem}" for problem in problems)


def details(part: Part) -> Iterator[str]:
    yield from _items(part)
    yield from _loops(part)


def _numbers(area: Mapping[str, float]) -> dict[str, str]:
    return {key: f"{amount:,.10g}" for key, amount in area.items()}


def _row(name: str, cells: Mapping[str, str], note: str = "") -> str:
    return (
        f"{name:{_NAME_WIDTH}}{''.join(f'{cells[key]:>8}' for key in RESOURCES)}  {note}".rstrip()
    )


def _items(part: Part) -> Iterator[str]:
    modules: dict[str, list[Item]] = {}
    for item in part.items:
        modules.setdefault(item.module, []).append(item)
    yield ""
    yield _row(part.name, RESOURCES)
    yield _row("", _numbers(part.area), "in all")
    for module, items in sorted(modules.items(), key=lambda each: -_sum(each[1]).lut):
        yield _row("", _numbers(_sum(items).rounded()), module)
        listed = [item for item in items if _matters(item.area) and len(items) > 1]
        for item in listed:
            note = f" ({item.note})" if item.note else ""
            yield _row("", _numbers(item.area.rounded()), f"    {item.name}{note}")


def _sum(items: list[Item]) -> Area:
    return sum((item.area for item in items), Area())


def _matters(area: Area) -> bool:
    return area.lut >= _SMALLEST_LISTED or bool(area.dsp or area.bram36 or area.uram)


def _loops(part: Part) -> Iterator[str]:
    if part.loops:
        yield ""
        yield "Pipelined loop            II  Depth  Recurrence   Budget  Busiest port"
    for loop in part.loops:
        port = f"{loop.busiest}: {loop.port_cycles} of {loop.interval}" if loop.busiest else ""
        times = f"{loop.recurrence_ns:9.2f} ns{loop.budget_ns:6.2f} ns"
        yield f"{loop.label:24}{loop.interval:4}{loop.depth:7}{times}  {port}".rstrip()

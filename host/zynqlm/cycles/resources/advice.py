"""What to change in a build that doesn't fit: only what can be changed, and would help."""

from collections.abc import Collection

from zynqlm_tools import layout
from zynqlm_tools.boards import BoardSpec

_ENGINE = layout.load("engine")
_MAXIMA = layout.load("maxima")
_LOGIC = {"lut", "ff", "dsp"}
_MEMORIES = {"bram36", "uram"}
_TERMS = 2  # of a row's sum. Each takes a DSP for its scale, and two in every bank


def engine_dsps(board: BoardSpec) -> int:
    """The RTL engine's multipliers, which follow from its parameters."""
    lane = _TERMS + board.banks * (_ENGINE.ZL_BLOCK + 2 * _TERMS)
    scorer_and_mixer = 2 * board.kernel_macros["ZL_HEAD_LANES"] * _ENGINE.ZL_BLOCK
    return int(_ENGINE.ZL_PORTS * lane + scorer_and_mixer)


def remedy(board: BoardSpec, short: Collection[str], sequencer: str, engine: str) -> str:
    """`short` has the resources that there are too few of."""
    is_sized = board.max_width < _MAXIMA.ZL_MAX_WIDTH and board.max_hidden < _MAXIMA.ZL_MAX_HIDDEN
    # Each step, whether it is still open, and what it frees.
    steps = [
        ("--sequencer rtl", sequencer == "hls" and engine == "rtl", _LOGIC),
        ("--sequencer rtl --engine rtl", engine == "hls", _LOGIC),
        ("fewer --operations", sequencer == "hls" and bool(board.operations), _LOGIC),
        ("fewer --banks", board.banks > 1, _LOGIC),
        ("--head-lanes 1", board.head_lanes > 1, _LOGIC | {"bram36"}),
        ("--sized-for your model", not is_sized, _MEMORIES),
        ("use_uram = true in the board's file", board.uram > 0 and not board.use_uram, {"bram36"}),
        ("use_uram = false in the board's file", board.use_uram, {"uram"}),
    ]
    helpful = {text: frees & set(short) for text, is_open, frees in steps if is_open}
    fewest_dsps = engine_dsps(board.changed(banks=1, head_lanes=1))
    if set().union(*helpful.values()) != set(short) or fewest_dsps > board.dsp:
        return "No build is small enough: it needs a larger part."
    return f"Try {', or '.join(text for text, frees in helpful.items() if frees)}."

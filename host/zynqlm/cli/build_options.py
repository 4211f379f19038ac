"""The options that choose one build of the accelerator, for every command that prices one."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

import click

from zynqlm.builds.toolchain import cache
from zynqlm_tools.boards import OPERATIONS, BoardSpec, Engine, Sequencer, load_board

Setting = int | tuple[str, ...]

# Each option's key in a board's description, and its help.
_SETTINGS = {
    "--clock": ("fabric_mhz", "MHZ", "The fabric's clock."),
    "--banks": ("banks", "N", "Positions that meet a weight in the same cycle: 1, 2 or 4."),
    "--head-lanes": ("head_lanes", "N", "Runs of 32 values that attention takes a cycle: 1 or 2."),
    "--max-width": ("max_width", "N", "The widest model that the build runs."),
    "--max-hidden": ("max_hidden", "N", "Its widest MLP."),
    "--max-query-width": ("max_query_width", "N", "Its largest heads x head size."),
    "--max-head-size": ("max_head_size", "N", "Its largest head."),
    "--operations": (
        "operations",
        "LIST",
        f"What the HLS kernels have of {', '.join(OPERATIONS)}; or all, or none.",
    ),
}
_DEFAULT_OPERATIONS = "all, but none in a bitstream for a small part"


@dataclasses.dataclass(frozen=True)
class Build:
    """The board that was named, if any, and the keys that are to differ from its description."""

    board: str | None
    settings: Mapping[str, Setting | None]
    sized_for: Path | None = None  # a model, whose shape gives the limits that aren't set
    sequencer: Sequencer | None = None  # of a bitstream; a simulation of the kernels has none

    def with_sequencer(self, sequencer: Sequencer) -> "Build":
        if sequencer == "rtl" and self.settings.get("operations") is not None:
            raise click.UsageError("--operations is for the HLS sequencer: the RTL has them all.")
        return dataclasses.replace(self, sequencer=sequencer)

    def resolve(self, default: BoardSpec | None = None) -> BoardSpec:
        board = load_board(self.board or default)
        if self.sized_for:
            from zynqlm.cycles import sizing  # which reads models, and is slow to import

            board = board.changed(**sizing.limits_for(self.sized_for))
        board = board.changed(**self.settings)
        return board.with_sequencer(self.sequencer) if self.sequencer else board

    def differences(self) -> dict[str, Setting]:
        """From the board's description, by the options' names."""
        plain, built = load_board(self.board), self.resolve()
        keys = {flag: key for flag, (key, _, _) in _SETTINGS.items()}
        return {
            flag: getattr(built, key)
            for flag, key in keys.items()
            if getattr(built, key) != getattr(plain, key)
        }

    def options(self) -> dict[str, str]:
        """What chooses this build on a command line, by the options' names."""
        named = {flag[2:]: _as_typed(value) for flag, value in self.differences().items()}
        return {"board": self.board, **named} if self.board else named

    def as_board(self) -> str | None:
        """A name or a file that `load_board` takes, to give this build to another process."""
        if not self.differences():
            return self.board
        return str(cache.tree({"board.toml": self.resolve().text}) / "board.toml")


def _as_typed(value: Setting) -> str:
    return str(value) if isinstance(value, int) else ",".join(value) or "none"


def _operations(text: str) -> tuple[str, ...]:
    groups = {"all": list(OPERATIONS), "none": []}
    names = groups.get(text, [name.strip() for name in text.split(",")])
    if unknown := [name for name in names if name not in OPERATIONS]:
        raise ValueError(f"{unknown[0]!r} is not one of {', '.join(OPERATIONS)}, all or none.")
    return tuple(names)


def build_options(function: Callable[..., None]) -> Callable[..., None]:
    """Adds --board and the build's parameters to a command, which gets them as `build`."""

    @functools.wraps(function)
    def with_build(board: str | None, sized_for: Path | None, **others: Any) -> None:
        settings = {key: others.pop(key) for key, _, _ in _SETTINGS.values()}
        function(build=Build(board, settings, sized_for), **others)

    decorated: Callable[..., None] = click.option(
        "--sized-for",
        type=click.Path(exists=True, path_type=Path),
        metavar="MODEL",
        help="Take these limits and operations from a GGUF or a bundle, to free more of the part.",
    )(with_build)
    for flag, (key, metavar, text) in reversed(_SETTINGS.items()):
        is_list = key == "operations"
        text += f"  [default: {_DEFAULT_OPERATIONS}]" if is_list else "  [default: the board's]"
        kind = _operations if is_list else int
        decorated = click.option(flag, key, type=kind, metavar=metavar, help=text)(decorated)
    about = "A board's name, or the path of its .toml file."
    return click.option("--board", metavar="NAME", help=about)(decorated)


def sequencer_option(
    text: str = "Which of the two sequencers the build has.  [default: rtl]",
    default: Sequencer | None = None,
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Without a `default`, the command gets None, and may let another option decide."""
    choice = click.Choice(get_args(Sequencer))
    return click.option("--sequencer", type=choice, default=default, help=text)


engine_option = click.option(
    "--engine",
    type=click.Choice(get_args(Engine)),
    default="rtl",
    show_default=True,
    help="Which of the two weight engines the build has. hls implies --sequencer hls.",
)


def chosen_sequencer(sequencer: Sequencer | None, engine: Engine) -> Sequencer:
    if (sequencer, engine) == ("rtl", "hls"):
        raise click.UsageError("The RTL sequencer has the RTL engine. Leave out one of the two.")
    return sequencer or engine

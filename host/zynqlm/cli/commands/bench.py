"""`zynqlm bench`: cycles per token, and the speed that they project for a board."""

import json
import sys
from pathlib import Path

import click

from zynqlm.cli.build_options import (
    Build,
    build_options,
    sequencer_option,
)
from zynqlm.cli.cache_options import position_option
from zynqlm_tools.boards import Sequencer


def _svg(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path is not None and path.suffix.lower() != ".svg":
        raise click.BadParameter("the picture is an SVG: end its name with .svg")
    if path is not None and not path.absolute().parent.is_dir():
        raise click.BadParameter(f"there is no folder {click.format_filename(path.parent)}")
    return path


@click.command()
@click.argument("folder", metavar="BUNDLE", type=click.Path(path_type=Path))
@build_options
@sequencer_option("The build's sequencer.  [default: rtl, or hls with --schedule]")
@position_option
@click.option(
    "--prompt-tokens",
    type=click.IntRange(min=1),
    metavar="N",
    help="The prompt's length, for prefill and the time to first token.  [default: 32]",
)
@click.option(
    "--pass-tokens",
    type=click.IntRange(min=1),
    default=1,
    metavar="N",
    help="Also price a pass of N positions, which the timeline then shows.",
)
@click.option(
    "--prompts",
    "prompts_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE.jsonl",
    help="Generate a reply to each line's `prompt`, with drafts, and price its passes.",
)
@click.option(
    "--max-tokens",
    type=click.IntRange(min=2),
    default=128,
    show_default=True,
    metavar="N",
    help="Of each reply to --prompts.",
)
@click.option("--sampled", is_flag=True, help="Reply with the model's sampling, not greedily.")
@click.option(
    "--latency",
    type=click.IntRange(1, 4096),
    metavar="CYCLES",
    help="The memory model's latency.  [default: the board's]",
)
@click.option(
    "--schedule",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The loops' IIs and depths that `make hls` wrote, in place of the stated ones.",
)
@click.option("--block-types", is_flag=True, help="Also measure the engine on each type alone.")
@click.option(
    "-o",
    "--timeline",
    type=click.Path(path_type=Path, dir_okay=False),
    metavar="FILE.svg",
    callback=_svg,
    help="Draw the token's timeline, which shows where the memory waits.",
)
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def command(
    folder: Path,
    build: Build,
    sequencer: Sequencer | None,
    position: int | None,
    prompt_tokens: int | None,
    pass_tokens: int,
    prompts_file: Path | None,
    max_tokens: int,
    sampled: bool,
    latency: int | None,
    schedule: Path | None,
    block_types: bool,
    timeline: Path | None,
    as_json: bool,
) -> None:
    """Count a token's cycles, and project a board's speed.

    All of the RTL runs in Verilator against a memory model. With --sequencer hls, the sequencer's
    cycles are modelled from its C simulation. No board is needed: the bundle's own is the default.

    \b
    Example:
      zynqlm bench smol -o timeline.svg
      zynqlm bench smol --banks 2 --pass-tokens 4 --prompt-tokens 128
      zynqlm bench smol --board zcu104 --position 2047 --json
    """
    from zynqlm.client import notices
    from zynqlm.cycles.bench import picture, prompts, report, simulators
    from zynqlm.cycles.schedule import Schedule
    from zynqlm.text import terminal
    from zynqlm_tools import atomic
    from zynqlm_tools.boards import load_board
    from zynqlm_tools.bundle import Bundle

    if schedule and sequencer == "rtl":
        raise click.UsageError("--schedule is the HLS sequencer's. Leave out --sequencer rtl.")
    sequencer = sequencer or ("hls" if schedule else "rtl")
    if sequencer == "rtl":
        build = build.with_sequencer(sequencer)
    if timeline:
        atomic.check(timeline, picture.TIMELINE_KIND)
    bundle = Bundle(folder)
    spec = build.resolve(None if build.board else load_board(bundle.folder / "board.toml"))
    case = report.Case.of(bundle, spec, position, prompt_tokens, latency, pass_tokens)
    case = case.with_sequencer(sequencer)
    asked = prompts.read_prompts(prompts_file) if prompts_file else []

    achieved = Schedule.read(schedule, case.board) if schedule else None
    notices.warn(case.warnings(sequencer))
    simulator = simulators.simulator(case.board, sequencer, achieved)
    drafted = {}
    if asked:
        with click.progressbar(length=len(asked), label="Generating.", file=sys.stderr) as bar:
            tasks = prompts.generate(
                case, asked, max_tokens, sampled, sequencer, lambda: bar.update(1)
            )
        drafted = prompts.measure(case, simulator, tasks)
    notices.note("Simulating.")
    measured = report.measure(case, simulator, block_types)
    if as_json:
        click.echo(json.dumps(measured.as_json() | drafted))
    else:
        more = ["", *prompts.lines(drafted)] if drafted else []
        click.echo(terminal.safe("\n".join([*measured.lines(), *more])))
        notices.note(measured.evidence)
    if timeline:
        with atomic.file(timeline, picture.TIMELINE_KIND) as staging:
            staging.write_text(picture.timeline(measured), encoding="utf-8")
        notices.note(f"The timeline is in {click.format_filename(timeline)}.")

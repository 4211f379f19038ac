"""`zynqlm bitstream`: the design, through Vivado."""

import functools
import json
import shlex
from collections.abc import Callable
from pathlib import Path

import click

from zynqlm.cli.build_options import (
    Build,
    build_options,
    chosen_sequencer,
    engine_option,
    sequencer_option,
)
from zynqlm_tools.boards import BoardSpec, Engine, Sequencer
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.signals import as_exits

_IN_THE_LAB = (
    "Copy the folder to the computer with Vivado, on Windows to a short path, and in it run:\n"
    "  vivado -mode batch -source build.tcl\n"
    "Bring back the folder, or only its zynqlm.bit."
)


@click.command()
@build_options
@sequencer_option("rtl needs only Vivado, and hls Vitis HLS too.  [default: rtl]")
@engine_option
@click.option(
    "--sources-only",
    is_flag=True,
    help="Only write the folder, for a computer that has Vivado and nothing of zynqlm.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to build in.  [default: build/bitstream/BOARD-ENGINE]",
)
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def command(
    build: Build,
    sequencer: Sequencer | None,
    engine: Engine,
    sources_only: bool,
    output: Path | None,
    as_json: bool,
) -> None:
    """Build the bitstream with Vivado.

    A design that misses its clock is kept, with the fastest clock that it does meet.

    \b
    Example:
      zynqlm bitstream --board kv260
      zynqlm bitstream --board aup-zu3 --sources-only -o for-the-lab
    """
    from zynqlm.deploy import bitstream, vivado_folder

    is_chosen = sequencer is not None
    sequencer = chosen_sequencer(sequencer, engine)
    build = build.with_sequencer(sequencer)
    board, say = build.resolve(), functools.partial(click.echo, err=True)
    name = f"{board.name}-{engine}" + (
        "" if sequencer == engine else f"-with-{sequencer}-sequencer"
    )
    folder = output or Path("build", "bitstream", name)
    vivado_folder.check(folder)
    if not sources_only:
        bitstream.find_vivado()
    with as_exits():
        ips = None
        if sequencer == "hls":
            from zynqlm.csim.hls import vitis

            work = output / "hls" if output else Path("build", "hls")
            ips = vitis.build_ips(board, build.as_board(), engine, work, say).ip
        else:
            _require_parity(board, is_chosen, say)
        vivado_folder.write(folder, board, engine, ips)
        built = None if sources_only else bitstream.build(folder)

    products = [str(path) for path in (built.products if built else [folder / "build.tcl"])]
    report = {
        "folder": str(folder),
        "sequencer": sequencer,
        "products": products,
        "asked_mhz": board.fabric_mhz,
        "fabric_mhz": built and built.fabric_mhz,
        "outcome": built and built.outcome,
    }
    click.echo(json.dumps(report) if as_json else "\n".join(products))
    say(built.outcome if built else _IN_THE_LAB)
    if build.differences():
        say(f"Export for this build with --board {shlex.quote(str(folder / 'board.toml'))}")
    say(f"Load it with: zynqlm load BUNDLE --linux DIR --bitstream {shlex.quote(str(folder))}")


def _require_parity(board: BoardSpec, is_chosen: bool, say: Callable[[str], None]) -> None:
    """An edit to the HLS kernels doesn't reach the RTL, and must not get lost unnoticed."""
    from zynqlm.csim.hls import parity

    if how := parity.difference(board, say):
        problem = f"your HLS kernels are not what the RTL computes: {how}."
        if not is_chosen:
            raise ZynqlmError(
                f"{problem} Build them with --sequencer hls (and --engine hls, for an edit in "
                "hls/engine), or the RTL as it is with --sequencer rtl."
            )
        say(f"Warning: {problem} This bitstream has the RTL; --sequencer hls builds them.")

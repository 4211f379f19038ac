"""`zynqlm resources`: what the accelerator takes of a board's part."""

import json

import click

from zynqlm.cli.build_options import (
    Build,
    build_options,
    chosen_sequencer,
    engine_option,
    sequencer_option,
)
from zynqlm_tools.boards import Engine, Sequencer


@click.command()
@build_options
@sequencer_option()
@engine_option
@click.option(
    "--quick",
    is_flag=True,
    help="Don't wait for Yosys: unless it has seen this build, a bound stands in.",
)
@click.option("--detail", is_flag=True, help="Also list the functions, memories and loops.")
@click.option("--json", "as_json", is_flag=True, help="Report as JSON, with every detail.")
def command(
    build: Build,
    sequencer: Sequencer | None,
    engine: Engine,
    quick: bool,
    detail: bool,
    as_json: bool,
) -> None:
    """Estimate the accelerator's area, and say whether it fits.

    Yosys maps the RTL, and an estimator reads the HLS sources. Neither is AMD's tool, and
    the estimator leans high. No board is needed.

    \b
    Example:
      zynqlm resources
      zynqlm resources --board ultra96v2 --clock 200 --detail
    """
    from zynqlm.client import notices
    from zynqlm.cycles import resources
    from zynqlm.cycles.resources import table

    sequencer = chosen_sequencer(sequencer, engine)
    board = build.with_sequencer(sequencer).resolve()
    budget = resources.add_up(board, sequencer, engine, run_yosys=False)
    if budget.awaits_yosys and not quick:
        notices.note("Mapping this build with Yosys, once; that takes a few minutes.")
        budget = resources.add_up(board, sequencer, engine)
    click.echo(json.dumps(budget.as_json()) if as_json else "\n".join(table.lines(budget, detail)))

"""`zynqlm hls-diff`: what an edit to the HLS kernels did."""

import functools
import json
from pathlib import Path

import click

from zynqlm.cli.build_options import Build, build_options
from zynqlm.cli.generation_options import ids_option


@click.command("hls-diff")
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "--beside", metavar="REVISION", default="HEAD", show_default=True, help="A git revision."
)
@click.option("--prompt", metavar="TEXT", help="Raw text to take the KL on.")
@ids_option
@click.option("--quick", is_flag=True, help="Leave out the cycles, which need Verilator.")
@build_options
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def command(
    model: Path,
    beside: str,
    prompt: str | None,
    ids: list[int] | None,
    quick: bool,
    build: Build,
    as_json: bool,
) -> None:
    """Show what your edits in hls/ do to MODEL's next tokens, the area and the speed.

    \b
    Example:
      zynqlm hls-diff smol.gguf --beside main
    """
    from zynqlm.csim.hls import revisions
    from zynqlm.cycles import sizing

    say = functools.partial(click.echo, err=True)
    board = build.resolve().with_sequencer("hls", sizing.operations_for(model))
    report = revisions.compare(model, beside, board, ids or prompt, not quick, say)
    click.echo(json.dumps(report.as_json()) if as_json else "\n".join(report.lines()))

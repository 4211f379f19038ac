"""`zynqlm csim`: checks the kernels, ours or a user's, on generated cases and on a model."""

import json
import sys
from pathlib import Path

import click

from zynqlm.cli.build_options import Build, build_options
from zynqlm.cli.generation_options import ids_option
from zynqlm_tools.signals import as_exits


@click.command()
@click.argument("models", nargs=-1, type=click.Path(path_type=Path))
@click.option("--kernel", help="Only this kernel's cases: a name, or your own kernel's folder.")
@click.option("--layer", type=int, help="This layer, in place of one for each mix of types.")
@click.option("--position", type=int, help="This position of the text.")
@click.option("--prompt", metavar="TEXT", help="The raw text from which the activations come.")
@ids_option
@click.option("--case", metavar="PATTERN", help="Only cases whose names match this shell pattern.")
@click.option("--list", "only_list", is_flag=True, help="Print the cases' names, and run none.")
@click.option(
    "--direct",
    type=click.Choice(["pl", "cpu", "rtl"]),
    help="Leave out cocotb, which is much faster. pl and cpu are called as plain C; rtl is all of "
    "the RTL in Verilator, and must give the bits of pl.",
)
@click.option("--waves", is_flag=True, help="Record each case's waveforms.")
@click.option(
    "--rtl",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Run the Verilog in this folder in place of the C++.",
)
@build_options
@click.option("--jobs", type=click.IntRange(min=1), help="Simulators to run at once.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/csim",
    show_default=True,
    help="The folder for the reports.",
)
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def command(
    models: tuple[Path, ...],
    kernel: str | None,
    layer: int | None,
    position: int | None,
    prompt: str | None,
    ids: list[int] | None,
    case: str | None,
    only_list: bool,
    direct: str | None,
    waves: bool,
    rtl: Path | None,
    build: Build,
    jobs: int | None,
    output: Path,
    as_json: bool,
) -> None:
    """Check HLS kernels in cocotb, on generated cases and on the weights of MODELS.

    It needs no AMD tool, and installs Verilator if there is none.

    \b
    Example:
      zynqlm csim --direct pl
      zynqlm csim smol.gguf --kernel attention --layer 3
      zynqlm csim smol.gguf --kernel ./mine
    """
    from zynqlm.csim import selection, suite
    from zynqlm.csim.report import table

    if direct == "rtl":
        build = build.with_sequencer("rtl")
    tokens = tuple(ids) if ids else None
    choice = selection.Choice(
        models, kernel, layer, position, prompt, tokens, case, build.as_board(), direct == "cpu"
    )
    run = suite.Suite(choice, direct, rtl, waves, build.options())
    if only_list:
        names = [task.name for task in run.tasks]
        click.echo(json.dumps({"cases": names}) if as_json else "\n".join(names))
        return
    with as_exits():
        outcome = run.run(output, jobs, lambda line: click.echo(line, err=as_json))
    if as_json:
        click.echo(json.dumps(outcome.as_json()))
    else:
        reports = ", ".join(map(click.format_filename, outcome.reports))
        click.echo(f"{table.failures(outcome.results)}\n{outcome.summary}\nReports: {reports}")
    sys.exit(not outcome.passed)

"""`zynqlm hls`: takes the HLS kernels through Vitis, all together or one by itself."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from zynqlm.cli.build_options import Build, build_options
from zynqlm_tools.boards import Engine
from zynqlm_tools.signals import as_exits

_KERNELS = (
    *("qkv_rope", "attention", "mlp", "lm_head_topk"),
    *("short_conv", "delta_net", "gated_output"),
)


@click.command()
@click.argument("model", required=False, type=click.Path(path_type=Path))
@click.option(
    "--kernel",
    type=click.Choice(_KERNELS),
    help="Write this kernel alone into a folder, with its bench, vectors and Tcl.",
)
@click.option("--layer", type=int, help="The layer of MODEL that gives those vectors.")
@build_options
@click.option(
    "--engine",
    type=click.Choice(["rtl", "hls"]),
    default="rtl",
    show_default=True,
    help="With the RTL engine, only the sequencer is built.",
)
@click.option("--csim", is_flag=True, help="Also run Vitis's own C simulation.")
@click.option("--cosim", is_flag=True, help="Also run Vitis's co-simulation of its Verilog.")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="The kernel's folder, or the one that gets BOARD/ip.  [default: build/hls[/KERNEL]]",
)
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def command(
    model: Path | None,
    kernel: str | None,
    layer: int | None,
    build: Build,
    engine: Engine,
    csim: bool,
    cosim: bool,
    output: Path | None,
    as_json: bool,
) -> None:
    """Run Vitis HLS on the kernels, and show the IIs, the clock and the area that it reports.

    With --kernel it needs no Vitis: the folder's bench runs with a plain compiler. Its vectors
    come from MODEL, a GGUF, or without one from random weights.

    \b
    Example:
      zynqlm hls smol.gguf --kernel mlp -o my-mlp
      zynqlm hls --board kv260
    """
    from zynqlm.csim.hls import vitis

    def say(line: str) -> None:
        click.echo(line, err=as_json)

    if not kernel and (model or layer is not None):
        raise click.UsageError("A model gives the vectors of one kernel. Choose it with --kernel.")
    if kernel and engine == "hls":
        raise click.UsageError("A kernel by itself has no engine. Leave out --engine.")
    steps = ["csim"] * csim + ["cosim"] * cosim
    with as_exits():
        if kernel:
            folder = output or Path("build", "hls", kernel)
            report = _lift(kernel, folder, build, model, layer, steps, say)
        else:
            folder, build = output or Path("build", "hls"), build.with_sequencer("hls")
            built = vitis.build_ips(build.resolve(), build.as_board(), engine, folder, say, steps)
            report = {"ip": str(built.ip), "warnings": built.warnings}
    if as_json:
        click.echo(json.dumps(report))
    elif report["ip"]:
        click.echo(f"The IP {'' if kernel else 'repository '}is {report['ip']}")


def _lift(
    kernel: str,
    folder: Path,
    build: Build,
    model: Path | None,
    layer: int | None,
    steps: list[str],
    say: Callable[[str], None],
) -> dict[str, Any]:
    from zynqlm.csim.hls import lifting, vitis
    from zynqlm.cycles.resources.costs import RESOURCES
    from zynqlm.cycles.resources.hls_area import HlsEstimate

    board = build.resolve()
    lifting.write(kernel, folder, board, model, layer, steps, say)
    lifting.run_bench(folder)
    say("Its bench passes in C simulation.")
    estimate = HlsEstimate(lifting.design(kernel, folder), board.fabric_mhz)
    top, area = lifting.top_of(kernel), estimate.total.rounded()
    say("Estimated: " + ", ".join(f"{area[key]:,g} {name}" for key, name in RESOURCES.items()))
    report: dict[str, Any] = {"folder": str(folder), "top": top, "area": area}
    report |= {"ip": None, "warnings": []}
    if not vitis.is_installed():
        say(f"Vitis HLS is not on PATH. {shlex.quote(str(folder / 'README.txt'))} has its command.")
        return report
    built = vitis.build_lifted(estimate, board, folder, steps, say)
    return report | {"ip": str(built.ip), "warnings": built.warnings}

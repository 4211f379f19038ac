"""`zynqlm sweep`: what each of many builds costs, and what it gives."""

import dataclasses
import itertools
import json
import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from zynqlm.cli.build_options import Build, sequencer_option
from zynqlm.cli.cache_options import context_option, position_option
from zynqlm_tools.boards import Sequencer

if TYPE_CHECKING:
    from zynqlm.sweep.points import Choice

_MOST_POINTS = 500


def _list_of(
    flag: str, kind: "click.ParamType[Any]", example: str, text: str
) -> Callable[[Any], Any]:
    def split(context: click.Context, option: click.Parameter, given: str | None) -> list[Any]:
        words = [] if given is None else [word.strip() for word in given.split(",")]
        if "" in words:
            raise click.BadParameter(f"give values with commas between them, such as {example}")
        return list(dict.fromkeys(kind.convert(word, option, context) for word in words))

    return click.option(flag, metavar=example, callback=split, help=text)


@click.command()
@click.argument(
    "models",
    metavar="GGUF...",
    nargs=-1,
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
)
@_list_of("--boards", click.STRING, "A,B", "Names, or your own boards' files.  [default: kv260]")
@_list_of("--clocks", click.INT, "200,250", "In MHz.  [default: each board's]")
@_list_of(
    "--banks", click.INT, "1,2,4", "Positions that meet a weight at once.  [default: each board's]"
)
@_list_of("--head-lanes", click.INT, "1,2", "Attention's width.  [default: each board's]")
@_list_of(
    "--limits",
    click.Choice(["board", "model"]),
    "board,model",
    "The board's largest shapes, or just this model's.  [default: board]",
)
@sequencer_option("Which of the two sequencers every build has.  [default: rtl]", default="rtl")
@_list_of(
    "--types",
    click.STRING,
    "Q4_K_M,Q8_0",
    "Quantize the first GGUF to these.  [default: it as it is]",
)
@click.option(
    "--text",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also measure each file's KL and perplexity on this text.",
)
@click.option(
    "--against",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="GGUF",
    help="Measure the KL from this file.  [default: the F16, or the like, among the GGUFs]",
)
@click.option("--chunks", type=click.IntRange(min=1), metavar="N", help="Only its first N chunks.")
@position_option
@context_option
@click.option(
    "--quick",
    is_flag=True,
    help="Don't wait for Yosys: unless it has seen a build, the area is unknown.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE.html",
    help="Write a page with the Pareto fronts.",
)
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def command(
    models: tuple[Path, ...],
    sequencer: Sequencer,
    types: list[str],
    text: Path | None,
    against: Path | None,
    chunks: int | None,
    position: int | None,
    context: int | None,
    quick: bool,
    output: Path | None,
    as_json: bool,
    **axes: list[Any],
) -> None:
    """Compare builds and files: speed, area, DDR use and quality.

    Every combination of the files and the lists is a point, priced as `bench` and `resources`
    would. A new number of banks or lanes takes minutes to build, once. No board is needed.

    \b
    Example:
      zynqlm sweep smol.gguf --boards kv260,ultra96v2 --banks 1,2,4 -o sweep.html
      zynqlm sweep smol-f16.gguf mixed.gguf --types Q4_0,Q4_K_M,Q8_0 --text story.txt
    """
    from zynqlm.client import notices
    from zynqlm.cycles.bench.report import Case
    from zynqlm.precision import quality
    from zynqlm.sweep import page, points, table, variants
    from zynqlm.text import terminal
    from zynqlm.text.text_input import read_scored_text
    from zynqlm_tools import atomic

    models, types = tuple(dict.fromkeys(models)), variants.checked_types(types)
    files = len(models) - 1 + (len(types) or 1)
    if (count := files * math.prod(len(each) or 1 for each in axes.values())) > _MOST_POINTS:
        raise click.UsageError(f"that is {count:,} points, and the limit is {_MOST_POINTS}")
    if (chunks or against) and not text:
        raise click.UsageError(f"{'--chunks' if chunks else '--against'} needs a --text")
    if output:
        atomic.check(output, page.PAGE_KIND)
    choices = {model: _choices(model, sequencer, **axes) for model in models}
    scored, said = read_scored_text(text) if text else None, list[str]()

    def notify(notice: str) -> None:
        said.append(notice)
        click.echo(f"Notice: {terminal.safe(notice)}.", err=True)

    if text:
        quality.check_same_tokens([*models, against] if against else models)
        if not (against := against or quality.finest(models)):
            notify("every file is quantized, so there is no KL. Give the model's F16 as --against")

    with tempfile.TemporaryDirectory(prefix="zynqlm-sweep-") as folder:
        notices.note("Exporting.")
        found = list(variants.variants(models, types, context, Path(folder), notify))
        cases = [Case.of(each.bundle, choices[each.source][0].board, position) for each in found]
        position = min(case.position for case in cases)
        scores = [points.Quality()] * len(found)
        if scored is not None:
            scores = quality.measure(found, against, scored, chunks)
        builds = range(len(choices[models[0]]))
        pairs = [(choices[each.source][build], each) for build in builds for each in found]
        priced = points.price(pairs, position, run_yosys=not quick)
        sweep = points.Sweep(
            ", ".join(dict.fromkeys(case.model for case in cases)),
            position,
            min(each.bundle.manifest["context"] for each in found),
            [dataclasses.replace(p, quality=q) for p, q in zip(priced, itertools.cycle(scores))],
            said,
            against,
        )
    shown = json.dumps(sweep.as_json()) if as_json else terminal.safe("\n".join(table.lines(sweep)))
    click.echo(shown)
    if output:
        with atomic.file(output, page.PAGE_KIND) as staging:
            staging.write_text(page.render(sweep), encoding="utf-8", errors="replace")
        notices.note(f"The page is {click.format_filename(output)}.")


def _choices(
    model: Path,
    sequencer: Sequencer,
    boards: Sequence[str],
    clocks: Sequence[int],
    banks: Sequence[int],
    head_lanes: Sequence[int],
    limits: Sequence[str],
) -> list["Choice"]:
    from zynqlm.cycles import sizing
    from zynqlm.sweep.points import Choice
    from zynqlm_tools.boards import DEFAULT_BOARD

    sizes = {"board": {}, "model": sizing.limits_for(model)}
    needed = sizing.operations_for(model)
    numbers: list[Sequence[int | None]] = [each or [None] for each in (clocks, banks, head_lanes)]
    choices = []
    for board in boards or [DEFAULT_BOARD]:
        for values, whose in itertools.product(itertools.product(*numbers), limits or ["board"]):
            settings = dict(zip(("fabric_mhz", "banks", "head_lanes"), values, strict=True))
            options = Build(board, settings).options()
            options |= {"sized-for": str(model)} if whose == "model" else {}
            options |= {"sequencer": sequencer} if sequencer == "hls" else {}
            built = Build(board, {**settings, **sizes[whose]}).resolve()
            built = built.with_sequencer(sequencer, needed)
            if sequencer == "hls" and needed and whose == "board" and built.operations:
                options |= {"operations": ",".join(built.operations)}
            choices.append(Choice(built, whose, options, sequencer))
    return choices

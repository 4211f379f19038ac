"""`zynqlm golden`: the float32 reference's tensors of every stage."""

import json
from pathlib import Path

import click

from zynqlm.cli.generation_options import ids_option, prompt_or_ids, raw_option, template_options


@click.command()
@click.argument("gguf", type=click.Path(path_type=Path))
@click.argument("text", required=False)
@ids_option
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="The .npz to write."
)
@raw_option
@template_options
@click.option("--logits-only", is_flag=True, help="Leave out the stages before the logits.")
@click.option(
    "--as-exported", is_flag=True, help="Round the matrices (F16...) and pad as `export` does."
)
@click.option(
    "--context",
    type=click.IntRange(min=1),
    help="The bundle's context, by which a Phi's RoPE factors are chosen.  [default: the text's]",
)
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def command(
    gguf: Path,
    text: str | None,
    ids: list[int] | None,
    output: Path,
    raw: bool,
    system: str | None,
    think: bool | None,
    logits_only: bool,
    as_exported: bool,
    context: int | None,
    as_json: bool,
) -> None:
    """Write the float32 reference's tensors of every stage.

    TEXT (- reads stdin) is a user's turn in the model's chat template, as for `prompt` and
    `trace`. Each tensor has a row for each token; `logits` is [tokens, vocabulary].

    \b
    Example:
      zynqlm golden smol.gguf "What is the capital of France?" -o golden.npz
      zynqlm golden gpt2.gguf --ids 2437,389 -o golden.npz
    """
    prompt = prompt_or_ids(text, ids, raw, system, think)

    from zynqlm.reference.golden import Reference

    reference = Reference(gguf, as_exported)
    ids = reference.ids_of(prompt, think)
    count, logits = reference.save(ids, output, not logits_only, context or 0)
    best = int(logits.argmax())
    if as_json:
        report = {"path": str(output), "ids": ids, "tensors": count, "next_id": best}
        click.echo(json.dumps(report))
    else:
        click.echo(
            f"{click.format_filename(output)}: {count} tensors for {len(ids)} "
            f"token{'s' * (len(ids) > 1)}; the best next id is {best}"
        )

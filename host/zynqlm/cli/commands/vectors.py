"""`zynqlm vectors`: one kernel's inputs and expected outputs, for any bench."""

import json
from pathlib import Path
from typing import Any

import click

from zynqlm.cli.generation_options import ids_option

_KERNELS = (
    *("qkv_rope", "attention", "short_conv", "delta_net", "gated_output", "mlp"),
    *("lm_head_topk", "matvec"),
)


@click.command()
@click.argument("gguf", required=False, type=click.Path(path_type=Path))
@click.option(
    "--kernel",
    required=True,
    type=click.Choice(_KERNELS),
)
@click.option("--layer", type=int, help="The head has none.  [default: the first with that kernel]")
@click.option("--position", type=int, help="[default: the prompt's last token, or 70 without one]")
@click.option(
    "--pass-tokens",
    type=click.IntRange(1, 4),
    default=1,
    show_default=True,
    help="Positions in the pass, of which --position is the last.",
)
@click.option("--prompt", metavar="TEXT", help="Raw text, repeated to reach the position.")
@ids_option
@click.option("--matrix", metavar="NAME", help="For matvec: ffn_down, blk.3.attn_q, output...")
@click.option("--type", help="For matvec: the first matrix of this type, or one quantized to it.")
@click.option(
    "--corner",
    metavar="NAME",
    help="For matvec, with no model: ordinary, random-bytes, extreme-scales, subnormal-scales or "
    "largest-sums.",
)
@click.option(
    "--activations",
    metavar="FORMAT",
    help="For matvec, what your kernel rounds its input to: float16, bfloat16, int16, int8, Q8_0, "
    "Q8_1, Q8_K or 'ap_fixed<W,I>'.  [default: float32]",
)
@click.option("--rows", type=click.IntRange(min=1), help="For matvec: only the first so many.")
@click.option("--columns", type=click.IntRange(min=1), help="For matvec: a corner case's.")
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), help="The folder to write."
)
@click.option("--json", "as_json", is_flag=True, help="Print the manifest.")
def command(
    gguf: Path | None,
    kernel: str,
    layer: int | None,
    position: int | None,
    pass_tokens: int,
    prompt: str | None,
    ids: list[int] | None,
    output: Path,
    as_json: bool,
    **of_matvec: Any,
) -> None:
    """Write one kernel's test vectors, from a model and the golden.

    The folder gets the inputs, the weights in the GGUF's order and in the ports' order, the KV
    cache or the state, the expected outputs and their tolerances: each as .bin and for $readmemh,
    and listed in manifest.json. `matvec` is one matrix product, for a kernel of any layout.

    \b
    Example:
      zynqlm vectors smol.gguf --kernel attention --layer 3 --position 100 -o vectors
      zynqlm vectors smol.gguf --kernel matvec --type Q6_K --activations Q8_0 -o vectors
      zynqlm vectors --kernel matvec --type Q4_K --corner extreme-scales -o vectors
    """
    if prompt is not None and ids is not None:
        raise click.UsageError("Give --prompt or --ids, not both.")

    given = {name: value for name, value in of_matvec.items() if value is not None}
    if kernel != "matvec" and given:
        raise click.UsageError(f"--{min(given)} is for --kernel matvec.")
    if kernel == "matvec" and pass_tokens > 1:
        raise click.UsageError("matvec has one input: leave out --pass-tokens.")

    from zynqlm.cases.real import RealCases
    from zynqlm.cases.vectors import MANIFEST, write_vectors
    from zynqlm.csim.matvec import matvec, vectors
    from zynqlm.text.text_input import read_text

    text = ids if prompt is None else read_text(prompt)
    if kernel == "matvec":
        product = matvec(gguf, layer=layer, position=position, prompt=text, **given)
        manifest = vectors.write(product, output, gguf.name if gguf else None)
        about = f"of {product}"
    elif gguf is None:
        raise click.UsageError(f"The vectors of {kernel} come from a model: name its GGUF.")
    else:
        cases = RealCases(gguf, text)
        position = cases.default_position if position is None else position
        manifest = write_vectors(cases, kernel, layer, position, output, pass_tokens)
        about = f"at position {position}"
    if as_json:
        click.echo(json.dumps(manifest))
    else:
        listing = click.format_filename(output / MANIFEST)
        click.echo(f"{listing} lists {len(manifest['files'])} vectors {about}")

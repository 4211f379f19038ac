"""Mean KL between the golden's and the board's next-token distributions, on ordinary text.

It runs on the native machine, so `pl` is the C simulation of the kernels. It fails if any mean
exceeds the bound. Usage: python tests/benchmarks/accuracy.py [real] [tiny] [shapes] [recipes]
"""

import functools
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import models, user
from support.distributions import divergences
from zynqlm_tools.export import requantize
from zynqlm_tools.export.exporter import export
from zynqlm_tools.gguf_file import GgufFile

# What llama-quantize writes without an importance matrix, from Q2_K up.
_RECIPES = (
    *("Q2_K", "Q3_K_S", "Q3_K_M", "Q3_K_L", "IQ3_S", "IQ3_M", "IQ4_NL", "IQ4_XS", "Q4_0", "Q4_1"),
    *("Q4_K_S", "Q4_K_M", "Q5_0", "Q5_1", "Q5_K_S", "Q5_K_M", "Q6_K", "Q8_0", "F16", "BF16", "F32"),
)

Cases = Iterator[tuple[str, Path]]


def _real(_scratch: Path) -> Cases:
    yield "SmolLM2 Q4_K_M", models.real("smol")
    yield "SmolLM2 Q4_K_M, llama-quantize", models.llama_quantized("smol")
    yield "GPT-2 Q8_0", models.real("gpt2", "Q8_0")


def _tiny(_scratch: Path) -> Cases:
    for family in models.exported(models.EVERY_FAMILY):
        yield f"tiny {family}", models.tiny(family, "Q4_K_M")


def _shapes(_scratch: Path) -> Cases:
    for name in models.exported(models.SHAPES):
        yield f"random {name}", models.shaped(name)


def _recipes(scratch: Path) -> Cases:
    for recipe in _RECIPES:
        gguf = models.llama_quantize(models.real("smol", "F16"), scratch / "model.gguf", recipe)
        yield f"SmolLM2 {recipe}", gguf


_GROUPS: dict[str, Callable[[Path], Cases]] = {
    "real": _real,
    "tiny": _tiny,
    "shapes": _shapes,
    "recipes": _recipes,
}


def _measure(gguf: Path, bundle: Path, positions: int, engines: tuple[str, ...]) -> list[float]:
    """The mean KL on each engine, and then that of export's conversion to Q8_0 alone."""
    golden = functools.partial(user.golden_on_prose, gguf, positions)
    ids, logits = golden(as_exported=True)
    export(gguf, bundle)
    means = [user.board_divergences(bundle, ids, logits, engine).mean() for engine in engines]
    if any(map(requantize.is_rounded, GgufFile(gguf).tensors.values())):
        means.append(divergences(golden()[1], logits).mean())
    return means


@click.command(help=__doc__)
@click.argument("groups", nargs=-1, type=click.Choice(list(_GROUPS)))
@click.option("--positions", default=user.POSITIONS, show_default=True)
@click.option("--engine", "engines", multiple=True, default=("pl", "cpu"), show_default=True)
def main(groups: tuple[str, ...], positions: int, engines: tuple[str, ...]) -> None:
    print(f"{f'{positions} positions':32}", *(f"{e:>8}" for e in engines), "conversion loss")
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        for group in groups or _GROUPS:
            for name, gguf in _GROUPS[group](Path(scratch)):
                means = _measure(gguf, Path(scratch) / "bundle", positions, engines)
                print(f"{name:32}", *(f"{mean:8.1e}" for mean in means), flush=True)
                if not all(mean <= user.KL_BOUND for mean in means[: len(engines)]):
                    missed.append(name)
    if missed:
        sys.exit(f"Above {user.KL_BOUND}: {', '.join(missed)}")


if __name__ == "__main__":
    main()

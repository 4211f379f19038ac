"""GGUFs for tests: tiny, in real shapes, and real. Each is made once; copy it before changing it.

They are kept in build/models/, under a hash of the code that makes them.
"""

import contextlib
import functools
import hashlib
import json
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
from filelock import FileLock
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType

from support import checkpoints, needs
from support.checkpoints import EVERY_FAMILY, FAMILIES, HYBRIDS, LARGE_SHAPES, SHAPES
from zynqlm_tools import convert, families
from zynqlm_tools.convert import recipes
from zynqlm_tools.convert.families import describe
from zynqlm_tools.convert.quantize import quantize
from zynqlm_tools.convert.source import SourceModel
from zynqlm_tools.convert.vocabulary import text_metadata
from zynqlm_tools.convert.writer import OutputTensor, write_gguf

__all__ = ["EVERY_FAMILY", "FAMILIES", "HYBRIDS", "LARGE_SHAPES", "SHAPES"]

BLOCK_TYPES = ("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K")
IQ4_TYPES = ("IQ4_NL", "IQ4_XS")
HUB_IDS = {"smol": "HuggingFaceTB/SmolLM2-135M-Instruct", "gpt2": "openai-community/gpt2"}
_STALE_SECONDS = 6 * 3600  # after which what older code made is removed


@functools.cache
def _store(kind):
    sources = [*sorted(Path(convert.__file__).parent.glob("*.py")), Path(families.__file__)]
    if kind == "generated":
        makers = ("models.py", "checkpoints.py", "shapes.py", "vocabularies.py", "prose.py")
        sources += [Path(__file__).with_name(name) for name in makers]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    store = needs.ROOT / "build" / "models" / f"{kind}-{digest[:10]}"
    store.mkdir(parents=True, exist_ok=True)
    store.touch()
    for other in store.parent.glob(f"{kind}-*"):
        with contextlib.suppress(FileNotFoundError):  # another process may be removing it
            if time.time() - other.stat().st_mtime > _STALE_SECONDS:
                shutil.rmtree(other)
    return store


def _once(kind, name, make, options=None):
    """The path that `make(path)` has filled, in this process or in another."""
    key = hashlib.sha256(json.dumps([name, options], sort_keys=True).encode()).hexdigest()[:10]
    folder = _store(kind) / key
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "done").exists():
            shutil.rmtree(folder / name, ignore_errors=True)
            make(folder / name)
            (folder / "done").touch()
    return folder / name


def tiny_hf(family="llama", *, tied=True, seed=0, **shape):
    """A Hugging Face folder. `shape` may change layers=2, width=256, heads=4, kv_heads=2,
    head_size=64 (qwen3: 128), hidden=512, context=512, padding=0 (Qwen: 21 unused rows), and give
    `config`, a dict of more keys for config.json. The vocabulary has 640 tokens and a few added.
    A hybrid has 4 layers, of which the third has attention. `multimodal` wraps a Qwen3.5.
    """

    def make(folder):
        folder.mkdir()
        config = checkpoints.write_tiny_settings(folder, family, tied=tied, **shape)
        checkpoints.write_weights(folder, config, seed)

    return _once("generated", f"tiny-{family}", make, [tied, seed, shape])


def tiny(family="llama", type="Q8_0", *, tied=True, seed=0, **shape):
    """`tiny_hf` as a GGUF. `type` is a recipe such as Q4_K_M, one type for every matrix (Q4_0 and
    Q6_K mean this), or a dict from parts of tensor names to types, the other matrices being Q8_0.
    """

    def type_of(tensor):
        if not recipes.is_matrix(tensor):
            return GGMLQuantizationType.F32
        by_part = type if isinstance(type, dict) else {"": type}
        chosen = next((kind for part, kind in by_part.items() if part in tensor.name), "Q8_0")
        return GGMLQuantizationType[chosen]

    def make(path):
        folder = tiny_hf(family, tied=tied, seed=seed, **shape)
        if isinstance(type, str) and type not in GGMLQuantizationType.__members__:
            convert.convert(folder, path, type)
            return
        model = SourceModel.open(folder)
        metadata = convert.metadata_of(model.name, model.architecture) | model.text_metadata
        tensors = convert.output_tensors(model, type_of, lambda _: None)
        write_gguf(path, metadata, tensors)

    label = type if isinstance(type, str) else "mixed"
    return _once("generated", f"tiny-{family}-{label}.gguf", make, [type, tied, seed, shape])


def shaped_hf(name, layers=None, few_tokens=False):
    """A Hugging Face folder of random F16 weights in one of `SHAPES`."""

    def make(folder):
        folder.mkdir()
        config = checkpoints.write_shaped_settings(folder, name, layers, few_tokens)
        checkpoints.write_weights(folder, config, dtype=np.float16)

    return _once("generated", name, make, [layers, few_tokens])


def shaped_f16(name, layers=None, few_tokens=False):
    """`shaped_hf` as `convert` writes it."""

    def make(path):
        convert.convert(shaped_hf(name, layers, few_tokens), path, "F16")

    return _once("generated", f"{name}-converted.gguf", make, [layers, few_tokens])


def shaped(name, type="Q4_K_M", *, layers=None, few_tokens=False):
    """A GGUF of random weights in one of `SHAPES` or `LARGE_SHAPES`, in a recipe's types. It takes
    seconds, because each matrix draws its blocks from a few thousand. The smallest Qwen2.5 and
    Qwen3 have their real vocabulary, unless `few_tokens` asks for a small one.
    """

    def pieces(architecture, tensor, kind):
        if tensor.values:
            yield np.array(tensor.values, np.float32)
        elif kind == GGMLQuantizationType.F32:
            yield tensor.from_source(checkpoints.random_values(architecture, tensor, seed=0))
        else:
            random, block = checkpoints.generator(tensor, 0), max(32, GGML_QUANT_SIZES[kind][0])
            values = random.normal(0, checkpoints.spread(tensor), (2**17 // block, block))
            pool = quantize(values.astype(np.float32), kind)
            yield pool[random.integers(len(pool), size=tensor.size // block)]

    def make(path):
        config = checkpoints.write_shaped_settings(path.parent, name, layers, few_tokens)
        model = describe(config)
        metadata = convert.metadata_of(f"random-{name}", model)
        metadata |= text_metadata(path.parent, config, model.embedding.shape[0], try_samples=False)
        kinds = {tensor: recipes.choose_type(type, model, tensor) for tensor in model.tensors}
        tensors = [OutputTensor(t.name, t.shape, k, pieces(model, t, k)) for t, k in kinds.items()]
        write_gguf(path, metadata, tensors)

    return _once("generated", f"{name}-{type}.gguf", make, [layers, few_tokens])


def real(name="smol", type="Q4_K_M"):
    """One of `HUB_IDS`, as `convert` writes it."""
    by_make = needs.ROOT / "build" / "models" / f"{HUB_IDS[name].split('/')[1]}-{type}.gguf"

    def make(path):
        changed = max(
            source.stat().st_mtime for source in Path(convert.__file__).parent.glob("*.py")
        )
        if by_make.exists() and by_make.stat().st_mtime > changed:
            shutil.copyfile(by_make, path)
        else:
            convert.convert(HUB_IDS[name], path, type)

    return _once("real", f"{name}-{type}.gguf", make)


def llama_quantize(source, target, recipe, *options):
    command = [needs.program("llama-quantize"), *options, source, target, recipe]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-2000:]
    return target


def llama_quantized(name="smol", recipe="Q4_K_M"):
    """One of `HUB_IDS`, as llama-quantize writes it from our F16."""
    return _once(
        "real",
        f"{name}-llama-{recipe}.gguf",
        lambda path: llama_quantize(real(name, "F16"), path, recipe),
    )

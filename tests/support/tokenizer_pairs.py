"""A vocabulary twice: in the firmware's tokenizer, and in Hugging Face's, the authority."""

import functools
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from support import models, needs, vocabularies
from support.firmware_tokenizer import FirmwareTokenizer
from zynqlm_tools.convert.vocabulary import text_metadata
from zynqlm_tools.tokenizer import build_image

# Tiny, and byte-level.
FAMILIES = ("llama", "qwen2", "qwen3", "gpt2", "llama3", "minimind", "granite", "lfm2")
LATER_SPLITS = ("qwen35", "deepseek-coder", "minicpm5", "gpt-4o")  # as tiny
MINIMINDS = ("minimind-2", "minimind-3")
QWENS = ("qwen2.5-0.5b-instruct", "qwen3-0.6b")
LARGE = ("smol", "gpt2-real", "qwen3-0.6b", "llama3-large")  # one for each split
_REAL = {"smol": models.HUB_IDS["smol"], "gpt2-real": models.HUB_IDS["gpt2"]}


@dataclass(frozen=True)
class Pair:
    folder: Path
    metadata: dict
    image: bytes
    ours: FirmwareTokenizer
    theirs: Tokenizer

    def expected(self, text, add_bos=False):
        return self.theirs.encode(text, add_special_tokens=add_bos).ids


def cases_beside(gguf):
    """The texts and the ids that llama.cpp keeps beside one of its test vocabularies."""
    texts = gguf.with_suffix(".gguf.inp").read_bytes().split(b"\n__ggml_vocab_test__\n")
    lines = gguf.with_suffix(".gguf.out").read_text().splitlines()
    return texts[: len(lines)], [[int(id_) for id_ in line.split()] for line in lines]


def public_cases(name):
    texts, ids = cases_beside(needs.public_data("vocab-tests") / f"ggml-vocab-{name}.gguf")
    assert len(texts) == len(ids) == 46
    return texts, ids


@functools.cache
def _scratch():
    return tempfile.TemporaryDirectory()


def _write_large_llama3(folder):
    """Llama 3's split on GPT-2's vocabulary, whose long numbers show where digits are cut. Every
    third merge is left out, so that many tokens can only be reached whole."""
    vocabularies.write_small(folder, "llama3")
    small = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
    large = json.loads(pair("gpt2-real").theirs.to_str())["model"]
    del large["vocab"]["<|endoftext|>"]
    small["model"]["vocab"] = large["vocab"]
    small["model"]["merges"] = [merge for rank, merge in enumerate(large["merges"]) if rank % 3]
    for id_, token in enumerate(small["added_tokens"], len(large["vocab"])):
        token["id"] = id_
    small["post_processor"]["special_tokens"]["<|begin_of_text|>"]["ids"] = [len(large["vocab"])]
    (folder / "tokenizer.json").write_text(json.dumps(small))


def _folder(name):
    if repository := _REAL.get(name):
        hf_hub_download(repository, "tokenizer_config.json")
        return Path(hf_hub_download(repository, "tokenizer.json")).parent
    if name in MINIMINDS:
        return needs.public_data(name)
    folder = Path(_scratch().name) / name
    folder.mkdir(exist_ok=True)
    if name in (*FAMILIES, *LATER_SPLITS, *vocabularies.SENTENCEPIECE):
        vocabularies.write_small(folder, name)
    elif name in QWENS:
        vocabularies.write_qwen(folder, needs.public_data(name))
    else:
        _write_large_llama3(folder)
    return folder


@functools.cache
def pair(name):
    """`name` is in one of the lists above, or in SENTENCEPIECE."""
    folder = _folder(name)
    theirs = Tokenizer.from_file(str(folder / "tokenizer.json"))
    metadata = text_metadata(folder, {}, theirs.get_vocab_size() + 7, try_samples=name not in LARGE)
    image = build_image(metadata)
    return Pair(folder, metadata, image, FirmwareTokenizer(image), theirs)

"""The model to convert: found or downloaded, checked against its config, read in GGUF order."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np

from zynqlm_tools import hub, shell
from zynqlm_tools.convert import checkpoint
from zynqlm_tools.convert.architecture import Tensor
from zynqlm_tools.convert.families import describe
from zynqlm_tools.convert.quantize import Floats
from zynqlm_tools.convert.vocabulary import SETTINGS_FILES, text_metadata
from zynqlm_tools.errors import ZynqlmError

_WEIGHTS_AT_ONCE = 1 << 20
_LARGEST_WEIGHT = float(np.finfo(np.float16).max)  # block scales are f16 too
# Some versions of transformers save a fine-tuned Qwen3.5 with "language_model" three times over.
_WRAPPER = re.compile(r"^(model(\.language_model)*|transformer)\.")
# Causal masks and RoPE frequencies that old versions of transformers saved. They are not learned.
_BUFFER = re.compile(r"\.(attn\.bias|attn\.masked_bias|rotary_emb\.inv_freq)$")
_MERGE = (
    "Merge the adapter with merge_and_unload(), and save that and the tokenizer in a new folder."
)


class SourceModel:
    def __init__(self, folder: Path, name: str) -> None:
        config = read_config(folder)
        self.name = name
        self.architecture = describe(config)
        self.notices = list(self.architecture.notices)
        self._stored = {
            _WRAPPER.sub("", name): tensor
            for name, tensor in checkpoint.stored_tensors(folder).items()
            if not _BUFFER.search(name)
            if not _WRAPPER.sub("", name).startswith(self.architecture.left_out)
        }
        self._settle_head()
        self._check_tensors(folder)
        self.text_metadata = text_metadata(
            folder, config, self.architecture.embedding.shape[0], self.notices
        )

    @classmethod
    def open(cls, source: str | os.PathLike[str]) -> Self:
        """A folder if there is one of that name, or else a repository on the hub."""
        path = Path(source).expanduser()
        if path.is_dir():
            return cls(path, os.fsencode(path.resolve().name).decode(errors="replace"))
        if path.exists():
            raise ZynqlmError(f"{path} is a file. Give the model's folder, with its config.json.")
        if not isinstance(source, str) or not hub.looks_like_repository(source):
            raise ZynqlmError(f"There is no folder {path}. Give a folder, or a hub id OWNER/NAME.")
        return cls(_download(source), path.name)

    def read(self, tensor: Tensor) -> Iterator[Floats]:
        """The tensor's rows, a few at a time."""
        if tensor.values:
            yield np.array(tensor.values, np.float32)
            return
        stored = self._stored[tensor.source]
        step = max(1, _WEIGHTS_AT_ONCE * tensor.shape[0] // tensor.size)
        starts = range(0, tensor.shape[0], step)
        skipped = (tensor.half or 0) * tensor.shape[0]
        pieces: Iterable[Floats] = (
            stored.rows(skipped + first, min(step, tensor.shape[0] - first)) for first in starts
        )
        if tensor.transposed or tensor.paired_heads or tensor.tiling:
            whole = stored.rows().T if tensor.transposed else stored.rows()
            if tensor.paired_heads:
                halves = whole.reshape(tensor.paired_heads, 2, -1, *tensor.shape[1:])
                whole = halves.swapaxes(1, 2).reshape(tensor.shape)
            if tiling := tensor.tiling:
                whole = whole.take(tiling.order(whole.shape[tiling.axis]), tiling.axis)
            pieces = (np.ascontiguousarray(whole[first : first + step]) for first in starts)
        for rows in map(tensor.from_source, pieces):
            if not (largest := np.abs(rows).max()) <= _LARGEST_WEIGHT:
                raise ZynqlmError(
                    f"{stored.name} in {stored.path} holds a weight of {largest}, beyond what a "
                    "GGUF block can. It is damaged or its training diverged: use another."
                )
            yield rows

    def _settle_head(self) -> None:
        """A tied matrix may be saved under either name or both. Two that differ are not tied."""
        model = self.architecture
        head = self._stored.get(model.head.source)
        if not model.tied or not head:
            return
        embedding = self._stored.setdefault(model.embedding.source, head)
        model.tied = head.shape == embedding.shape == model.head.shape and all(
            np.array_equal(*pair)
            for pair in zip(self.read(model.head), self.read(model.embedding), strict=True)
        )
        if model.tied:
            del self._stored[model.head.source]

    def _check_tensors(self, folder: Path) -> None:
        wanted = {t.source: t.source_shape for t in self.architecture.tensors if not t.values}
        problems = [f"{name} is missing" for name in wanted if name not in self._stored]
        for name, stored in self._stored.items():
            if name not in wanted:
                problems.append(f"{stored.name} has no place in a {self.architecture.name} model")
            elif stored.shape != wanted[name]:
                problems.append(f"{stored.name} is {list(stored.shape)}, not {list(wanted[name])}")
        if any(".lora_" in name for name in self._stored):
            raise ZynqlmError(
                f"The weights in {folder} have a LoRA adapter's beside them. {_MERGE}"
            )
        first = self.architecture.final_norm.source
        if first not in self._stored and (
            prefixed := next((t.name for t in self._stored.values() if t.name.endswith(first)), "")
        ):
            raise ZynqlmError(
                f"The weights in {folder} have a wrapper's names, such as {prefixed}, as "
                "torch.compile or DataParallel gives them. Save the model inside the wrapper."
            )
        if problems:
            more = f" (and {len(problems) - 3} more)" if len(problems) > 3 else ""
            raise ZynqlmError(
                f"The weights in {folder} do not match its config.json: "
                f"{'; '.join(problems[:3])}{more}. Use the files of one and the same model."
            )


def read_config(folder: Path) -> dict[str, Any]:
    if (folder / "adapter_config.json").is_file():
        raise ZynqlmError(
            f"{folder} holds a PEFT adapter (adapter_config.json). {_MERGE} If the weights there "
            "are merged already, remove that file."
        )
    if not (folder / "config.json").is_file():
        # A trainer's checkpoint-500, the hub cache's snapshots/HASH, or a GGUF.
        below = [*folder.glob("*/config.json"), *folder.glob("snapshots/*/config.json")]
        models = [*(path.parent for path in below), *folder.glob("*.gguf")]
        usual = "the folder that save_pretrained() wrote"
        wanted = f"what it holds, such as {max(models)}" if models else usual
        raise ZynqlmError(f"{folder} has no config.json. Give {wanted}.")
    return checkpoint.read_json(folder / "config.json")


def fetch_config(repository: str) -> Path:
    try:
        return hub.fetch_file(repository, "config.json")
    except hub.AbsentError:
        names = hub.list_files(repository)
        if "adapter_config.json" in names:
            raise ZynqlmError(f"{repository} is a PEFT adapter, not a model. {_MERGE}") from None
        _refuse_ggufs(repository, names)
        raise


def _refuse_ggufs(repository: str, names: list[str]) -> None:
    if gguf := next((name for name in names if name.endswith(".gguf")), None):
        raise ZynqlmError(
            f"{repository} has GGUF files, which need no converting. Run `zynqlm export "
            f"{shell.quoted(f'{repository}/{gguf}')} -o FOLDER`, or name another of them."
        ) from None


def fetch_text_files(repository: str, config_file: Path) -> None:
    """The tokenizer and the generation settings of the same commit."""
    hub.fetch_beside(repository, config_file, SETTINGS_FILES)
    if not hub.fetch_beside(repository, config_file, ["tokenizer.json"]):
        hub.fetch_beside(repository, config_file, ["vocab.json", "merges.txt", "tokenizer.model"])


def _download(repository: str) -> Path:
    config_file = fetch_config(repository)
    try:
        _download_rest(repository, config_file)
    except hub.UnreachableError:
        # The weights are fetched last, so a cache that has them has whatever else there is.
        if not any(config_file.parent.glob("*.safetensors")):
            raise
    return config_file.parent


def _download_rest(repository: str, config_file: Path) -> None:
    """Fetches only the files that are needed, and the weights only if the rest is supported."""
    folder, config = config_file.parent, checkpoint.read_json(config_file)
    rows = describe(config).embedding.shape[0]

    def fetch(*names: str) -> list[str]:
        return hub.fetch_beside(repository, config_file, names)

    fetch_text_files(repository, config_file)
    text_metadata(folder, config, rows)
    if not fetch(checkpoint.SINGLE_FILE):
        if not fetch(checkpoint.INDEX):
            _refuse_ggufs(repository, hub.list_files(repository))
            raise ZynqlmError(
                f"{repository} has no {checkpoint.SINGLE_FILE}, whole or in shards. "
                "Choose a repository with safetensors weights."
            )
        fetch(*checkpoint.shard_names(folder / checkpoint.INDEX))

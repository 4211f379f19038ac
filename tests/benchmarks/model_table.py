"""What `inspect` says of popular small models, from their published shapes alone.

The figures are those of the table in docs/models.md: Q4_K_M, at position 256.
"""

import json
import sys
import tempfile
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.shapes import CONFIGS
from zynqlm_tools.boards import board_names
from zynqlm_tools.inspection import inspect

_KEYS = (
    *("model_type", "num_hidden_layers", "hidden_size", "intermediate_size"),
    *("num_attention_heads", "num_key_value_heads", "head_dim", "vocab_size"),
)
_SHAPES = {
    "llama2.c stories15M": ("llama", 6, 288, 768, 6, 6, 48, 32000),
    "MiniMind2": ("llama", 16, 768, 2048, 8, 2, 96, 6400),
    "GPT-2": ("gpt2", 12, 768, 3072, 12, 12, 64, 50257),
    "SmolLM2-135M": ("llama", 30, 576, 1536, 9, 3, 64, 49152),
    "SmolLM2-360M": ("llama", 32, 960, 2560, 15, 5, 64, 49152),
    "SmolLM2-1.7B": ("llama", 24, 2048, 8192, 32, 32, 64, 49152),
    "SmolLM3-3B": ("smollm3", 36, 2048, 11008, 16, 4, 128, 128256),
    "Gemma 3 270M": ("gemma3_text", 18, 640, 2048, 4, 1, 256, 262144),
    "Gemma 3 1B": ("gemma3_text", 26, 1152, 6912, 4, 1, 256, 262144),
    "Granite 4.0 350M": ("granite", 28, 1024, 2048, 16, 4, 64, 100352),
    "Granite 3.3 2B": ("granite", 40, 2048, 8192, 32, 8, 64, 49159),
    "TinyLlama 1.1B": ("llama", 22, 2048, 5632, 32, 4, 64, 32000),
    "Llama 3.2 1B": ("llama", 16, 2048, 8192, 32, 8, 64, 128256),
    "Llama 3.2 3B": ("llama", 28, 3072, 8192, 24, 8, 128, 128256),
    "Qwen2.5-0.5B": ("qwen2", 24, 896, 4864, 14, 2, 64, 151936),
    "Qwen2.5-1.5B": ("qwen2", 28, 1536, 8960, 12, 2, 128, 151936),
    "Qwen2.5-3B": ("qwen2", 36, 2048, 11008, 16, 2, 128, 151936),
    "Qwen3-0.6B": ("qwen3", 28, 1024, 3072, 16, 8, 128, 151936),
    "Qwen3-1.7B": ("qwen3", 28, 2048, 6144, 16, 8, 128, 151936),
    "MiniCPM5-2B": ("llama", 42, 2048, 6144, 16, 2, 128, 130560),
    "LFM2.5-230M": ("lfm2", 14, 1024, 2560, 16, 8, 64, 65536),
    "LFM2-700M": ("lfm2", 16, 1536, 6912, 24, 8, 64, 65536),
    "Granite 4.0 H 350M": ("granitemoehybrid", 32, 768, 2048, 12, 4, 64, 100352),
}
_AS_IN_THE_TESTS = {
    "LFM2.5-350M": "lfm2.5-350m",
    "LFM2.5-1.2B": "lfm2.5-1.2b",
    "LFM2.5-2.6B": "lfm2.5-2.6b",
    "Qwen3.5-0.8B": "qwen3.5-0.8b",
    "Qwen3.5-2B": "qwen3.5-2b",
    "Gemma 2 2B": "gemma2-2b",
    "Phi-3 mini": "phi3-mini",
    "Phi-4-mini": "phi4-mini",
    "Qwen3-4B": "qwen3-4b",
}
_MORE_KEYS: dict[str, dict[str, object]] = {
    "GPT-2": {"n_layer": 12, "n_embd": 768, "n_head": 12},
    "Gemma 3 270M": {"sliding_window": 512},
    "Gemma 3 1B": {"sliding_window": 512},
    "TinyLlama 1.1B": {"tie_word_embeddings": False},
    "MiniCPM5-2B": {"tie_word_embeddings": False},
    # The shape of the first is inferred: this one has its published number of weights.
    "LFM2.5-230M": {"full_attn_idxs": [*range(2, 14, 2)], "block_auto_adjust_ff_dim": False},
    "LFM2-700M": {"full_attn_idxs": [2, 5, 8, 10, 12, 14], "block_auto_adjust_ff_dim": False},
    "Granite 4.0 H 350M": {"layer_types": ["mamba", "attention"]},
}


def _config(name: str) -> dict[str, object]:
    if name in _AS_IN_THE_TESTS:
        return dict(CONFIGS[_AS_IN_THE_TESTS[name]])
    config = dict(zip(_KEYS, _SHAPES[name], strict=True))
    return config | {"tie_word_embeddings": True} | _MORE_KEYS.get(name, {})


def _verdict(folder: Path, board: str) -> str:
    report = inspect(folder, board)
    if obstacles := [reason for reason in report.obstacles if "no tokenizer" not in reason]:
        return obstacles[0].partition(":")[0]
    assert report.speed_limit
    return f"{report.speed_limit['positions'][1]['tokens_per_second']:,} tokens/s"


@click.command(help=__doc__)
@click.option("--board", type=click.Choice(board_names()), default="kv260", show_default=True)
def main(board: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in (*_SHAPES, *_AS_IN_THE_TESTS):
            (Path(folder) / "config.json").write_text(json.dumps(_config(name)))
            print(f"{name:22} {_verdict(Path(folder), board)}")


if __name__ == "__main__":
    main()

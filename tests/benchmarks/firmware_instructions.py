"""The firmware's A53 instructions between two passes of a reply, by QEMU.

Usage: python tests/benchmarks/firmware_instructions.py

The accelerator is idle meanwhile. Sampling and translating depend on the model, and are counted on
SmolLM2.
Drafting depends only on how the text repeats, and is counted on a tiny model whose reply is one
token over and over: then every guess has the most voters, each with the longest match.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import bundles, models
from zynqlm import Board
from zynqlm.virtual import VirtualBoard
from zynqlm_tools.sources import source_root

_LOG_ADDRESS = 0x6000_0000
_ENTRY = np.dtype([(name, "<i8") for name in ("start", "end", "drafting", "translating")])
_COUNTED = {
    "model.c": ("zl_fabric_run_pass", "zl_cpu_run"),
    "fabric_pass.c": ("zl_fabric_run",),
    "decode.c": ("zl_draft", "zl_drafter_follow", "zl_drafter_recycle"),
}
_SAMPLING: dict[str, dict[str, Any]] = {
    "greedy": {"temperature": 0},
    "the model's defaults": {},
    "top_k 40, a penalty": {"temperature": 1, "top_k": 40, "repetition_penalty": 1.1},
    "no top_k": {"temperature": 1, "top_k": 0},
}


def _counting_firmware(folder: Path) -> list[Path]:
    root = source_root()
    sources = [Path(__file__).parent / "count_gaps.c", *sorted(root.glob("firmware/cpu/*.c"))]
    for path in sorted(root.glob("firmware/core/**/*.c")):
        if path.name not in _COUNTED:
            sources.append(path)
            continue
        renames = "".join(f"#define {name} counted_{name}\n" for name in _COUNTED[path.name])
        sources.append(folder / path.name)
        sources[-1].write_text(f'{renames}#include "{path.relative_to(root).as_posix()}"\n')
    return [path.resolve() for path in sources]


def _report(bundle: Path, engine: Any, runs: dict[str, dict[str, Any]], folder: Path) -> None:
    macros: dict[str, int | str] = {"ZL_ONE_CORE": 1, "LOG_ADDRESS": _LOG_ADDRESS}
    macros["ZL_PASS_COSTS"] = "{1,1.001,1.002,1.003}"
    sources = _counting_firmware(folder)
    with (
        VirtualBoard(bundle, "qemu", icount=True, macros=macros, application=sources) as virtual,
        Board(virtual.port, engine=engine) as board,
    ):
        logged = 0
        for name, options in runs.items():
            reply = board.generate("Once", seed=0, ignore_eos=True, record_passes=True, **options)
            logged += len(reply.passes or ())
            log = np.frombuffer(virtual.read_ddr(_LOG_ADDRESS, logged * _ENTRY.itemsize), _ENTRY)
            log = log[-reply.timings.decode_passes :]
            gaps = log["start"][1:] - log["end"][:-1]
            print(
                f"  {name:22} median {np.median(gaps):9,.0f}, most {gaps.max():9,}; "
                f"of those at most {log['drafting'][1:].max():,} in the drafter, "
                f"and {log['translating'].max():,} in the translator"
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print("SmolLM2 (QEMU)")
        runs = {name: {"max_tokens": 12, "draft": 0} | each for name, each in _SAMPLING.items()}
        runs["greedy, three guesses"] = {"max_tokens": 24, "draft": 3, "temperature": 0}
        _report(bundles.real(), "pl", runs, Path(folder))
        for name in ("lfm2.5-350m", "qwen3.5-0.8b"):
            print(f"Four layers of {name}, with a small vocabulary (QEMU)")
            loop = {"max_tokens": 12, "temperature": 0, "logit_bias": {50: 100}}
            runs = {"no guesses": loop | {"draft": 0}, "three guesses": loop | {"draft": 3}}
            gguf = models.shaped(name, layers=4, few_tokens=True)
            _report(bundles.of(gguf), "pl", runs, Path(folder))
        print("A tiny model, three guesses a pass (QEMU)")
        loop = {"max_tokens": 100, "draft": 3, "temperature": 0, "logit_bias": {50: 100}}
        _report(bundles.tiny(), "cpu", {"one token, repeated": loop}, Path(folder))


if __name__ == "__main__":
    main()

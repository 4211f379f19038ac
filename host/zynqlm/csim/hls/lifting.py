"""Lifts one kernel out: a flat folder with its top, its bench, vectors and the Tcl for Vitis."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import re
import string
from collections.abc import Callable
from pathlib import Path

from zynqlm import builds
from zynqlm.builds.toolchain.objects import with_includes
from zynqlm.cases.programs import KERNELS, ZL
from zynqlm.csim import direct, generated, recording, selection, simulators
from zynqlm.csim.hls import replay, vitis
from zynqlm.csim.report import table
from zynqlm.csim.simulators import ROOT
from zynqlm.csim.tasks import Machine, Result, Task
from zynqlm.cycles.resources.design import Design
from zynqlm_tools import atomic
from zynqlm_tools.boards import BoardSpec, operation_names
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.packing import BEAT
from zynqlm_tools.ownership import FolderKind

# Each kernel that can be lifted, and the generated case that stands in for a model.
STAND_INS = {
    "qkv_rope": "qkv_rope/pass",
    "attention": "attention/pass",
    "short_conv": "short_conv/pass-in-place",
    "delta_net": "delta_net/pass-in-place",
    "gated_output": "gated_output/delta-net-pass",
    "mlp": "mlp/paired",
    "lm_head_topk": "lm_head_topk/pass-pages",
}

_MANIFEST, _FORMAT = "kernel.json", "zynqlm lifted kernel 1"
_TEMPLATES = ROOT / "hls" / "vitis"
_AROUND_A_KERNEL = ("fetches", "norm", "parameters", "records", "trace")
_SECOND_HALVES = {"attention": ["gated_output"]}
_OUR_INCLUDE = re.compile(r'#include "(?:hls|layout)/(?:\w+/)?')
_EITHER_STREAM = """\
#if __has_include(<hls_stream.h>)
#include <hls_stream.h>
#else
#include "plain_stream.h"
#endif"""


def top_of(kernel: str) -> str:
    return f"zl_{kernel}"


def write(
    kernel: str,
    folder: Path,
    board: BoardSpec,
    model: Path | None,
    layer: int | None,
    extra_steps: list[str],
    say: Callable[[str], None],
) -> None:
    atomic.check(folder, _KIND)
    task, vectors = _case(kernel, board, model, layer)
    with atomic.folder(folder, _KIND, say) as staged:
        _record(task, board, staged)
        if board.operations is None:  # the folder gets only those that its vectors need
            board = board.changed(operations=operation_names(task.make().operations))
        beats = (staged / "before.bin").stat().st_size // BEAT
        texts = _sources(kernel, {**board.hls_macros, "ZL_COSIM_BEATS": beats})
        sources = sorted(name for name in texts if name.endswith(".cpp") and name != "bench.cpp")
        job = vitis.Job(top_of(kernel), sources, "bench.cpp", [], extra_steps)
        texts[vitis.SETTINGS] = job.settings(board)
        texts[vitis.SCRIPT.name] = vitis.SCRIPT.read_text("utf-8")
        texts["README.txt"] = string.Template(
            (_TEMPLATES / "kernel_readme.txt").read_text("utf-8")
        ).substitute(
            top=job.top, kernel=kernel, part=board.part, mhz=board.fabric_mhz, vectors=vectors
        )
        for name, text in texts.items():
            (staged / name).write_text(text, encoding="utf-8")
        files = {path.name: _digest(path) for path in sorted(staged.iterdir())}
        manifest = json.dumps({"format": _FORMAT, "files": files}, indent=1)
        (staged / _MANIFEST).write_text(manifest + "\n", encoding="utf-8")
    say(f"{folder} has {job.top}. Its vectors are {vectors}.")


def run_bench(folder: Path) -> None:
    """As its README says."""
    sources = [folder / name for name in _listed(folder) if name.endswith(".cpp")]
    objects = builds.compile_objects(sources, ["-O1", "-ffp-contract=off"], root=folder)
    replay.replay(builds.link("bench", objects, ["-lstdc++", "-lm"]), [folder])


def design(kernel: str, folder: Path) -> Design:
    return Design(top_of(kernel), folder.absolute(), ".", [], without=["bench.cpp"])


def _case(kernel: str, board: BoardSpec, model: Path | None, layer: int | None) -> tuple[Task, str]:
    if model is None:
        if layer is not None:
            raise ZynqlmError("--layer needs a model: name a GGUF.")
        [task] = (task for task in generated.tasks(board) if task.name == STAND_INS[kernel])
        return task, f"those of the case {task.name}, with random weights"
    task = selection.tasks(selection.Choice([model], kernel, layer))[0]
    if "model" not in task.settings:
        raise ZynqlmError(
            f"{model.name} has no layer with {kernel}. Name a model that has, or leave the model "
            "out for random weights."
        )
    return task, f"{model.name}'s, at {task.name.rpartition('/')[2].replace('-', ' ')}"


def _record(task: Task, board: BoardSpec, folder: Path) -> None:
    """Runs the case on the whole accelerator, with its checks."""
    link = builds.compile_objects(
        [simulators.HERE / "plain" / "recording_link.cpp"], builds.kernel_flags(board)
    )
    objects = builds.kernel_objects(board, without=["hls/sim/engine_link.cpp"])
    library = builds.link("recording.so", [*objects, *link], ["-shared", "-lm"])
    task = dataclasses.replace(task, library=library, machine=Machine.PLAIN_C)
    result = direct.isolated(task, functools.partial(_run_in, folder.absolute(), task))
    if not result.passed:
        raise ZynqlmError(f"the kernel fails its case in this build:{table.failures([result])}")


def _run_in(folder: Path, task: Task) -> Result:
    case = task.make()
    os.chdir(folder)
    recording.begin(folder, case)
    result = direct.run_case(task, case)
    recording.finish(folder, case)
    return result


def _sources(kernel: str, macros: dict[str, int]) -> dict[str, str]:
    names = [kernel, *_SECOND_HALVES.get(kernel, ()), *_AROUND_A_KERNEL]
    own = [ROOT / "hls" / "sequencer" / f"{name}.cpp" for name in names]
    own += [_TEMPLATES / "kernel_top.cpp", _TEMPLATES / "kernel_bench.cpp"]
    opcode = ZL.ZlOpcode(next(code for code, name in KERNELS.items() if name == kernel)).name
    top, texts = top_of(kernel), {}
    for path, data in with_includes(own, [ROOT]).items():
        text = _OUR_INCLUDE.sub('#include "', data.decode())
        text = text.replace("#include <hls_stream.h>", _EITHER_STREAM)
        if path.parent == _TEMPLATES:
            text = text.replace(" `zynqlm hls --kernel` puts the names in.", "")
            text = re.sub("kernel_top|zl_kernel", top, text).replace("ZL_OP_MLP", opcode)
        texts[path.name.replace("kernel_top", top).replace("kernel_bench", "bench")] = text
    chosen = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    texts["build.h"] = f"/* This folder's build. */\n{chosen}\n{texts['build.h']}"
    texts["plain_stream.h"] = (ROOT / "hls/sim/hls_stream.h").read_text("utf-8")
    return texts


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _listed(folder: Path) -> dict[str, str]:
    """The files that we wrote there, with their digests."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if manifest["format"] == _FORMAT:
            files = manifest["files"].items()
            return {name: digest for name, digest in files if re.fullmatch(r"\w[\w.]*", name)}
    return {}


_KIND = FolderKind(
    "a lifted kernel",
    earlier=lambda folder: [*names, _MANIFEST] if (names := _listed(folder)) else [],
    edited=lambda path: _listed(path.parent).get(path.name) not in (None, _digest(path)),
    manifest=_MANIFEST,
)

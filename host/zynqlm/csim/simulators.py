"""Builds the Verilated bench, and the kernel libraries that it loads.

The bench holds no kernel, so a changed kernel costs one C++ file's compilation.
"""

from collections.abc import Sequence
from pathlib import Path

from zynqlm import builds
from zynqlm.builds.toolchain import cache
from zynqlm.csim import amd_headers, cocotb_sim, verilog
from zynqlm.cycles.resources import marking
from zynqlm_tools import layout
from zynqlm_tools.boards import BoardSpec
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.sources import source_root

ROOT = source_root()
HERE = Path(__file__).resolve().parent
TOPS = ("zl_sequencer", "zl_weight_engine")
STREAMS = ("fetch", "job", "activation", "result")
INCLUDE = f"-I{HERE.parent}"  # the bench's C++ and Verilog include "csim/..."
# An index beyond its array ends the process, with no sanitizer's library to load.
CHECKED_BOUNDS = ("-fsanitize=bounds", "-fsanitize-undefined-trap-on-error")

_SHELL = HERE / "shell"
# The shells work in no time between transfers. Real logic may be silent through a whole matrix.
_SHELL_PATIENCE, _RTL_PATIENCE = 5_000, 200_000
_FLAGS = (
    *("-std=c++14", "-O2", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off"),
    *("-Wall", "-Wextra", "-Wno-unknown-pragmas", "-Wno-unused-label"),
    f"-I{_SHELL}",
)


def bench(rtl: Path | None = None, own_top: str | None = None, waves: bool = False) -> Path:
    """The simulator. Each top that `rtl` defines takes the place of its shell."""
    supplied = verilog.sources_in(rtl) if rtl else []
    defined = {name for path in supplied for name in verilog.modules(path)}
    wanted = [own_top] if own_top else TOPS
    if rtl and not defined.intersection(wanted):
        raise ZynqlmError(
            f"no Verilog file in {rtl} defines {' or '.join(wanted)}. --rtl names a folder "
            "with Vitis's Verilog for one top or both, such as <project>/solution/syn/verilog."
        )
    ours = [p for p in sorted(HERE.glob("*/*.sv")) if p.stem not in defined]
    engine = layout.load("engine")
    arguments: list[str | Path] = [
        *(f"-G{s.upper()}_DEPTH={engine.names[f'ZL_{s.upper()}_FIFO_DEPTH']}" for s in STREAMS),
        f"-GPATIENCE={_RTL_PATIENCE if rtl else _SHELL_PATIENCE}",
        *(["-Wno-fatal", "--no-timing"] if rtl else ["-Wall"]),
        *(f"-I{folder}" for folder in sorted({path.parent for path in supplied})),
        *([f"-DOWN_TOP={own_top}"] if rtl and own_top else []),
        *(INCLUDE, f"-I{ROOT}", "-O3"),
        HERE / "bench" / "visible.vlt",
        *verilog.packages_first([*ours, *supplied]),
    ]
    runtime = sorted(HERE.glob("runtime/*.cpp"))
    return cocotb_sim.build("bench_top", arguments, runtime, waves, [INCLUDE])


def shell_library(board: str | None = None, root: Path = ROOT) -> Path:
    """Both tops from the sources under `root`, for the shells."""
    kernels = [path for path in builds.kernel_sources(root) if path.parent.name != "sim"]
    glue = _SHELL / "accelerator.cpp"
    return _library([*kernels, glue], builds.kernel_macros(board, root), root)


def own_library(source: Path, plain: bool = False) -> Path:
    """A user's kernel, whose top is named as its file is: for a shell, or as plain C++."""
    glue = "csim/plain/own_kernel.hpp" if plain else "csim/shell/own_kernel.hpp"
    text = f'#include "{source.name}"\n#include "{glue}"\nZL_OWN_KERNEL({source.stem})\n'
    unit, flags = (
        _generated("own_kernel.cpp", text),
        [f"-I{source.parent}", INCLUDE, f"-I{marking.LIBRARY}", f"-isystem{amd_headers.folder()}"],
    )
    try:
        if not plain:
            return _library([unit], flags, ROOT)
        unit_flags = [*(flag for flag in _FLAGS if not flag.startswith("-I")), *flags]
        objects = builds.compile_objects([unit], unit_flags, root=ROOT)
        return builds.link("own.so", objects, ["-shared", "-lstdc++", "-lm"])
    except ZynqlmError as error:
        raise ZynqlmError(str(error).replace(str(unit), str(source), 1)) from None


def cpu_library(root: Path = ROOT, level: str = "-O2") -> Path:
    """The firmware's cpu engine, behind the entry point of `plain_library`."""
    sources = [*sorted(root.glob("firmware/cpu/*.c")), HERE / "plain/cpu_engine.c"]
    flags = [
        "-std=c11",
        level,
        *CHECKED_BOUNDS,
        "-fPIC",
        "-ffp-contract=off",
        "-fno-math-errno",
        f"-I{ROOT}",
    ]
    return builds.link(
        "cpu.so", builds.compile_objects(sources, flags, root=root), ["-shared", "-lm"]
    )


def plain_library(board: BoardSpec | str | None = None, root: Path | None = None) -> Path:
    """Both tops as the virtual boards compile them: plain C simulation."""
    return builds.link("plain.so", builds.kernel_objects(board, root), ["-shared", "-lm"])


def _library(sources: Sequence[Path], flags: Sequence[str], root: Path) -> Path:
    ports = ("-include", str(_SHELL / "bus_ports.hpp"), INCLUDE, f"-I{ROOT}")
    everything = [*sources, _SHELL / "bus_ports.cpp"]
    objects = builds.compile_objects(everything, [*_FLAGS, *ports, *flags], root=root)
    return builds.link("kernels.so", objects, ["-shared", "-lstdc++", "-lm"])


def _generated(name: str, text: str) -> Path:
    return cache.tree({name: text}) / name

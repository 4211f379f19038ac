"""The HLS kernels, compiled for the host."""

import platform
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from zynqlm.builds.toolchain import cache
from zynqlm.builds.toolchain.compilers import host_compiler
from zynqlm.builds.toolchain.objects import compile_objects, link, with_includes
from zynqlm_tools.boards import BoardSpec, load_board
from zynqlm_tools.sources import source_root

THIS_CPU = "-mcpu=native" if platform.machine() == "aarch64" else "-march=native"
POSIX_C = ("-std=c11", "-O2", "-D_GNU_SOURCE")

# The `matrix_engine_hash` that the host's vector code equals. With any other, the sources run.
STOCK_MATRIX_ENGINE = 0x33D5D0F2

_MATRIX_ENGINE = (
    *("hls/engine/multiply.cpp", "hls/engine/decoder.hpp", "hls/engine/weight_engine.cpp"),
    "hls/common/block_format.hpp",
)
_SYNTHESIZED = ("hls/sequencer", "hls/engine")
_FLAGS = (
    *("-std=c++14", "-O3", THIS_CPU, "-fPIC", "-ffp-contract=off", "-fno-math-errno"),
    *("-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"),
    *("-Wno-unknown-pragmas", "-Wno-unused-label"),
)


def kernel_sources(root: Path | None = None) -> list[Path]:
    """Both IPs, and the host's streams between them."""
    return _sources(root, (*_SYNTHESIZED, "hls/sim"))


def kernel_sources_hash(root: Path | None = None) -> int:
    """ZL_KERNEL_SOURCES_HASH: 32 bits of all the text that goes into the two IPs."""
    root = Path(root or source_root()).absolute()
    return _hash(root, with_includes(_sources(root, _SYNTHESIZED), [root]))


def hls_text_hash(root: Path | None = None) -> int:
    """Of the two IPs' own sources, without layout/, which the RTL shares."""
    root = Path(root or source_root()).absolute()
    paths = (
        p for folder in (*_SYNTHESIZED, "hls/common") for p in (root / folder).glob("*.[ch]pp")
    )
    return _hash(root, {path: _code(path) for path in paths})


def matrix_engine_hash(root: Path | None = None) -> int:
    """Of the synthesizable sources that hls/sim/host_multiply.cpp stands in for."""
    root = Path(root or source_root()).absolute()
    paths = [root / name for name in _MATRIX_ENGINE]
    return _hash(root, {path: _code(path) for path in paths if path.is_file()})


def _code(path: Path) -> bytes:
    """Without its comments and its layout, which an edit may change freely."""
    return b" ".join(re.sub(rb"//.*", b"", path.read_bytes()).split())


def _hash(root: Path, texts: Mapping[Path, bytes]) -> int:
    named = sorted((path.relative_to(root).as_posix(), text) for path, text in texts.items())
    parts = (name.encode() + b"\0" + text.replace(b"\r\n", b"\n") for name, text in named)
    return int(cache.digest(parts)[:8], 16)


def kernel_macros(board: BoardSpec | str | None = None, root: Path | None = None) -> list[str]:
    """The -D flags that any build of the kernels needs, Vitis's too."""
    macros = {
        **load_board(board).hls_macros,
        "ZL_KERNEL_SOURCES_HASH": f"{kernel_sources_hash(root):#010x}U",
    }
    return [f"-D{name}={value}" for name, value in macros.items()]


def kernel_flags(board: BoardSpec | str | None = None, root: Path | None = None) -> list[str]:
    """Everything that the host's C++ compiler needs for a kernel."""
    root = Path(root or source_root()).absolute()
    return [*_FLAGS, f"-I{root}", f"-I{root / 'hls' / 'sim'}", *kernel_macros(board, root)]


def kernel_objects(
    board: BoardSpec | str | None = None,
    root: Path | None = None,
    flags: Sequence[str] = (),
    without: Collection[str] = (),
) -> list[Path]:
    """All kernels but the sources in `without`, which are named from the root. Link with -lm."""
    root = Path(root or source_root()).absolute()
    wanted = [p for p in kernel_sources(root) if p.relative_to(root).as_posix() not in without]
    is_stock = matrix_engine_hash(root) == STOCK_MATRIX_ENGINE
    common = [*kernel_flags(board, root), *["-DZL_ENGINE_IS_STOCK"] * is_stock, *flags]
    engine = root / "hls" / "engine"
    tuned = {
        engine / "multiply.cpp": [*dot_product_flags(), "-DZL_COPIES_BY_TYPE"],
        engine / "weight_engine.cpp": ["-include", str(root / "hls/sim/engine_ports.hpp")],
    }
    objects = compile_objects([path for path in wanted if path not in tuned], common, root=root)
    for path in (path for path in wanted if path in tuned):
        objects += compile_objects([path], [*common, *tuned[path]], root=root)
    return objects


def dot_product_flags() -> list[str]:
    """For the engine's multipliers: a short loop that is unrolled early is not vectorized."""
    if host_compiler().is_clang:
        return ["-fno-unroll-loops"]
    limits = {"completely-peel-times": 7, "completely-peeled-insns": 2000, "peel-branches": 200}
    # Tests the block type once for a word, not again in each lane.
    limits["jump-thread-duplication-stmts"] = 200
    limits["inline-insns-auto"] = limits["inline-insns-single"] = 1000
    narrow = ["-mprefer-vector-width=128"] if platform.machine() == "x86_64" else []
    return [*(f"--param=max-{name}={value}" for name, value in limits.items()), *narrow]


def fabric_program(
    board: BoardSpec | str | None = None,
    root: Path | None = None,
    without: Collection[str] = (),
    link_with: Sequence[str | Path] = (),
) -> Path:
    """The process that stands for a virtual board's fabric."""
    platform_folder = Path(root or source_root()) / "firmware" / "platform"
    shell = [platform_folder / "virtual" / "fabric.c", platform_folder / "native" / "ddr_file.c"]
    objects = compile_objects(shell, POSIX_C, root=root)
    objects += kernel_objects(board, root, without=without)
    return link("zynqlm-fabric", objects, [*link_with, "-lm"])


def _sources(root: Path | None, folders: Sequence[str]) -> list[Path]:
    root = Path(root or source_root()).absolute()
    return [path for folder in folders for path in sorted((root / folder).glob("*.cpp"))]

"""Compiles and links through the cache. A key covers the compiler, the flags and every source.

docs/developing.md compares this with ninja and ccache.
"""

import contextlib
import functools
import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from zynqlm.builds.toolchain import cache, programs
from zynqlm.builds.toolchain.compilers import Compiler, host_compiler
from zynqlm_tools.sources import source_root

_INCLUDE = re.compile(rb'[#`][ \t]*include[ \t]*["<]([^">\n]+)[">]')  # C's, and Verilog's
_OUR_MACRO = re.compile(r"-D(ZL_\w+)")
# Linux shares an inline function's statics among all libraries in a process. Two builds of the
# kernels would then have one state, though its size differs. These are such statics' names.
_PRIVATE_STATICS = "{ local: _ZZ*; _ZGVZ*; };\n"
_CPU_FACTS = ("model name", "flags", "Features", "CPU part")


class Group(NamedTuple):
    """Sources that share their flags and their root."""

    sources: Iterable[Path]
    flags: Sequence[str]
    root: Path | None = None


def with_includes(sources: Iterable[Path], folders: Sequence[Path]) -> dict[Path, bytes]:
    """The files, and all in `folders` or beside them that they might include, with their text."""
    texts: dict[Path, bytes] = {}
    waiting = list(sources)
    while waiting:
        path = Path(os.path.normpath(waiting.pop()))
        if path not in texts:
            texts[path] = path.read_bytes()
            for name in _INCLUDE.findall(texts[path]):
                places = (folder / os.fsdecode(name) for folder in (path.parent, *folders))
                waiting += filter(Path.is_file, places)
    return texts


def compile_objects(
    sources: Iterable[Path],
    flags: Sequence[str],
    compiler: Compiler | None = None,
    root: Path | None = None,
) -> list[Path]:
    """One object for each C, C++ or assembly file; `root` is searched for includes.

    Keys don't depend on where `root` is, so a copy of the sources recompiles only what differs.
    Give include folders as "-Ifolder" and macros as "-DNAME=value", each in one argument.
    """
    return compile_groups([Group(sources, flags, root)], compiler)


def compile_groups(groups: Iterable[Group], compiler: Compiler | None = None) -> list[Path]:
    """Like `compile_objects` for each group, all side by side."""
    compiler = compiler or host_compiler()
    wanted = [
        (Path(source).absolute(), group.flags, Path(group.root or source_root()).absolute())
        for group in groups
        for source in group.sources
    ]
    while True:
        jobs = [_Job(path, [f"-I{root}", *flags], compiler, root) for path, flags, root in wanted]
        missing = [job for job in jobs if not job.product.exists()]
        if missing and sys.stderr.isatty():
            print(f"Compiling {len(missing)} of {len(jobs)} files, once...", file=sys.stderr)
        with ThreadPoolExecutor(os.cpu_count()) as pool, contextlib.suppress(_Edited):
            return list(pool.map(lambda job: cache.produce(job.product, job.make), jobs))


class _Edited(Exception):
    """A source changed under the compiler."""


class _Job:
    def __init__(self, source: Path, flags: list[str], compiler: Compiler, root: Path) -> None:
        folders = [Path(flag[2:]).absolute() for flag in flags if flag.startswith("-I")]
        forced = [Path(flags[at + 1]) for at, flag in enumerate(flags) if flag == "-include"]
        texts = with_includes([source, *forced], folders)
        # A macro of ours that a file never names is left out, so that boards share most objects.
        everything = b"\n".join([*texts.values()])
        flags = [
            flag
            for flag in flags
            if not (ours := _OUR_MACRO.match(flag)) or ours[1].encode() in everything
        ]
        self.source, self.texts = source, texts
        self.command = [*(compiler.cxx if source.suffix == ".cpp" else compiler.c), *flags]
        self.command += [f"-ffile-prefix-map={root}/=", "-c", str(source)]

        words = [*self.command, *map(str, texts)]
        parts = [compiler.version, *(word.replace(str(root), "") for word in words)]
        cpu = _cpu() if any(flag.endswith("=native") for flag in flags) else ""
        self.product = cache.entry(cache.digest([*parts, cpu, *texts.values()]), f"{source.stem}.o")

    def make(self, output: Path) -> None:
        programs.run([*self.command, "-o", str(output)], f"{self.source} doesn't compile")
        if any(path.read_bytes() != text for path, text in self.texts.items()):
            raise _Edited  # the object may not be what its key says


def link(
    name: str,
    objects: Iterable[Path],
    flags: Sequence[str | Path] = (),
    compiler: Compiler | None = None,
) -> Path:
    """A program, or with "-shared" a library. Files among the flags count by their contents."""
    compiler = compiler or host_compiler()
    inputs = [*objects, *flags]
    if "-shared" in flags and platform.system() == "Linux":
        script = cache.tree({"statics.map": _PRIVATE_STATICS}) / "statics.map"
        inputs += ["-Xlinker", f"--version-script={script}"]
    parts: list[str | bytes] = [compiler.version, name]
    for item in inputs:
        parts.append(str(item))
        if Path(item).is_file():
            parts.append(Path(item).read_bytes())

    def make(output: Path) -> None:
        programs.run([*compiler.c, *map(str, inputs), "-o", str(output)], f"{name} doesn't link")
        cache.prune()

    return cache.produce(cache.entry(cache.digest(parts), name), make)


@functools.cache
def _cpu() -> str:
    """What -march=native depends on; machines may share a home folder."""
    try:
        first = Path("/proc/cpuinfo").read_text(encoding="utf-8").partition("\n\n")[0]
    except OSError:
        return f"{platform.node()} {platform.machine()}"
    return "\n".join(line for line in first.splitlines() if line.startswith(_CPU_FACTS))

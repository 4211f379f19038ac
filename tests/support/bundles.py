"""Bundles of the test models. Tests share them, so copy one before changing it."""

import functools
import hashlib
import os
from pathlib import Path

from filelock import FileLock

from support import models, needs
from zynqlm_tools.export.exporter import export


def tiny(family="llama", type="Q8_0", context=None, **shape):
    """A bundle of `models.tiny`. The model is trained on `context` positions, if that is given."""
    if context:
        shape["context"] = context
    return of(models.tiny(family, type, **shape), context=context)


def in_two_pieces():
    """`tiny()`, with the last layer of its weights in high DDR."""
    return of(models.tiny(), first_piece=900_000)


def real(name="smol", type="Q4_K_M", **options):
    return of(models.real(name, type), **options)


@functools.cache
def of(gguf, **options):
    """A bundle of any GGUF, with `export`'s options. It lasts as long as this run of the tests."""
    return exported_once(export, gguf, options)


def exported_once(exporter, gguf, options):
    """Whichever worker comes first exports it."""
    identity = [exporter.__module__, os.fspath(gguf), Path(gguf).stat().st_mtime_ns, options]
    folder = needs.scratch() / f"bundle-{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            exporter(gguf, folder, **options)
    return folder

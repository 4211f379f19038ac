"""Makes a task of a function that generates a case. The case's name is its seed."""

import enum
import functools
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from zynqlm.cases.case import Case
from zynqlm.csim.tasks import Task


def seeded(name: str, make: Callable[..., Case], **parameters: Any) -> Task:
    # A layout's enums are made at run time, and don't pickle.
    parameters = {
        key: int(v) if isinstance(v, enum.IntEnum) else v for key, v in parameters.items()
    }
    return Task.without_model(name, functools.partial(_made, name, make, parameters))


def _made(name: str, make: Callable[..., Case], parameters: dict[str, Any]) -> Case:
    return make(np.random.default_rng(zlib.crc32(name.encode())), **parameters)

"""Judges each start of a case, whatever machine ran it."""

from collections.abc import Iterator

from zynqlm.cases.case import Case, Start
from zynqlm.cases.memory import Memory
from zynqlm.cases.programs import ZL
from zynqlm.csim.tasks import Result, Task

# A kernel that loops without touching a port never gives a simulator a turn.
_FIXED_CPU_SECONDS, _CPU_SECONDS_A_MEGABYTE = 60, 100


class BenchError(Exception):
    """The hardware broke a rule of the bench, whatever it computed."""


def cpu_seconds(case: Case) -> float:
    """A case that takes longer will never end."""
    return _FIXED_CPU_SECONDS + _CPU_SECONDS_A_MEGABYTE * case.moved_bytes / 1e6


def during(start: Start) -> str:
    return f" (start: {start.label})" if start.label else ""


def judge(
    start: Start, registers: dict[int, int], before: Memory, after: Memory, result: Result
) -> bool:
    """Adds the start's comparisons and failures to the result, and says whether to go on.

    Wrong values don't end a case, since the later starts show at which positions they are wrong.
    """
    if wrong := list(_wrong_registers(result.task, start, registers)):
        result.failures += [failure + during(start) for failure in wrong]
        return False
    named = set(result.bad_tensors())
    for each in (each for check in start.checks for each in check(before, after)):
        result.comparisons.append(each)
        if each.failure and each.place not in named:
            named.add(each.place)
            result.failures.append(each.failure + during(start))
    for address, beats, *_ in start.carried:
        before.view(address, beats, "V16")[:] = after.view(address, beats, "V16")
    return True


def _wrong_registers(task: Task, start: Start, registers: dict[int, int]) -> Iterator[str]:
    statuses = {int(status): status.name for status in ZL.ZlStatus}
    for offset, wanted in start.results.items():
        if registers[offset] == wanted:
            continue
        name, values = f"register {offset:#04x}", [hex(registers[offset]), hex(wanted)]
        if start.results.get(ZL.ZL_REG_ID) == ZL.ZL_ACCELERATOR_ID:  # a user's have no names
            name = ZL.ZlRegister(offset).name
            if offset == ZL.ZL_REG_STATUS:
                values = [statuses.get(value, hex(value)) for value in (registers[offset], wanted)]
        yield f"kernel {task.kernel}: {name} is {values[0]}, expected {values[1]}"

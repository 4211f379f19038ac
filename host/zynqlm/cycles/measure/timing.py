"""Has a board time its passes and its memory."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from zynqlm.client import wire
from zynqlm.client.connection import Connection
from zynqlm.client.wire import M
from zynqlm.cycles.bench.report import DEFAULT_POSITION, DEFAULT_PROMPT_TOKENS, MAX_PASS
from zynqlm.cycles.bench.runs import Pass, prefill_passes
from zynqlm_tools.errors import RequestError, ZynqlmError
from zynqlm_tools.export.packing import BEAT, PORTS

# A board repeats each test for this long. A simulation's cycles are the same in every run.
_DECODING_MS, _IDLE_MS, _PASS_MS, _READS_MS = 3000, 1000, 300, 100

_KIB = 1024 // BEAT  # in beats
_BANK_PERIOD = 64 * _KIB  # after which addresses fall into the same DRAM banks again
_STAGGERS_KIB = (0, 4, 8, 16, 32)
_DRAM_PAGE = 8 * _KIB
_STREAM = 1024 * _KIB  # of each port: long enough for dozens of the DRAM's refreshes
_BURST = 16
# What ZL_REG_LATENCY counts beyond the memory's own latency: the register before the port.
_CYCLES_IN_THE_PORT = 1


class Run(NamedTuple):
    """The mean of a test's runs. Without counters, all but the first two are 0."""

    seconds: float
    watts: float | None
    cycles: float
    working: float
    starved: float
    beats: float
    latency: float


@dataclass(frozen=True)
class Workload:
    position: int
    prompt_tokens: int
    pass_tokens: int

    @classmethod
    def of(cls, connection: Connection, position: int | None, prompt_tokens: int | None) -> Self:
        """`bench`'s defaults, as far as the board's context has room for them."""
        context = connection.info.context
        position = (
            min(DEFAULT_POSITION, max(context - MAX_PASS, 0)) if position is None else position
        )
        prompt_tokens = prompt_tokens or min(DEFAULT_PROMPT_TOKENS, context)
        if (needed := max(position + 1, prompt_tokens)) > context:
            raise ZynqlmError(
                f"that needs a context of {needed:,}, and the board's is {context:,} (positions 0 "
                f"to {context - 1:,}): ask for less, or export with a larger --context"
            )
        return cls(position, prompt_tokens, min(_most_positions(connection), context - position))


@dataclass(frozen=True)
class MemoryTimes:
    latency_cycles: float
    bytes_per_cycle: float  # with the ports' regions as far apart as the weights have them
    by_stagger: dict[int, float]  # by the KiB between two regions, modulo 64
    with_shared_pages: float | None


@dataclass(frozen=True)
class Times:
    workload: Workload
    token: Run
    whole_pass: Run
    prefill: list[tuple[Run, int]]  # each with how often it counts
    idle_watts: float | None
    memory: MemoryTimes | None


def is_simulated(connection: Connection) -> bool:
    return bool(connection.facts.features & M.ZL_FEATURE_SIMULATED)


def _most_positions(connection: Connection) -> int:
    return int(connection.facts.fabric_pass) if connection.info.engine == "pl" else MAX_PASS


def _time(connection: Connection, kind: int, request: Any, milliseconds: int) -> Run:
    request.milliseconds = 0 if is_simulated(connection) else milliseconds
    timed, _ = wire.split(M.ZlTimed, connection.ask(kind, bytes(request), M.ZL_MSG_TIMED))
    sums = (timed.cycles, timed.working, timed.starved, timed.beats, timed.latency)
    seconds, watts = timed.nanoseconds / 1e9 / timed.runs, timed.microwatts / 1e6 or None
    return Run(seconds, watts, *(each / timed.runs for each in sums))


def _time_pass(connection: Connection, work: Pass, milliseconds: int = _PASS_MS) -> Run:
    request = M.ZlTimePass(connection.engine, work.positions, work.heads, position=work.position)
    return _time(connection, M.ZL_MSG_TIME_PASS, request, milliseconds)


def _staggered(beats: int) -> Iterator[tuple[int, Any]]:
    """The spacings that fit into so many beats."""
    spacing = (beats // PORTS // _BANK_PERIOD - 1) * _BANK_PERIOD
    for kib in _STAGGERS_KIB if spacing > 0 else ():
        yield kib, M.ZlTimeReads(spacing + kib * _KIB, min(spacing, _STREAM), fetches=1)


def _readable_beats(connection: Connection) -> int:
    """Of weights in two pieces, only the first can be read, and INFO doesn't give its size."""
    beats: int = connection.facts.weights_bytes // BEAT
    while beats > _DRAM_PAGE:
        first_and_last = M.ZlTimeReads(stride=1, words=1, step=beats - PORTS, fetches=2)
        with contextlib.suppress(RequestError):
            _time(connection, M.ZL_MSG_TIME_READS, first_and_last, 0)
            break
        beats //= 2
    return beats


def _time_memory(connection: Connection) -> MemoryTimes:
    def time(request: Any) -> Run:
        return _time(connection, M.ZL_MSG_TIME_READS, request, _READS_MS)

    def rate(request: Any) -> float:
        """What a long read takes beyond a short one, so that starting and ending don't count."""
        long = time(request)
        more_bytes: int = (request.words * request.fetches - _BURST) * PORTS * BEAT
        return more_bytes / (long.cycles - short.cycles)

    beats = _readable_beats(connection)
    short = time(M.ZlTimeReads(words=_BURST, fetches=1))
    share = _DRAM_PAGE // PORTS
    pages = min(beats // _DRAM_PAGE, _STREAM // share)
    return MemoryTimes(
        short.latency - _CYCLES_IN_THE_PORT,
        rate(M.ZlTimeReads(words=min(beats // (2 * PORTS), _STREAM), fetches=1)),
        {kib: rate(request) for kib, request in _staggered(beats)},
        rate(M.ZlTimeReads(share, share, _DRAM_PAGE, pages)) if pages else None,
    )


def require_an_engine(connection: Connection) -> None:
    """A board that can't run a pass knows best why, so it is asked for one."""
    if connection.info.engine is None:
        _time_pass(connection, Pass(0))


def take(connection: Connection, workload: Workload) -> Times:
    idle = _time_pass(connection, Pass(0, positions=0, heads=0), _IDLE_MS)
    token = _time_pass(connection, Pass(workload.position), _DECODING_MS)
    whole = Pass(workload.position, workload.pass_tokens, workload.pass_tokens)
    prefill = prefill_passes(workload.prompt_tokens, _most_positions(connection))
    return Times(
        workload,
        token,
        _time_pass(connection, whole),
        [(_time_pass(connection, work), count) for work, count in prefill.items()],
        idle.watts,
        _time_memory(connection) if token.cycles else None,
    )

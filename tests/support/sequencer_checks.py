"""Checks of the RTL on micro-operations that no translator writes: its registers, its guards, its
endings and its queues. Each takes a `Bench`. Tests and mutants both run them."""

import contextlib
import functools

import numpy as np

from zynqlm.cases import programs
from zynqlm.csim.generated import kernels
from zynqlm.virtual import microcode
from zynqlm.virtual.microcode import operation
from zynqlm.virtual.rtl import BEAT, WRITE_PORT, ZL, Rtl, Timing
from zynqlm_tools.rtl import sources

CHECKS = []
REGION_BEATS = 4200
WRITABLE = range(ZL.ZL_REGION_CACHE, ZL.ZL_REGIONS)
STORE_ALL = ZL.ZL_STORE_EVEN | ZL.ZL_STORE_ODD
SLVERR = 2
PATIENCE = 1_500_000


def check(function):
    CHECKS.append(function)
    return function


def load(quads, memory=ZL.ZL_VECTORS, region=ZL.ZL_REGION_INPUT, **fields):
    return operation(ZL.ZL_MICRO_LOAD, region=region, memory=memory, quads=quads, **fields)


def store(quads, region=ZL.ZL_REGION_TRACE, **fields):
    return operation(ZL.ZL_MICRO_STORE, region=region, quads=quads, **fields)


def walk(steps, stages, source=ZL.ZL_FROM_VECTORS, **fields):
    return operation(ZL.ZL_MICRO_WALK, source=source, steps=steps, stages=stages, **fields)


def mark(progress):
    return operation(ZL.ZL_MICRO_MARK, progress=progress)


def fetch(words, region=ZL.ZL_REGION_WEIGHTS, **fields):
    return operation(ZL.ZL_MICRO_FETCH, region=region, words=words, **fields)


def discard(words):
    job = operation(ZL.ZL_MICRO_JOB, job=ZL.ZlJob(kind=ZL.ZL_JOB_DISCARD, words=words))
    return [job, walk(0, ZL.ZL_ENDS_JOB, ZL.ZL_FROM_ROWS)]


def cache(key, exponents):
    rows = ZL.ZlMicroSend(form=ZL.ZL_FORM_KEYS_VALUES, rows=2, row_quads=8, to_value=8)
    return operation(ZL.ZL_MICRO_CACHE, rows=rows, key=key, exponents=exponents, stride=10)


def delta(heads=1, key_heads=1, size=32, **fields):
    """v starts the vectors; then come q, k, the decays and the betas."""
    keys, values = key_heads * size // 4, heads * size // 4
    return operation(
        ZL.ZL_MICRO_DELTA,
        last_head=heads - 1,
        last_key_head=key_heads - 1,
        last_tile=size // ZL.ZL_STATE_TILE - 1,
        queries=values,
        to_key=keys,
        decays=values + 2 * keys,
        betas=values + 2 * keys + 2,
        **{"beats": values * size} | fields,
    )


class Bench:
    """Regions that start off a burst's boundary, with a gap between them, in a memory of noise."""

    def __init__(self, libraries, board, seed=1):
        self.libraries, self.board, self.seed = libraries, board, seed
        self.random = np.random.default_rng(seed)

    @contextlib.contextmanager
    def opened(self, latency=9, stalls=True):
        self.regions = [ZL.ZlBounds(7 + 4301 * n, REGION_BEATS) for n in range(ZL.ZL_REGIONS)]
        self.memory = self.random.integers(256, size=4301 * ZL.ZL_REGIONS * BEAT, dtype=np.uint8)
        with Rtl(*self.libraries, Timing(latency, 128, self.seed * stalls), self.memory) as rtl:
            self.rtl, self.regions[ZL.ZL_REGION_CODE] = rtl, rtl.code_room
            yield rtl

    def view(self, region, dtype=np.float32):
        first = self.regions[region].address * BEAT
        return self.memory[first : first + REGION_BEATS * BEAT].view(dtype)

    def start(self, *operations):
        code = b"".join(map(bytes, operations))
        self.rtl.code[: len(code)] = np.frombuffer(code, np.uint8)
        self.rtl.start(len(code) // BEAT, self.regions)

    def run(self, *operations):
        """Returns the status and the progress. Only the writable regions may have changed."""
        before = self.memory.copy()
        self.start(*operations)
        ending = self.rtl.finish(PATIENCE)
        for region in WRITABLE:
            first = self.regions[region].address * BEAT
            before[first : first + REGION_BEATS * BEAT] = self.view(region, np.uint8)
        assert np.array_equal(before, self.memory)
        return ending

    def ends(self, status, *operations):
        """They end so at their own mark, and the accelerator is then as good as new."""
        assert self.run(mark(5), *operations).status == status
        source = self.view(ZL.ZL_REGION_INPUT, np.uint32)[:80]
        source[:] = self.random.integers(2**32, size=80)
        assert self.run(fetch(3), load(20), *discard(3), store(20), mark(9)) == (ZL.ZL_OK, 9)
        assert np.array_equal(self.view(ZL.ZL_REGION_TRACE, np.uint32)[:80], source)


@check
def registers_say_what_the_build_is(bench):
    wanted = {
        ZL.ZL_REG_CONTROL: ZL.ZL_CONTROL_IDLE,
        **dict.fromkeys([ZL.ZL_REG_PROGRAM, ZL.ZL_REG_STATUS, ZL.ZL_REG_PROGRESS, 0x7C, 0xFC], 0),
        ZL.ZL_REG_INTERRUPT_STATUS: 0,
        ZL.ZL_REG_ID: ZL.ZL_ACCELERATOR_ID,
        ZL.ZL_REG_VERSION: ZL.ZL_MICROCODE_VERSION,
        ZL.ZL_REG_SOURCES: sources.sources_hash(),
        ZL.ZL_REG_HEAD_LANES: bench.board.head_lanes,
    }
    with bench.opened() as rtl:
        assert {offset: rtl.read(offset) for offset in wanted} == wanted
        assert rtl.write(ZL.ZL_REG_PROGRAM, 0xABCDE) == 0
        assert rtl.write(ZL.ZL_REG_PROGRAM, 77, strobes=0b0111) == SLVERR
        assert rtl.write(ZL.ZL_REG_PROGRAM, 78, strobes=0) == 0
        assert rtl.write(ZL.ZL_REG_CONTROL, ~ZL.ZL_CONTROL_START & 0xFF) == 0
        assert (rtl.read(ZL.ZL_REG_PROGRAM), rtl.wait(600)) == (0xABCDE, False)
        assert rtl.read(ZL.ZL_REG_CONTROL) == ZL.ZL_CONTROL_IDLE


@check
def the_interrupt_needs_both_enables_and_done_clears_when_read(bench):
    done = ZL.ZL_CONTROL_IDLE | ZL.ZL_CONTROL_DONE | ZL.ZL_CONTROL_READY
    with bench.opened() as rtl:
        for enables in ((0, 1), (1, 0), (1, 1)):
            offsets = (ZL.ZL_REG_GLOBAL_INTERRUPT, ZL.ZL_REG_INTERRUPT_ENABLE)
            assert [*map(rtl.write, offsets, enables)] == [0, 0]
            assert tuple(map(rtl.read, offsets)) == enables
            bench.start(mark(3))
            assert rtl.wait(6000) == all(enables)
            rtl.write(ZL.ZL_REG_INTERRUPT_STATUS, 0)
            assert rtl.read(ZL.ZL_REG_INTERRUPT_STATUS) == enables[1]
            assert [rtl.read(ZL.ZL_REG_CONTROL) for _ in "ab"] == [done, ZL.ZL_CONTROL_IDLE]
            rtl.write(ZL.ZL_REG_INTERRUPT_STATUS, enables[1])
            assert (rtl.read(ZL.ZL_REG_INTERRUPT_STATUS), rtl.wait(9)) == (0, False)
        bench.start(mark(3))
        assert rtl.wait(6000)
        bench.start(load(3000))  # which forgets the `done` that nobody has read
        assert rtl.read(ZL.ZL_REG_CONTROL) == ZL.ZL_CONTROL_START


@check
def a_running_program_keeps_its_length_and_its_regions(bench):
    bounds = ZL.ZL_REG_REGIONS + 8 * ZL.ZL_REGION_TRACE
    with bench.opened(stalls=False) as rtl:
        bench.start(mark(4), walk(600, 0), store(1))
        for offset, value in ((ZL.ZL_REG_PROGRAM, 1), (bounds + 4, 0), (ZL.ZL_REG_CONTROL, 1)):
            rtl.write(offset, value)
        rtl.wait(600)
        assert (rtl.read(ZL.ZL_REG_CONTROL), rtl.read(ZL.ZL_REG_PROGRESS)) == (1, 4)
        assert (rtl.finish(PATIENCE), rtl.read(ZL.ZL_REG_PROGRAM)) == ((ZL.ZL_OK, 4), 6)
        assert not rtl.wait(4000)
        for other in (bounds + 4 - 64, bounds + 4 + 64):  # which are no region's registers
            rtl.write(other, 0)
        rtl.write(ZL.ZL_REG_CONTROL, ZL.ZL_CONTROL_START)
        assert rtl.finish(PATIENCE) == (ZL.ZL_OK, 4)
        assert bench.run() == (ZL.ZL_OK, 0)


@check
def the_counters_agree_with_the_memory_s_own_count(bench):
    for latency in (20, 300):
        with bench.opened(latency, stalls=False) as rtl:
            for _ in range(2):
                bench.run(fetch(700), *discard(700), load(50), store(33))
                working, starved, _, beats, _ = rtl.samples().sum(axis=0)
                assert rtl.read(ZL.ZL_REG_CYCLES) == rtl.samples()[:, :3].sum() - 1
                assert rtl.read(ZL.ZL_REG_WORKING) == working == 700
                assert rtl.read(ZL.ZL_REG_BEATS) == beats == 4 * 700 + 50 + 33 + 9
                assert 0 <= rtl.read(ZL.ZL_REG_STARVED) - starved <= 8
                assert rtl.read(ZL.ZL_REG_LATENCY) == latency + 1


@check
def every_access_ends_at_its_region_s_end(bench):
    accesses = [
        lambda more: [load(40, offset=REGION_BEATS - 40 + more)],
        lambda more: [store(40, offset=REGION_BEATS - 40 + more)],
        lambda more: [fetch(9, stride=1000, offset=REGION_BEATS - 3009 + more), *discard(9)],
        lambda more: [cache(REGION_BEATS - 32 + more, 0)],
        lambda more: [cache(0, REGION_BEATS - 1 + more)],
        lambda more: [delta(before=REGION_BEATS - 256 + more)],
        lambda more: [delta(after=REGION_BEATS - 256 + more)],
    ]
    with bench.opened() as rtl:
        bench.view(ZL.ZL_REGION_INPUT)[:] = 1
        for access in accesses:
            bench.ends(ZL.ZL_OK, load(16, offset=100), *access(0))
            bench.ends(ZL.ZL_BAD_ADDRESS, load(16, offset=100), *access(1))
        far = 2**32 - 1
        for wrapping in (load(2, offset=far), store(2, offset=far), fetch(2, stride=0x5555_5556)):
            bench.ends(ZL.ZL_BAD_ADDRESS, wrapping, load(99))
        bench.ends(ZL.ZL_BAD_ADDRESS, fetch(far, offset=2), load(99))
        for region in range(ZL.ZL_REGIONS):
            bench.ends(ZL.ZL_OK, load(1, region=region))
            bench.ends(ZL.ZL_OK if region in WRITABLE else ZL.ZL_BAD_ADDRESS, store(1, region))
        rtl.write(ZL.ZL_REG_REGIONS + 8 * ZL.ZL_REGIONS + 4, far)  # no bounds open one more
        bench.ends(ZL.ZL_BAD_ADDRESS, load(1, region=ZL.ZL_REGIONS))
        bench.ends(ZL.ZL_OK, load(0), store(0), fetch(0), walk(0, STORE_ALL))
        bench.regions[ZL.ZL_REGION_CODE] = ZL.ZlBounds(bench.rtl.code_room.address, 20)
        assert bench.run(*[mark(1)] * 20).status == ZL.ZL_OK
        assert bench.run(*[mark(1)] * 21).status == ZL.ZL_BAD_ADDRESS


@check
def a_transfer_of_any_length_and_place_moves_just_its_beats(bench):
    with bench.opened():
        source, target = (bench.view(r, "V16") for r in (ZL.ZL_REGION_INPUT, ZL.ZL_REGION_TRACE))
        wanted, operations = target.copy(), []
        for index, quads in enumerate([1, 2, 15, 16, 17, 31, 33, 250, 2700]):
            first, to = map(int, bench.random.integers(REGION_BEATS - quads, size=2))
            place = {"position": index % 4, "at": 3 * index}
            operations += [load(quads, offset=first, **place), store(quads, offset=to, **place)]
            wanted[to : to + quads] = source[first : first + quads]
        assert bench.run(*operations).status == ZL.ZL_OK
        assert target.tobytes() == wanted.tobytes()


@check
def slow_writes_hold_up_stores_and_lose_nothing(bench):
    with bench.opened(latency=400, stalls=False):
        source, target = (bench.view(r, "V16") for r in (ZL.ZL_REGION_INPUT, ZL.ZL_REGION_TRACE))
        stores = [store(1, at=n, offset=2 * n) for n in range(600)]
        assert bench.run(load(1500), *stores, store(1500, offset=2000)).status == ZL.ZL_OK
        assert target[:1200:2].tobytes() == source[:600].tobytes()
        assert target[2000:3500].tobytes() == source[:1500].tobytes()


@check
def full_queues_hold_up_fetches_and_jobs_and_lose_none(bench):
    job, status = discard(40)
    with bench.opened(latency=60, stalls=False) as rtl:
        work = [*[fetch(40)] * 150, *[job] * 25, *[status] * 25, *[job, status] * 125]
        assert bench.run(*work).status == ZL.ZL_OK
        assert rtl.read(ZL.ZL_REG_WORKING) == 150 * 40
        bench.ends(ZL.ZL_STALLED, *[fetch(2000)] * 600)


@check
def a_bad_program_ends_with_its_status_and_leaves_all_clean(bench):
    busy = [fetch(1000), fetch(1000), store(900)]  # still in flight at the end
    with bench.opened():
        for kind in (0, ZL.ZL_MICRO_KINDS, 0x81, 0xFF):
            bench.ends(ZL.ZL_BAD_OPCODE, *busy, bytes([kind]) + bytes(BEAT - 1))
        bench.ends(ZL.ZL_OK, *busy, fetch(1000))
        bench.ends(ZL.ZL_STALLED, *busy, walk(1, 0, ZL.ZL_FROM_ROWS))
        bench.ends(ZL.ZL_STALLED, *busy, delta(beats=255))
        assert bench.run(mark(6), bytes(walk(1, 0))[:BEAT]) == (ZL.ZL_STALLED, 6)
        assert bench.run(mark(2), bytes(BEAT), mark(3), store(1, offset=2**31)) == (2, 2)


@check
def long_work_is_not_taken_for_a_stall(bench):
    with bench.opened(stalls=False):
        assert bench.run(walk(17_000, 0)).status == ZL.ZL_OK
    with bench.opened(latency=70_000, stalls=False):
        assert bench.run(mark(1)).status == ZL.ZL_OK


@check
def a_bus_error_on_any_channel_ends_the_program(bench):
    reaching = [
        (ZL.ZL_REGION_CODE, 30, [mark(1)] * 40),
        (ZL.ZL_REGION_INPUT, 70, [load(90)]),
        (ZL.ZL_REGION_TRACE, 70, [store(90)]),
        (ZL.ZL_REGION_STATES, 170, [delta(after=300)]),
        *(
            (ZL.ZL_REGION_WEIGHTS, 100 * p + 50, [fetch(60, stride=100), *discard(60)])
            for p in range(4)
        ),
    ]
    with bench.opened() as rtl:
        for region, offset, operations in reaching:
            rtl.fail_at(bench.regions[region].address + offset)
            bench.ends(ZL.ZL_BUS_ERROR, *operations)


def _flushed(values):
    return np.where(
        np.abs(values) < np.float32(2.0**-126), np.copysign(np.float32(0), values), values
    )


@check
def a_walk_that_names_no_stage_changes_no_bit_and_one_that_checks_finds_infinity(bench):
    with bench.opened():
        source = bench.view(ZL.ZL_REGION_INPUT)[:2000]
        source[np.isnan(source)] = np.inf
        source[:4] = [0.0, -0.0, -np.inf, 3e38]
        assert bench.run(load(500), walk(500, STORE_ALL, to=600), store(500, at=600)).status == 0
        assert bench.view(ZL.ZL_REGION_TRACE)[:2000].tobytes() == _flushed(source).tobytes()
        bench.ends(ZL.ZL_NOT_FINITE, load(1), walk(1, ZL.ZL_CHECK_FINITE))


def _delta_rule(state, q, k, v, decay, beta):
    """One head, in float32, with each sum in the order of the keys. The state is [key, value]."""
    state = decay * state
    error = functools.reduce(np.add, -k[:, None] * state, v)
    state = state + (beta * k)[:, None] * error
    return state, functools.reduce(np.add, q[:, None] * state, np.float32(0))


@check
def the_delta_rule_has_numpy_s_bits_and_each_position_reads_what_the_last_wrote(bench):
    shapes = [(1, 1, 32, 9), (6, 2, 32, 400), (2, 1, 64, 9), (1, 1, 96, 60), (1, 1, 128, 9)]
    for heads, key_heads, size, latency in shapes:
        beats, keys, tiles = heads * size * size // 4, key_heads * size, size // ZL.ZL_STATE_TILE
        quads = (heads * size + 2 * keys) // 4 + 4
        moved = 3 + beats * (2 * beats < REGION_BEATS - 3)  # in place, if there is no room for two
        with bench.opened(latency, stalls=latency < 400):
            inputs = bench.view(ZL.ZL_REGION_INPUT)[: 3 * 4 * quads].reshape(3, -1)
            states = bench.view(ZL.ZL_REGION_STATES)
            inputs[:], states[:] = (bench.random.normal(0, 0.3, x.shape) for x in (inputs, states))
            by_tile = states[4 * 3 :][: 4 * beats].reshape(heads, tiles, size, -1)
            state, wanted = by_tile.swapaxes(1, 2).reshape(heads, size, size).copy(), []
            operations = []
            for p, (before, after) in enumerate([(3, 3), (3, moved), (moved, moved)]):
                v, q, k, decay, beta = np.split(inputs[p], np.cumsum([heads * size, keys, keys, 8]))
                v, q, k = (x.reshape(-1, size) for x in (v, q, k))
                for n in range(heads):
                    own = (q[n % key_heads], k[n % key_heads], v[n], decay[n], beta[n])
                    state[n], recalled = _delta_rule(state[n], *own)
                    wanted.append(recalled)
                operations.append(
                    delta(heads, key_heads, size, position=p + 1, before=before, after=after)
                )
            loads = [load(quads, offset=p * quads, position=p + 1) for p in range(3)]
            y = heads * size // 4
            stores = [store(y, offset=p * y, position=p + 1) for p in range(3)]
            assert bench.run(*loads, *operations, *stores).status == ZL.ZL_OK
            assert bench.view(ZL.ZL_REGION_TRACE)[: 12 * y].tobytes() == np.array(wanted).tobytes()
            by_tile = state.reshape(heads, size, tiles, -1).swapaxes(1, 2)
            assert states[4 * moved :][: 4 * beats].tobytes() == by_tile.tobytes()


@check
def a_load_of_a_state_waits_for_the_stores_before_it(bench):
    states = ZL.ZL_REGION_STATES
    with bench.opened(latency=1):
        source, target = (bench.view(r, "V16") for r in (ZL.ZL_REGION_INPUT, ZL.ZL_REGION_TRACE))
        back = [load(1, region=states, offset=3000, at=2000), store(1, at=2000)]
        stores = [store(1, states, offset=2 * n) for n in range(300)]
        assert bench.run(load(9), *stores, store(1, states, offset=3000, at=8), *back).status == 0
        assert target[0] == source[8]


@check
def rising_logits_fill_the_ranker_s_queue_and_are_all_ranked(bench):
    count, rank = 700, operation(ZL.ZL_MICRO_RANK, top_k=ZL.ZL_MAX_TOP_K, token_count=10**5)
    # They turn by no angle, because the full queue also tears RoPE's pairs apart.
    stages, angles = ZL.ZL_RANK | ZL.ZL_NEW_SUMS | ZL.ZL_ROTATE, load(1, ZL.ZL_ANGLES, offset=999)
    ranking = walk(count // 4, stages, end_counted=count, first_token=40, head_quads=1)
    report = store(0, ZL.ZL_REGION_OUTCOMES, memory=ZL.ZL_RANKING)
    with bench.opened(stalls=False):
        logits = bench.view(ZL.ZL_REGION_INPUT)[:count]
        logits[:] = np.linspace(-3, 3, count)
        bench.view(ZL.ZL_REGION_INPUT)[4 * 999 :][:4] = [1, 0, 1, 0]
        assert bench.run(load(count // 4), angles, *[rank, ranking] * 2, report).status == ZL.ZL_OK
        outcome = bench.view(ZL.ZL_REGION_OUTCOMES, np.uint8)
        best, header = (
            ZL.ZlOutcome.from_buffer(outcome).best,
            ZL.ZlRankingHeader.from_buffer(outcome),
        )
        wanted = [(40 + n, logits[n]) for n in range(count - 1, count - 65, -1)]
        assert [(each.token, each.logit) for each in best] == wanted
        total = header.total * 2.0 ** (header.exponent - ZL.ZL_SUM_GUARD_BITS)
        assert abs(total / np.exp2(logits.astype(np.float64)).sum() - 1) < 2**-21


@functools.cache
def _token():
    case = kernels.tokens(np.random.default_rng(3), count=1, layers=1)
    return case.memory, case.starts[0].arguments[ZL.ZL_REG_PROGRAM]


@check
def damaged_microcode_ends_writes_only_its_regions_and_leaves_no_trace(bench, rounds=12):
    original, address = _token()
    program, _ = programs.read_program(original, address)
    memory = original.data.copy()
    with Rtl(*bench.libraries, Timing(9, 128, bench.seed), memory) as rtl:
        assert rtl.run(address).status == ZL.ZL_OK
        good, code, regions = memory.copy(), rtl.code.copy(), list(rtl.regions)
        beats = rtl.code_beats
        for _ in range(rounds):
            for place in bench.random.integers(beats * BEAT, size=8):
                rtl.code[place] ^= 1 << bench.random.integers(8)
            rtl.start(beats, regions)
            rtl.finish(50 * PATIENCE)
            for port, first, count in rtl.bursts():
                reach = regions[WRITABLE.start :] if port == WRITE_PORT else regions
                assert any(r.address <= first <= r.address + r.beats - count for r in reach)
            memory[:], rtl.code[:] = original.data, code
            assert rtl.run(address) == (ZL.ZL_OK, program.descriptor_count - 1)
            assert np.array_equal(memory, good)


@check
def a_token_gives_the_same_bits_in_any_position_of_the_pass(bench):
    """So a pass could hold several conversations, each with its own positions and its own cache."""
    original, address = _token()
    memory = original.data.copy()
    with Rtl(*bench.libraries, Timing(9, 128, bench.seed), memory) as rtl:
        rtl.run(address)
        code, regions, results = rtl.code[: rtl.code_beats * BEAT].tobytes(), list(rtl.regions), []
        for position in range(ZL.ZL_MAX_PASS):
            moved = list(microcode.operations(code))
            for each in (o.rows if isinstance(o, ZL.ZlMicroCache) else o for o in moved):
                for field in {"position", "first_position", "last_position"} & set(dir(each)):
                    setattr(each, field, position)
            memory[:] = original.data
            rtl.code[: len(code)] = np.frombuffer(b"".join(map(bytes, moved)), np.uint8)
            rtl.start(len(code) // BEAT, regions)
            assert rtl.finish(PATIENCE).status == ZL.ZL_OK
            results.append(memory.tobytes())
        assert original.data.tobytes() != results[0] == results[1] == results[2] == results[3]

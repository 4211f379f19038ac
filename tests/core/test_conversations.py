"""Several conversations stay cached, and their replies are those of a cold start."""

import pytest

from support import bundles
from zynqlm import Board
from zynqlm.virtual import VirtualBoard
from zynqlm_tools.plan import Plan, Region

OPTIONS = {"temperature": 1, "seed": 3, "max_tokens": 6, "logprobs": 2, "ignore_eos": True}
SYSTEM = [*range(100, 137)]


def take_turns(board, clients, turns=3):
    """[turn][client]: the prompt, and its reply."""
    histories = [[*SYSTEM, *[10 + client] * 12] for client in range(clients)]
    log = []
    for _ in range(turns):
        log.append([(ids, board.generate(ids, **OPTIONS)) for ids in histories])
        histories = [[*ids, *reply.ids, 5, 6] for ids, reply in log[-1]]
    return log


def check_against_cold_starts(board, log):
    for ids, reply in log[-1]:
        cold = board.generate(ids, cache_prompt=False, **OPTIONS)
        assert (cold.usage.cached_tokens, cold.logprobs) == (0, reply.logprobs)


@pytest.mark.parametrize("engine", ["pl", "cpu"])
def test_clients_that_alternate_run_only_their_new_tokens(engine):
    with Board.simulate(bundles.tiny(), engine=engine) as board:
        first, *later = log = take_turns(board, clients=5)
        check_against_cold_starts(board, log)
    assert [reply.usage.cached_tokens for _, reply in first] == [0] + [len(SYSTEM)] * 4
    assert {len(ids) - reply.usage.cached_tokens for turn in later for ids, reply in turn} == {3}


def test_with_few_caches_the_one_unused_for_longest_goes():
    few = {"ZL_MOST_CACHES": "2"}
    a, b, c = ([first] * 30 for first in (10, 20, 30))
    with VirtualBoard(bundles.tiny(), macros=few) as virtual, Board(virtual.port) as board:
        prompts = [a, b, [*a[:-2], 1, 2], b, a, c, a, b]
        cached = [board.generate(ids, **OPTIONS).usage.cached_tokens for ids in prompts]
        assert (board.info.conversations, cached) == (2, [0, 0, 28, 29, 28, 0, 29, 0])
        check_against_cold_starts(board, take_turns(board, clients=3))


def test_more_caches_keep_clear_of_the_plans_regions(tmp_path):
    """The weights lie where the second cache would."""
    for path in bundles.tiny().iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    plan = Plan.from_image((tmp_path / "plan.bin").read_bytes())
    weights = plan.regions["weights"] = Region(
        "weights", 0x1001_0000, plan.regions["weights"].bytes
    )
    (tmp_path / "plan.bin").write_bytes(plan.image())
    with VirtualBoard(tmp_path) as virtual, Board(virtual.port) as board:
        take_turns(board, clients=4, turns=1)
        held = virtual.read_ddr(weights.address, weights.bytes)
    assert held == (tmp_path / "weights.bin").read_bytes()

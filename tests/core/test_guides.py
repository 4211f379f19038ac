"""A guided reply: the board runs ahead, and is taken back at each forbidden token."""

import math
import random
import re

import pytest

from support import bundles, needs, scripted
from support.guides import Steps
from support.scripted import token
from zynqlm import Board, RequestError
from zynqlm.client import revision
from zynqlm.virtual import VirtualBoard

GREEDY = {"temperature": 0, "repetition_penalty": 1}
EAGER = {"ZL_PASS_COSTS": "{1,1.001,1.002,1.003}"}


@pytest.fixture(scope="module")
def board():
    with (
        VirtualBoard(bundles.tiny(tied=False), macros=EAGER) as virtual,
        Board(virtual.port, engine="cpu") as opened,
    ):
        yield opened


def random_steps(choose, board):
    real = [each.id for each in board.vocabulary() if each.piece and not each.stop]
    return [set(choose.sample(real, choose.choice([1, 1, 1, 3, 200, 600]))) for _ in range(16)]


@pytest.mark.parametrize("seed", range(4))
def test_a_greedy_reply_is_the_best_allowed_token_at_each_step(board, seed):
    steps = random_steps(random.Random(seed), board)
    options = {"frequency_penalty": 0.5, "max_tokens": len(steps), "logprobs": 1, **GREEDY}
    guide = Steps(steps, forces=seed % 2)
    reply = board.generate([7, 8], guide=guide, draft=seed, **options)
    assert reply.revisions > 3
    assert reply.usage.completion_tokens == len(reply.ids) == len(steps)
    assert reply.logprobs == board.score([7, 8, *reply.ids], start=2, logprobs=1)
    pieces = [each.piece for each in board.tokens(reply.ids) if not each.special]
    assert reply.content == b"".join(pieces).decode(errors="replace")
    for at, step in enumerate(steps):
        before = reply.ids[:at]
        biases = {id_: -0.5 * before.count(id_) if id_ in step else -math.inf for id_ in range(640)}
        alone = board.generate([7, 8, *before], logit_bias=biases, max_tokens=1, **GREEDY)
        assert alone.ids == (reply.ids[at],)


def test_a_seed_repeats_a_guided_reply_with_or_without_drafts(board):
    steps = random_steps(random.Random(9), board)
    options = {"temperature": 1, "max_tokens": len(steps)}
    replies = [
        board.generate("The", guide=Steps(steps), seed=seed, draft=draft, **options).ids
        for seed, draft in [(1, 0), (1, 3), (2, 3)]
    ]
    assert replies[0] == replies[1] != replies[2]


def test_draws_follow_the_distribution_among_the_allowed_even_beyond_the_best_64():
    a, b = token("a"), token("b")
    table = {None: dict.fromkeys(range(200, 270), 30) | {a: 21, b: 20}}
    with Board.simulate(bundles.of(scripted.gguf(table)), engine="cpu") as board:
        options = {"temperature": 1, "top_k": 40, "top_p": 1, "max_tokens": 250, "seed": 0}
        reply = board.generate("x", guide=Steps([{a, b}] * 250), **options)
    share = 1 / (1 + math.exp(-1))
    assert abs(reply.ids.count(a) - 250 * share) < 4 * math.sqrt(250 * share * (1 - share))


def test_a_thought_is_free_but_cannot_end_the_reply_and_held_text_survives_a_revision():
    keys = {"tokenizer.chat_template": "{{ messages[0].content }}"}
    begin, end, stop = map(token, ["<think>", "</think>", "<|im_end|>"])
    h, o, k = map(token, "hok")
    table = {None: {begin: 30}, begin: {h: 30}, h: {stop: 30, end: 20}, end: {o: 30}, o: {stop: 30}}
    with Board.simulate(bundles.of(scripted.gguf(table, keys))) as board:
        guide = Steps([{o}, {k}, {stop}])
        reply = board.chat([{"role": "user", "content": "x"}], guide=guide, stop="ox", **GREEDY)
    assert (reply.reasoning_content, reply.content, reply.finish_reason) == ("h", "ok", "stop")
    assert (reply.usage.reasoning_tokens, reply.revisions) == (3, 2)


def test_a_cancel_is_not_lost_in_a_revision(board):
    class Cancelling(Steps):
        def allowed(self):
            board.cancel()
            return super().allowed()

    guide = Cancelling([{50}] + [set(range(640))] * 600)
    reply = board.generate("The", guide=guide, ignore_eos=True, **GREEDY)
    assert (reply.finish_reason, reply.ids[:1]) in {("cancelled", ()), ("cancelled", (50,))}


def test_a_dead_end_is_an_error_and_the_board_goes_on(board):
    with pytest.raises(RequestError, match="allows no token"):
        board.generate("The", guide=Steps([set()]))
    with pytest.raises(RequestError, match="No token is left"):
        board.generate("The", guide=Steps([{50}]), logit_bias={50: -math.inf})
    assert len(board.generate("The", max_tokens=1).ids) == 1


def test_the_documented_guide_gives_digits(board, capsys):
    page = (needs.ROOT / "docs" / "python-api.md").read_text()
    exec(re.search(r"class Digits.*?(?=```)", page, re.DOTALL)[0], {"board": board})
    assert re.fullmatch(r"[0-9]{4,}\n", capsys.readouterr().out)


def test_the_runs_are_those_of_the_protocols_examples():
    assert revision.runs(0b1100000, 300) == bytes.fromhex("00 05 02")
    assert revision.runs(~0b100000, 300) == bytes.fromhex("05 01")
    assert revision.runs(1 << 299, 300) == bytes.fromhex("00 ab02")

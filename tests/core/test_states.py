"""A state can't be rewound. Yet every reply is a cold start's, and little runs again."""

import collections
import itertools
import random

import numpy as np
import pytest

from support import chat_models, needs
from support.chat_models import CRAMPED
from support.guides import Steps
from support.prose import PROSE
from support.variants import connected
from zynqlm import Board
from zynqlm.checks.tracer import Tracer
from zynqlm.client.wire import ENGINES
from zynqlm.virtual import VirtualBoard

OPTIONS = {"temperature": 1, "seed": 3, "max_tokens": 6, "logprobs": 2, "ignore_eos": True}
GREEDY = {"temperature": 0, "repetition_penalty": 1}
WORDS = range(40, 600)  # no special token is among them
MILESTONE = 256


def words(seed, count):
    return random.Random(seed).choices(WORDS, k=count)


def next_prompt(choose, texts):
    """From an earlier prompt and its reply, as clients make them."""
    prompt, reply = choose.choice(texts[-4:])
    more = words(choose.random(), choose.randint(1, 14))
    whole = [*prompt, *reply]
    ids = choose.choice(
        [
            [*whole, *more],
            [*whole, *more],
            [*prompt[: -choose.randint(1, 8)], *more],  # a template rewrites the last turn
            prompt,
            whole[: choose.randint(1, len(whole))],
            [*whole[: choose.randint(0, len(whole))], *more],
        ]
    )
    return ids[:70]


def ask(board, choose, ids):
    """A whole reply, a guided one, or a cancelled one."""
    options = OPTIONS | GREEDY | {"draft": choose.randint(0, 3), "max_tokens": 12}
    if choose.random() < 0.5:  # a reply of few words, so that guesses hold too
        options["logit_bias"] = dict.fromkeys(choose.sample(WORDS, 2), 30)
    kind = choose.choice(["whole", "whole", "guided", "cancelled"])
    if kind == "guided":
        steps = [set(choose.sample(WORDS, choose.choice([1, 3, 550, 550]))) for _ in range(12)]
        options["guide"] = Steps(steps, forces=choose.random() < 0.5)
    if kind != "cancelled":
        return board.generate(ids, **options)
    with board.stream(ids, **options | {"max_tokens": None}) as stream:
        for _ in range(choose.randint(0, 2)):
            next(stream)
    return stream.reply


@pytest.mark.parametrize(
    ("family", "engine", "pool"),
    [
        *itertools.product(["lfm2", "qwen35-grouped"], ["pl", "cpu"], ["cramped"]),
        ("lfm2", "pl", "roomy"),  # where a state that should be gone isn't soon overwritten
    ],
)
def test_generated_conversations_give_the_replies_of_cold_starts(family, engine, pool):
    macros = CRAMPED if pool == "cramped" else {"ZL_PASS_COSTS": CRAMPED["ZL_PASS_COSTS"]}
    bundle = chat_models.hybrid(family)
    choose = random.Random(family + engine)
    texts = [(words(0, 20), ())]
    seen = collections.Counter()
    with (
        VirtualBoard(bundle, macros=macros) as virtual,
        Board(virtual.port, engine=engine) as board,
        Board.simulate(bundle, engine=engine) as fresh,
    ):
        for _ in range(50):
            ids = next_prompt(choose, texts)
            if len(ids) > 1 and choose.random() < 0.15:
                start = choose.randrange(1, len(ids))
                assert board.score(ids, start=start) == fresh.score(ids)[start - 1 :]
                continue
            reply = ask(board, choose, ids)
            kept = reply.ids[:12]
            if kept:  # a score from the first token on reuses nothing, and takes nothing back
                cold = fresh.score([*ids, *kept], logprobs=2)[len(ids) - 1 :]
                assert reply.logprobs[:12] == cold
            seen["reused"] += reply.usage.cached_tokens > 0
            # That prompt left a checkpoint before its last token.
            was_asked = len(ids) > 1 and any(ids == prompt for prompt, _ in texts[1:])
            seen["evicted"] += was_asked and reply.usage.cached_tokens < len(ids) - 1
            seen["cancelled"] += reply.finish_reason == "cancelled"
            seen["taken back"] += reply.revisions
            seen["right guesses"] += reply.timings.draft_n_accepted
            seen["wrong guesses"] += reply.timings.draft_n - reply.timings.draft_n_accepted
            texts.append((ids, kept))
    assert seen.pop("evicted") > 0 or pool == "roomy"
    assert min(seen.values()) > 0, seen


@pytest.fixture(scope="module")
def virtual():
    with VirtualBoard(chat_models.hybrid("qwen35")) as started:
        yield started


@pytest.fixture
def board(virtual):
    virtual.reset()
    with Board(virtual.port, engine="cpu") as opened:
        yield opened


def cached(board, ids, **options):
    return board.generate(ids, **OPTIONS | options).usage.cached_tokens


def test_clients_that_alternate_run_only_their_new_tokens(board):
    system = words(0, 37)
    histories = [[*system, *words(client + 1, 12)] for client in range(5)]
    counts = []
    for _ in range(3):
        replies = [board.generate(ids, **OPTIONS) for ids in histories]
        counts.append([each.usage.prompt_tokens - each.usage.cached_tokens for each in replies])
        histories = [[*ids, *r.ids, 50, 60] for ids, r in zip(histories, replies, strict=True)]
    # Only the second client shows where prompts part.
    assert counts == [[49, 49, 12, 12, 12], [3] * 5, [3] * 5]


def test_the_same_prompt_again_runs_one_token_and_a_rewritten_end_eight(board):
    ids = words(1, 30)
    counts = [cached(board, each) for each in (ids, ids, ids, [*ids[:-3], 41, 42, 43, 44])]
    assert counts == [0, 29, 29, 22]
    assert cached(board, ids, cache_prompt=False) == 0


def test_an_edit_in_a_long_prompt_goes_on_from_the_milestone_before_it(board):
    ids = words(2, 600)
    edits = [[*ids[:place], *words(place, 20)] for place in (550, 300, 200)]
    assert [cached(board, each) for each in (ids, *edits)] == [0, 2 * MILESTONE, MILESTONE, 0]


def test_a_cancelled_prefill_goes_on_where_it_stopped(board):
    ids = words(3, 600)
    with board.stream(ids, record_passes=True, **OPTIONS) as stream:
        board.cancel()
    ran = sum(each.positions for each in stream.reply.passes)
    again = board.generate(ids, **OPTIONS)
    assert again.usage.cached_tokens == min(ran, len(ids) - 1)
    assert again.logprobs == board.generate(ids, cache_prompt=False, **OPTIONS).logprobs


def test_a_grammars_roll_back_never_runs_the_prompt_again():
    """However far the board has run ahead, even with hardly a state to spare."""
    ids = words(4, 100)
    steps = [{word} if at % 4 == 3 else set(range(640)) for at, word in enumerate(words(5, 24))]
    options = OPTIONS | {"max_tokens": len(steps), "record_passes": True}
    with (
        VirtualBoard(chat_models.hybrid("lfm2"), macros=CRAMPED) as cramped,
        Board(cramped.port, engine="cpu") as board,
    ):
        reply = board.generate(ids, guide=Steps(steps), **options)
    assert reply.revisions > 3
    assert sum(each.position < len(ids) - 8 for each in reply.passes) == (len(ids) - 8) // 4


def test_a_conversation_outlives_short_prompts_in_a_small_pool():
    with (
        VirtualBoard(chat_models.hybrid("lfm2"), macros=CRAMPED) as cramped,
        Board(cramped.port, engine="cpu") as board,
    ):
        assert board.info.conversations == 1
        ids = words(6, 300)
        for turn in range(4):
            reply = board.generate(ids, draft=3, **OPTIONS)
            assert reply.usage.cached_tokens >= (MILESTONE if turn else 0)
            board.generate(words(10 + turn, 12), draft=3, **OPTIONS)
            ids = [*ids, *reply.ids, *words(turn, 20)]


def real_template(name):
    return (needs.public_data("templates") / f"{name}.jinja").read_text(encoding="utf-8")


def chat(board, messages, think):
    """A reply that is text as a model writes it, which tokenizes the same again."""
    says = board.tokenize("It is so.<|im_end|>", special=True, add_bos=False)
    guide = None if think else Steps([{each.id} for each in says], forces=True)
    return board.chat(messages, guide=guide, max_tokens=20, think=think, **GREEDY)


@pytest.mark.parametrize(
    ("family", "template", "think"),
    [
        ("lfm2", "LFM2.5-Instruct", False),
        ("qwen35", "Qwen3.5-4B", False),
        ("qwen35", "Qwen3.5-4B", True),
    ],
)
def test_with_real_templates_a_turn_and_a_system_prompt_run_once(family, template, think):
    system = {"role": "system", "content": PROSE[:200]}
    messages = [system, {"role": "user", "content": PROSE[200:300]}]
    with Board.simulate(chat_models.hybrid(family, real_template(template)), engine="cpu") as board:
        first = last = chat(board, messages, think)
        assert first.usage.cached_tokens == 0
        assert bool(first.reasoning_content) == think
        for question in ("Why?", "And then?"):
            said = {"content": last.content, "reasoning_content": last.reasoning_content}
            messages += [{"role": "assistant"} | said, {"role": "user", "content": question}]
            before, last = last.usage, chat(board, messages, think)
            # Qwen3.5's template takes the thought's marks out of the earlier turns.
            beyond = before.completion_tokens - 1 if family == "lfm2" else -8
            assert last.usage.cached_tokens == before.prompt_tokens + beyond
        another = chat(board, [system, {"role": "user", "content": "Who?"}], think)
        shared = f"<|im_start|>system\n{system['content'].strip()}<|im_end|>"
        assert another.usage.cached_tokens >= len(
            board.tokenize(shared, special=True, add_bos=False)
        )


def test_a_state_is_not_reused_across_engines(virtual):
    virtual.reset()
    counts = []
    for engine in ("pl", "pl", "cpu", "cpu"):
        with Board(virtual.port, engine=engine) as board:
            counts.append(cached(board, words(7, 20)))
    assert counts == [0, 19, 0, 19]


def test_forward_goes_back_to_any_position(virtual):
    virtual.reset()
    ids = words(8, 40)
    with Board(virtual.port) as board:
        tracer = Tracer(board._connection)
        first = [tracer.forward(id_, at, []).logits for at, id_ in enumerate(ids)]
        for at in (39, 30, 13, 2, 0):
            assert np.array_equal(tracer.forward(ids[at], at, []).logits, first[at])


@pytest.mark.parametrize("family", ["lfm2", "qwen35"])
def test_states_pass_between_the_engines_through_the_cpus_caches(family):
    def observe(split):
        seen = []
        with connected(chat_models.hybrid(family), split_caches=split) as (_, connection):
            tracer = Tracer(connection)
            for position in (*range(24), *range(4)):
                connection.engine = ENGINES["cpu" if position % 3 == 2 else "pl"]
                seen.append(tracer.forward(50 + len(seen), position, []).logits)
        return seen

    assert np.array_equal(observe(True), observe(False))

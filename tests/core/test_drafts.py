"""Passes of several positions, and guesses in them, change nothing but the speed."""

import dataclasses
import functools
import random

import pytest

from support import bundles, chat_models, models, scripted
from support.pausing import deliver_cancel, paused_accelerator
from support.prose import PROSE
from support.scripted import token
from zynqlm import Board
from zynqlm.virtual import VirtualBoard

# Positions so cheap that nearly every pass has guesses, also wrong ones.
EAGER = {"ZL_PASS_COSTS": "{1,1.001,1.002,1.003}"}
GREEDY = {"temperature": 0, "repetition_penalty": 1}
CONTEXT = 150
QUESTION = [{"role": "user", "content": "x"}]


@functools.cache
def thinker():
    """It thinks and answers in a few letters, with ties and special tokens, and may stop."""
    a, b, c, d, line = *map(token, "abcd"), token(b"\n")
    begin, end, special, stop = map(token, ["<think>", "</think>", "<|im_start|>", "<|im_end|>"])
    table = {
        None: {begin: 30, a: 28},
        begin: {a: 30},
        a: {b: 30, c: 28, line: 28},
        b: {c: 30, a: 29, end: 28.5, special: 28},
        c: {a: 30, d: 29, begin: 27, stop: 26.5},
        d: dict.fromkeys([a, *range(200, 270)], 30),
        end: {a: 30, line: 29},
        line: {a: 30},
        special: {c: 30},
    }
    return bundles.of(
        scripted.gguf(table, {"tokenizer.chat_template": "{{ messages[0].content }}"})
    )


def random_options(choose, temperatures):
    choices = {
        "temperature": temperatures,
        "top_k": [None, 0, 1, 3, 70],
        "top_p": [None, 0.8],
        "min_p": [None, None, 0.3],
        "repetition_penalty": [1, 1, 1, 1.02],
        "presence_penalty": [None, None, None, 0.1],
        "frequency_penalty": [None, None, None, 0.02],
        "logit_bias": [None, None, None, {token("a"): 0.5}],
        "logprobs": [None, 0, 3],
        "max_tokens": [None, 1, 2, 23, 40, 41],
        "stop": [None, None, ["cabca", "b<|im_start|>"], "\na"],
        "ignore_eos": [None, True],
    }
    return {name: choose.choice(values) for name, values in choices.items()}


def what_a_user_sees(board, prompt, **options):
    with board.stream(prompt, **options) as stream:
        chunks = list(stream)
    usage = dataclasses.replace(stream.reply.usage, cached_tokens=0)
    seen = dataclasses.replace(stream.reply, timings=None, passes=None, usage=usage)
    return chunks, seen, stream.reply


@pytest.mark.parametrize("engine", ["pl", "cpu"])
@pytest.mark.parametrize("model", ["random", "thinker", "lfm2", "qwen35"])
def test_generated_cases_are_identical_with_and_without_drafts(engine, model):
    is_hybrid = model in models.HYBRIDS
    if is_hybrid:
        bundle = bundles.of(chat_models.hybrid_gguf(model), context=CONTEXT)
    else:
        bundle = thinker() if model == "thinker" else bundles.tiny(context=CONTEXT)
    choose = random.Random(model)
    # Such that many guesses hold and many fail: the random model is far less sure of itself.
    temperatures = [0, 0.3, 1, 2] if model == "thinker" else [0, 0, 0, 0.05, 1]
    drafted = accepted = 0
    endings = set()
    with (
        Board.simulate(bundle, engine=engine) as plain,
        VirtualBoard(bundle, macros=chat_models.CRAMPED if is_hybrid else EAGER) as virtual,
        Board(virtual.port, engine=engine) as drafting,
    ):
        ids = [*range(40, 50)]
        for seed in range(12 if is_hybrid else 30):
            options = random_options(choose, temperatures) | {"seed": seed}
            if is_hybrid and seed % 3:  # left alone, it hardly ever repeats itself
                options["logit_bias"] = {60: 30, 61: 30}
            prompt = QUESTION if model == "thinker" and seed % 4 else ids
            expected = what_a_user_sees(plain, prompt, draft=0, cache_prompt=False, **options)
            *seen, reply = what_a_user_sees(drafting, prompt, draft=choose.randint(1, 3), **options)
            assert tuple(seen) == expected[:2], options
            assert expected[2].timings.draft_n == 0
            drafted += reply.timings.draft_n
            accepted += reply.timings.draft_n_accepted
            endings.add(reply.finish_reason)
            # The next prompt goes on from this reply, so it reads what this one left in the cache.
            ids = [*ids, *reply.ids, 41][: choose.randint(1, CONTEXT - 20)]
    assert endings >= {"length", "stop"} or model != "thinker"
    assert 100 < accepted < drafted - 50


@pytest.fixture(scope="module")
def eager():
    with VirtualBoard(bundles.tiny(context=CONTEXT), macros=EAGER) as virtual:
        yield virtual


@pytest.mark.parametrize("length", [1, 2, 4, 5, 6, 35])
def test_the_passes_cover_each_position_once_and_add_up(eager, length):
    with Board(eager.port, engine="cpu") as board:
        options = {"draft": 2, "record_passes": True, "cache_prompt": False, "ignore_eos": True}
        reply = board.generate([*range(9, 9 + length)], **options, **GREEDY)
    prefill = [each for each in reply.passes if each.position < length]
    decode = reply.passes[len(prefill) :]
    assert [(each.positions, each.heads) for each in prefill] == [
        *[(4, 0)] * ((length - 1) // 4),
        ((length - 1) % 4 + 1, 1),
    ]
    position = length
    for each in decode:
        assert each.position == position
        assert 1 <= each.sampled <= each.positions == each.heads == each.drafted + 1 <= 3
        position += each.sampled
    assert position + 1 == length + len(reply.ids) == CONTEXT
    timings = reply.timings
    assert (timings.decode_passes, timings.draft_n) == (len(decode), sum(e.drafted for e in decode))
    assert timings.decode_passes + timings.draft_n_accepted == len(reply.ids) - 1
    assert timings.draft_n_accepted > 0


def test_a_cancel_among_guesses_leaves_only_the_reply_in_the_cache(eager):
    prompt = PROSE[:40]
    with Board(eager.port) as board:
        whole = board.generate(prompt, draft=0, logprobs=1, **GREEDY)
        ids = [each.id for each in board.tokenize(prompt)]
        with board.stream([5, *ids], draft=3, ignore_eos=True, **GREEDY) as stream:
            next(stream)
        cut = stream.reply
        longer = [5, *ids, *cut.ids, *cut.ids[-1:] * 3][: CONTEXT - 1]
        cached = board.generate(longer, max_tokens=1).usage.cached_tokens
        assert cached == min(len(ids) + len(cut.ids), CONTEXT - 2)
        with paused_accelerator(eager):
            stream = board.stream(prompt, draft=3, **GREEDY)
            deliver_cancel(board)
        assert (stream.reply.finish_reason, stream.reply.ids) == ("cancelled", ())
        assert board.generate(prompt, draft=3, logprobs=1, **GREEDY).logprobs == whole.logprobs


def test_guesses_thin_out_where_they_fail_and_fill_the_pass_where_they_hold():
    costs = [1, 1.05, 1.17, 1.3]
    macros = {"ZL_PASS_COSTS": "{1,1.05,1.17,1.3}"}
    bundle = bundles.of(models.tiny(tied=False))

    def speed(reply):
        passes = [each for each in reply.passes if each.position >= reply.usage.prompt_tokens]
        return sum(each.sampled for each in passes) / sum(costs[e.positions - 1] for e in passes)

    options = {"draft": 3, "record_passes": True, "ignore_eos": True, "max_tokens": 200}
    with VirtualBoard(bundle, macros=macros) as virtual, Board(virtual.port, engine="cpu") as board:
        noise = board.generate(PROSE[:400], temperature=50, top_k=0, top_p=1, seed=1, **options)
        loop = board.generate("A", logit_bias={50: 100}, **options)
        assert board.generate("A", logit_bias={50: 100}, max_tokens=20).timings.draft_n == 0
    assert speed(noise) > 0.98
    assert speed(loop) > 2.9


def test_a_request_learns_nothing_of_the_ones_before_it(eager):
    """Its counts of guesses would otherwise tell whether someone else had sent the same text."""
    code = [*range(300, 312)]
    options = {"draft": 3, "record_passes": True, "cache_prompt": False, **GREEDY}
    says_the_code = {
        "logit_bias": {each: 400 - 30 * place for place, each in enumerate(code)},
        "presence_penalty": 500,
        "max_tokens": len(code),
    }
    with Board(eager.port, engine="cpu") as board:
        board.generate([5, 6, 7, 8], max_tokens=1, **options)
        alone = board.generate([9], **says_the_code, **options)
        board.generate([5, 9, *code, 8], max_tokens=1, **options)
        after_a_prompt = board.generate([9], **says_the_code, **options)
        after_a_reply = board.generate([9], **says_the_code, **options)
    assert list(alone.ids) == code
    assert alone.passes == after_a_prompt.passes == after_a_reply.passes


def test_a_token_that_is_new_to_the_text_still_gets_a_guess(eager):
    """In this prompt every new token is followed by a comma, as in a list."""
    comma, items = 44, [*range(300, 310)]
    prompt = [each for item in items for each in (item, comma)]
    new_then_comma = {"logit_bias": {400: 300, comma: 200}, "max_tokens": 3}
    with Board(eager.port, engine="cpu") as board:
        reply = board.generate(prompt, draft=1, presence_penalty=150, **new_then_comma, **GREEDY)
    assert reply.ids[:2] == (400, comma)
    assert reply.timings.draft_n_accepted == 1

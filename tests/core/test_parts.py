"""The core's pure C, called directly: arithmetic, the sampler and the streamed text."""

import ctypes
import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import needs
from zynqlm import builds
from zynqlm.client.wire import M
from zynqlm_tools import layout

PROGRAM = layout.load("program")
TOKENS = 200


class Text(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("length", ctypes.c_uint32))


class Stops(ctypes.Structure):
    _fields_ = (
        ("strings", Text * (M.ZL_MAX_STOPS + M.ZL_MAX_MODEL_STOPS)),
        ("count", ctypes.c_uint32),
    )


@functools.cache
def core():
    names = ("base/maths", "model/sampler", "reply/reply_text", "base/format")
    sources = [needs.ROOT / f"firmware/core/{name}.c" for name in names]
    sources += [needs.ROOT / "firmware/cpu/vectors.c", needs.ROOT / "tests/core/parts.c"]
    objects = builds.compile_objects(sources, ["-std=c11", "-O2", "-fPIC", "-ffp-contract=off"])
    library = ctypes.CDLL(builds.link("parts.so", objects, ["-shared", "-lm"]))
    library.zl_exp.restype, library.zl_exp.argtypes = ctypes.c_double, [ctypes.c_double]
    library.zl_sample_best.restype = ctypes.c_uint32
    library.zl_text_add.restype = ctypes.c_bool
    return library


def pointer(array):
    return array.ctypes.data_as(ctypes.c_void_p)


def test_the_cpu_engine_clips_only_what_an_int16_cannot_hold():
    steps = [32766, 32766.25, 32766.75, 32767, 32767.25, 32767.75, -32767, -0.75]
    values, rounded = np.float32(steps) / 2**15, np.zeros(len(steps), np.int16)
    assert core().zl_cpu_quantize(None, pointer(values), len(steps), pointer(rounded)) == -15
    assert rounded.tolist() == [32766, 32766, 32767, 32767, 32767, 32767, -32767, -1]


def test_exp_is_accurate():
    for x in [*-np.geomspace(1e-9, 700, 2000), 0.0]:
        assert core().zl_exp(x) == pytest.approx(math.exp(x), rel=1e-12, abs=0)


@pytest.mark.parametrize("position", [0, 1, 355, 2047, 32767])
def test_a_rope_row_is_right_to_the_last_float32_bit(position):
    frequencies = np.geomspace(16, 1e-7, 64).astype(np.float32)
    row = np.empty((64, 2), np.float32)
    core().zl_rope_row(pointer(frequencies), 64, position, ctypes.c_float(1), pointer(row))
    angles = position * frequencies.astype(np.float64)
    assert abs(row - np.stack([np.cos(angles), np.sin(angles)], 1)).max() <= 2.0**-25 + 1e-12


def test_ropes_gain_leaves_out_the_pairs_that_do_not_turn():
    frequencies, row = np.float32([0.5, 0]), np.empty(4, np.float32)
    core().zl_rope_row(pointer(frequencies), 2, 3, ctypes.c_float(1.25), pointer(row))
    assert row == pytest.approx([1.25 * math.cos(1.5), 1.25 * math.sin(1.5), 1, 0], rel=1e-7)


def test_format_prints_as_printf_does_and_cuts_to_fit():
    out = ctypes.create_string_buffer(64)
    big, real = ctypes.c_ulonglong(0x800000ABC), ctypes.c_double(-12.996)
    core().zl_format(out, 64, b"%s %.*s %u %x %llx %.2f", b"a", 2, b"bcd", 0, 255, big, real)
    assert out.value == b"a bc 0 FF 800000ABC -13.00"
    assert core().zl_format(out, 4, b"%u", 123456) == 3
    assert out.value == b"123"


def begin(temperature, top_k, top_p, penalty, seen=(), seed=1, biases=(), reply=(), **more):
    sampling = M.ZlSampling(temperature, top_k, top_p, penalty)
    extra = M.ZlPromptExtra(biases=len(biases), **more)
    seed = ctypes.c_uint64(seed)
    core().zl_sampler_begin(ctypes.byref(sampling), ctypes.byref(extra), seed, core().allow_all)
    for token in biases:
        core().bias(token, ctypes.c_float(biases[token]))
    for in_reply, tokens in enumerate([seen, reply]):
        for token in tokens:
            core().zl_sampler_see(token, in_reply)


def draws(logits, count, guess=0.0):
    drawn = np.empty(count, np.uint32)
    core().draw_many(pointer(logits), len(logits), ctypes.c_float(guess), pointer(drawn), count)
    return drawn


def transformers_distribution(logits, temperature, top_k, top_p, penalty, seen, min_p, is_last):
    import torch
    from transformers.generation import logits_process as steps

    chain = [steps.RepetitionPenaltyLogitsProcessor(penalty)]
    chain += [steps.TopKLogitsWarper(top_k)] if top_k else []
    chain += [steps.TopPLogitsWarper(top_p)] if top_p < 1 else []
    chain += [steps.MinPLogitsWarper(min_p)] if min_p else []
    chain.insert(len(chain) if is_last else 1, steps.TemperatureLogitsWarper(temperature))
    scores = torch.tensor(logits[None], dtype=torch.float64)
    for step in chain:
        scores = step(torch.tensor([seen]), scores)
    return scores.softmax(-1)[0].numpy()


@pytest.mark.parametrize(
    "options",
    [
        (1.0, 0, 1.0, 1.0),
        (0.6, 20, 0.95, 1.0),
        (2.0, 10, 0.5, 1.0),  # another order of the three keeps other tokens
        (3.0, 100, 1.0, 1.0),
        (1.5, 0, 0.9, 1.0),
        (1.0, 5, 1.0, 1.8),
        (2.0, 0, 1.0, 0.3),  # lifts tokens from far below the best 64
        (1.0, 0, 0.0, 1.0),
    ],
)
@pytest.mark.parametrize(("min_p", "is_last"), [(0, False), (0, True), (0.1, True)])
def test_draws_follow_the_distribution_that_transformers_samples(options, min_p, is_last):
    logits = np.random.default_rng(3).normal(-1, 2, TOKENS).astype(np.float32)
    seen = np.argsort(-logits)[[0, 2, 150, 199]].tolist()
    expected = transformers_distribution(logits, *options, seen, min_p, is_last)
    begin(*options, seen, min_p=min_p, flags=M.ZL_EXTRA_TEMPERATURE_LAST * is_last)
    total = 60_000
    counts = np.bincount(draws(logits, total), minlength=TOKENS)
    assert not counts[expected == 0].any()
    likely = expected * total >= 10
    assert counts[likely].all()
    chi_square = ((counts - total * expected)[likely] ** 2 / (total * expected[likely])).sum()
    assert chi_square <= likely.sum() + 4 * math.sqrt(2 * likely.sum())


@pytest.mark.parametrize("min_p", [0.02, 0.3, 1.0])
def test_min_p_keeps_the_tokens_that_transformers_keeps(min_p):
    import torch
    from transformers.generation.logits_process import MinPLogitsWarper

    logits = np.random.default_rng(3).normal(-1, 2, TOKENS).astype(np.float32)
    kept = MinPLogitsWarper(min_p)(None, torch.tensor(logits[None] / 1.5)).isfinite()[0]
    begin(1.5, 0, 1, 1, min_p=min_p)
    assert set(draws(logits, 20_000)) == set(np.flatnonzero(kept))


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({"presence_penalty": 0.9}, 0),
        ({"presence_penalty": 1.1}, 1),  # once, however often; and the prompt's tokens are free
        ({"frequency_penalty": 0.3}, 0),
        ({"frequency_penalty": 0.4}, 1),  # three times
        ({"frequency_penalty": 0.2, "presence_penalty": 0.5}, 1),
        ({"frequency_penalty": -2, "biases": {0: -math.inf}}, 2),
        ({"biases": {3: 34.9}}, 0),
        ({"biases": {3: 35.1}}, 3),
    ],
)
def test_penalties_and_biases_move_logits_as_openai_defines_them(options, best):
    begin(0, 0, 1, 1, seen=[1, 1], reply=[0, 2, 0, 0], **options)
    assert draws(np.array([5, 4, 3, -30], np.float32), 1)[0] == best


@pytest.mark.parametrize(("window", "best"), [(0, 2), (3, 2), (2, 0)])
def test_the_repetition_penalty_sees_only_its_window(window, best):
    begin(0, 0, 1, 2, seen=[0, 1], reply=[3], repetition_window=window)
    assert draws(np.array([5, 4, 3, 0], np.float32), 1)[0] == best


def outcome_of(logits):
    best = np.argsort(-logits, kind="stable")[: PROGRAM.ZL_MAX_TOP_K]
    outcome = PROGRAM.ZlOutcome(count=len(best))
    for candidate, token in zip(outcome.best, best, strict=False):
        candidate.token, candidate.logit = token, logits[token]
    return ctypes.byref(outcome)


@pytest.mark.parametrize("top_k", [1, 7, 40, 63])
def test_the_best_64_and_all_logits_give_the_same_draws(top_k):
    logits = np.random.default_rng(top_k).normal(0, 1, TOKENS).astype(np.float32)
    begin(1.3, top_k, 0.9, 1)
    from_best = [core().zl_sample_best(outcome_of(logits), TOKENS) for _ in range(300)]
    begin(1.3, top_k, 0.9, 1)
    assert from_best == draws(logits, 300).tolist()


@pytest.mark.parametrize("options", [(0, 0, 1, 2), (1, 20, 0.9, 2), (1, 0, 0.9, 1), (1, 999, 1, 1)])
def test_the_guess_at_top_k_changes_no_draw(options):
    logits = np.random.default_rng(5).integers(-20, 20, TOKENS).astype(np.float32) / 8
    results = set()
    for guess in (-9, 0, 1.875, 2, 9):
        begin(*options, seen=range(0, TOKENS, 3))
        results.add(draws(logits, 200, guess).tobytes())
    assert len(results) == 1


def test_a_tie_that_runs_past_the_best_64_is_left_to_the_full_logits():
    logits = np.zeros(TOKENS, np.float32)
    logits[[5, 9]] = 1
    begin(1, 3, 1, 1)
    assert core().zl_sample_best(outcome_of(logits), TOKENS) == M.ZL_NO_TOKEN
    assert len(set(draws(logits, 5000))) == TOKENS


@pytest.mark.parametrize("options", [(1e-38, 0, 1, 1), (3e38, 1, 1, 1), (1, 1, 1, 1e-38)])
def test_extreme_settings_still_choose_the_best(options):
    logits = np.array([-3e38, 7, 3e38, 0], np.float32)
    begin(*options, seen=[2])
    assert set(draws(logits, 50)) == {2}


def streamed(pieces, stops=()):
    """What each piece sends, until a stop string; then what the end sends."""
    chosen = Stops(count=len(stops))
    for index, stop in enumerate(stops):
        chosen.strings[index] = Text(stop, len(stop))
    size = ctypes.c_uint32.in_dll(core(), "sent_size")

    def take():
        text, size.value = ctypes.string_at(core().sent, size.value), 0
        return text

    core().zl_text_begin(ctypes.byref(chosen))
    parts = []
    for piece in pieces:
        stopped = core().zl_text_add(1, Text(piece, len(piece)))
        parts.append(take())
        if stopped:
            break
    core().zl_text_end()
    return [*parts, take()]


EDGE_BYTES = st.sampled_from(b"a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xe0\xe4\xed\xf0\xf4\xf5")


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.lists(EDGE_BYTES, max_size=4).map(bytes), max_size=8))
def test_any_bytes_stream_as_whole_characters_as_python_decodes_them(pieces):
    text = "".join(part.decode() for part in streamed(pieces))
    assert text == b"".join(pieces).decode(errors="replace")


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.text("ab京", max_size=12), st.lists(st.text("ab京", min_size=1, max_size=4), max_size=3))
def test_text_ends_just_before_the_first_stop_string_that_is_complete(text, stops):
    expected = text
    for end in range(len(text), 0, -1):
        if starts := [text.find(stop, 0, end) for stop in stops if stop in text[:end]]:
            expected = text[: min(starts)]
    parts = streamed([bytes([byte]) for byte in text.encode()], [s.encode() for s in stops])
    assert "".join(part.decode() for part in parts) == expected


def test_text_is_held_back_no_longer_than_it_must_be():
    assert streamed([b"xa", b"b", b"y", b"a"], [b"abc"]) == [b"x", b"", b"aby", b"", b"a"]


def test_the_longest_piece_of_stray_bytes_fits_behind_the_longest_held_text():
    held, stray = b"a" * (M.ZL_MAX_STOP_BYTES - 1), b"\xff" * M.ZL_MAX_TOKEN_BYTES
    parts = streamed([held + b"\xf0\x90\x80", stray], [held + b"b"])
    assert b"".join(parts).decode() == held.decode() + "\ufffd" * (1 + len(stray))

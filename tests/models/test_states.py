"""What a hybrid remembers of a text, in the golden."""

import itertools

import numpy as np
import pytest

from support import gguf_edits, models
from support.distributions import divergences
from support.transformers_stages import load, logits_of
from zynqlm_golden import Model
from zynqlm_golden.functions import l2_norm
from zynqlm_golden.states import convolve, delta_rule

CUTS = (0, 1, 2, 9, 20)  # two pieces are shorter than a convolution


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def convolution(part, state):
    return convolve(normal(20, 6)[part], normal(6, 4), state)


def delta_net(part, state):
    q, k = l2_norm(normal(2, 20, 2, 8), 1e-6)
    beta, decay = np.abs(np.tanh(normal(2, 20, 4)))
    return delta_rule(*(x[part] for x in (q, k, normal(20, 4, 5), beta, decay)), state)


@pytest.mark.parametrize("step", [convolution, delta_net])
def test_a_text_in_pieces_equals_the_whole(step):
    whole, last = step(slice(None), None)
    state = None
    for first, stop in itertools.pairwise(CUTS):
        if state is not None:
            state.flags.writeable = False  # a caller may want to go on from it twice
        found, state = step(slice(first, stop), state)
        assert np.array_equal(found, whole[first:stop])
    assert np.array_equal(state, last)


def test_delta_net_equals_transformers_after_2000_positions():
    options = {"layers": 2, "width": 64, "hidden": 64, "head_size": 16, "context": 2048}
    ids = np.random.default_rng(0).integers(640, size=2000).tolist()
    ours = Model(models.tiny("qwen35-grouped", "F32", **options)).forward(ids)
    theirs = logits_of(load(models.tiny_hf("qwen35-grouped", **options)), ids)
    assert divergences(theirs[-100:], ours[-100:]).mean() < 1e-9


def test_random_delta_nets_have_long_memories_and_short_ones():
    """Without both, a wrong decay or a state that drifts would pass the engines' tests."""
    decay = Model(models.tiny("qwen35", "F32")).run(range(300, 364))["layer.0.decay"].mean(axis=0)
    assert decay.max() > 0.999
    assert 0.1 < decay.min() < 0.6


def test_fused_matrices_and_a_multi_token_head_change_no_stage(tmp_path):
    plain = models.tiny("qwen35-grouped", "F32")
    newer = gguf_edits.as_newer_llama_cpp(plain, tmp_path / "newer.gguf")
    found, expected = (Model(gguf).run(range(300, 320)) for gguf in (newer, plain))
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert np.abs(found[name] - value).max() <= 2e-4 * np.abs(value).max(), name

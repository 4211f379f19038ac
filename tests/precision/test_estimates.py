"""The parts that `mix` decides by, each against a slower and plainer way to the same figure."""

import io
import itertools
import tempfile
import tracemalloc

import numpy as np
import pytest

from support import gguf_edits, models
from support.distributions import divergences
from zynqlm.precision import curvature
from zynqlm.precision.allocation import Frontier, Option
from zynqlm.precision.backward import Differentiable
from zynqlm.precision.scratch import Scratch
from zynqlm_golden import ARCHITECTURES, Model
from zynqlm_tools.gguf_file import GgufFile

SMALL = {"width": 64, "heads": 2, "kv_heads": 1, "hidden": 96}


def nudged(path, name, change):
    """Every matrix of a tiny model is read in one piece."""
    return Model(path, lambda each, rows: rows + change if each == name else rows)


def test_every_architecture_is_among_the_families_that_are_differentiated():
    found = {Model(models.tiny(each, "F32", **SMALL)).architecture for each in models.EVERY_FAMILY}
    assert found == set(ARCHITECTURES)


@pytest.mark.parametrize(
    ("family", "fused"), [*((each, False) for each in models.EVERY_FAMILY), ("qwen35", True)]
)
def test_gradients_equal_the_golden_s_finite_differences(family, fused, tmp_path):
    path, random = models.tiny(family, "F32", **SMALL), np.random.default_rng(0)
    if fused:
        path = gguf_edits.as_newer_llama_cpp(path, tmp_path / "fused.gguf")
    model, ids = Differentiable(path), random.integers(600, size=48).tolist()
    direction = random.normal(size=(len(ids), model.vocabulary)).astype(np.float32)
    gradients = {}

    def observe(name, x, dy):
        gradients[name] = dy.T @ x

    inputs = [model.embed(ids)]
    for layer in range(model.layers):
        inputs.append(model.layer(layer, inputs[-1]))
    dx = model.head_gradient(inputs[-1], lambda _: direction.copy(), observe)
    for layer in reversed(range(model.layers)):
        dx = model.layer_gradient(layer, inputs[layer], dx, observe)

    tensors = GgufFile(path).tensors
    matrices = {name for name, tensor in tensors.items() if tensor.rows > 1 and tensor.columns > 4}
    assert {*gradients} == {
        name for name in matrices if not name.startswith(("position", "blk.4."))
    }
    # DeltaNet normalizes what it recalls, which is a sharp bend where that is nearly nothing.
    step = 1e-5 if model.architecture == "qwen35" else 3e-4
    first_layers = ("blk.0.", "blk.2.") if family in models.HYBRIDS else "blk.0."  # of each kind
    for name in filter(lambda name: name.startswith(first_layers), gradients):
        size = np.linalg.norm(tensors[name].floats())
        change = gradients[name] * (step * size / np.linalg.norm(gradients[name]))
        up, down = (nudged(path, name, sign * change).forward(ids) for sign in (1, -1))
        slope = np.sum((up - down) * direction, dtype=np.float64) / 2
        assert slope == pytest.approx(np.sum(gradients[name] * change), rel=0.005), name


def test_the_probe_s_covariance_is_the_fisher_information():
    logits = np.float32([2, 0, -1, 1.5])
    probes = curvature.fisher_probe(np.tile(logits, (4000, 1)), np.random.default_rng(0))
    p = np.exp(logits) / np.exp(logits).sum()
    np.testing.assert_allclose(probes.T @ probes / 4000, np.diag(p) - np.outer(p, p), atol=0.01)


@pytest.mark.parametrize(("family", "matrices"), [("gemma3", 14), ("lfm2", 12)])
def test_a_curvature_predicts_the_kl_of_noise_in_its_matrix(
    family, matrices, monkeypatch, tmp_path
):
    monkeypatch.setattr(curvature, "_DAMPING", 0)  # which is a margin for other text
    path, random = (
        models.tiny(family, "F32", tied=False, layers=2, **SMALL),
        np.random.default_rng(1),
    )
    chunks = random.integers(600, size=(8, 48)).tolist()
    exact = np.vstack([Model(path).forward(chunk) for chunk in chunks])
    found = list(curvature.curvatures(Differentiable(path), chunks, Scratch(io.BytesIO()), id))
    assert len(found) == matrices + 2
    for each in found:
        weights = GgufFile(path).tensors[each.name].floats()
        noise = random.normal(0, 0.01 * weights.std(), weights.shape).astype(np.float32)
        predicted = each.row_shares @ np.vecdot(noise @ each.hessian, noise)
        model = Model(gguf_edits.edited(path, tmp_path / "x", tensors={each.name: weights + noise}))
        measured = divergences(exact, np.vstack([model.forward(chunk) for chunk in chunks])).mean()
        assert 0.7 < predicted / measured < 1.4, each.name


def test_memory_does_not_grow_with_the_layers():
    def peak(layers):
        model = Differentiable(models.tiny("llama", "F32", layers=layers, **SMALL))
        with tempfile.TemporaryFile() as file:
            tracemalloc.start()
            for _ in curvature.curvatures(model, [list(range(128))] * 2, Scratch(file), id):
                pass
            most = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return most

    assert peak(12) < 1.1 * peak(2)


@pytest.mark.parametrize("unit", [1, 1_000_003])
def test_the_frontier_has_the_best_of_all_choices(unit):
    random = np.random.default_rng(2)
    items = [
        [Option(size * bits * unit, random.exponential() / 4**bits) for bits in (4, 5, 6, 8)]
        for size in (1, 3, 8, 8, 40)
    ]

    def totals(choice):
        return np.sum([item[index] for item, index in zip(items, choice, strict=True)], axis=0)

    everything = np.array([totals(c) for c in itertools.product(range(4), repeat=len(items))])
    frontier = Frontier(items)
    assert totals(frontier.best_within(240 * unit))[0] == frontier.least_bytes == 240 * unit
    for budget in np.arange(240.5, 500, 7) * unit:
        size, loss = totals(frontier.best_within(budget))
        assert size <= budget
        assert loss == pytest.approx(everything[everything[:, 0] <= budget, 1].min())
        assert totals(frontier.smallest_within(loss * (1 + 1e-9)))[0] == size

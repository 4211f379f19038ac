"""The generated cases of what a build may leave out: states, gates and soft caps."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

from zynqlm.cases.programs import ZL
from zynqlm.csim.generated import errors_in_a_pass, hybrid, hybrid_errors, kernels, passes
from zynqlm.csim.generated.kernels import Input
from zynqlm.csim.generated.passes import Pass
from zynqlm.csim.generated.seeding import seeded
from zynqlm.csim.tasks import Machine, Task
from zynqlm_tools.boards import BoardSpec

_LAYER_NORM = ZL.ZL_FLAG_LAYER_NORM
_once = functools.partial(Pass, 3, also_alone=False)
_FULL = [_once()]
_IN_PLACE = [_once(count, states="aaaaa") for count in range(1, ZL.ZL_MAX_PASS + 1)]
_MIXED = [_once(states=each) for each in ("abbbb", "aabcc", "ababa")]
_GATES = (0.0, -0.0, 30, -30, 100, -100, 1e-3, -1e-3, 0.7, -0.7, 5, -5, 17, -17, 88, -88)


def tasks(most: BoardSpec) -> list[Task]:
    every = [*_short_conv(most), *_delta_net(most), *_gated_output(most), *_attention(most)]
    every += [*_head(), *_tokens(), *_malformed()]
    # Python's slow memory model gets a small case of each kernel.
    slowly = ("/window-of-2", "/window-of-3", "/of-short-conv", "/gate")
    return [
        task
        if task.name.endswith(slowly)
        else dataclasses.replace(task, machine=Machine.CPP_MEMORY)
        for task in every
    ]


def _of_either_mixer(kernel: str) -> Iterator[Task]:
    case = functools.partial(seeded, make=hybrid.mixer, kernel=kernel)
    for window in range(2, ZL.ZL_MAX_TAPS + 1):
        yield case(f"{kernel}/window-of-{window}", window=window, layer=window - 2)
        runs = [_once(states="aaaab"), _once(2)]
        yield case(f"{kernel}/pass-window-of-{window}", window=window, runs=runs)
    yield case(f"{kernel}/first-position", state=Input.ZERO, runs=[Pass(0, 1)])
    yield case(f"{kernel}/all-zeros", state=Input.ZERO, values=Input.ZERO, with_output=True)
    yield case(f"{kernel}/uneven", state=Input.UNEVEN, values=Input.UNEVEN, width=96)
    yield case(f"{kernel}/outliers", state=Input.OUTLIERS, values=Input.OUTLIERS)
    yield case(f"{kernel}/biases-and-large-epsilon", bias=1, epsilon=0.7)
    yield case(f"{kernel}/layer-norm", flags=_LAYER_NORM, with_output=True, runs=[Pass(0, 2)])
    yield case(f"{kernel}/layer-norm-without-a-bias", flags=_LAYER_NORM, norm_bias=0)
    yield case(f"{kernel}/pass", runs=[Pass(0)], with_output=True, bias=0.5)
    yield case(f"{kernel}/pass-in-place", runs=_IN_PLACE)
    yield case(f"{kernel}/pass-mixed-states", runs=_MIXED)


def _short_conv(most: BoardSpec) -> Iterator[Task]:
    yield from _of_either_mixer("short_conv")
    case = functools.partial(seeded, make=hybrid.mixer, kernel="short_conv")
    yield case("short_conv/k-types", types=["Q4_K", "Q6_K"], width=256)
    uneven: dict[str, Any] = {"width": 288, "with_output": True, "bias": 1}
    yield case("short_conv/pass-of-288-channels", runs=[Pass(0, 3, states="aabb")], **uneven)
    yield case("short_conv/largest-layer", layer=ZL.ZL_MAX_LAYERS - 1)
    widest = min(most.max_width, most.max_query_width)
    yield case("short_conv/largest-width", types=["Q4_0"] * 2, width=widest, window=ZL.ZL_MAX_TAPS)


def _delta_net(most: BoardSpec) -> Iterator[Task]:
    yield from _of_either_mixer("delta_net")
    case = functools.partial(seeded, make=hybrid.mixer, kernel="delta_net")
    pair = functools.partial(case, runs=[_once(2, states="aab")], with_output=True, layer=0)
    yield pair("delta_net/heads-of-64", head_size=64, kv_heads=4)
    yield pair("delta_net/heads-of-96", head_size=96, kv_heads=2)
    yield pair("delta_net/heads-of-128", head_size=128)
    yield case("delta_net/groups-of-3", heads=12, kv_heads=4)
    yield case("delta_net/three-key-heads", heads=12, kv_heads=3, runs=[_once(3)])
    yield case("delta_net/k-types", types=["Q5_K", "Q4_K", "Q6_K"], width=256)
    extreme = functools.partial(case, heads=len(_GATES), kv_heads=2, gates=_GATES, layer=0)
    yield extreme("delta_net/extreme-gates", rates=[-1])
    yield extreme("delta_net/decay-near-0", rates=[-125, -16, -2.9, -1e4, -0.87])
    yield extreme("delta_net/decay-near-1", rates=[-1e-7, -1e-3, 0, -1e-30, 1e-2])
    yield case("delta_net/saturated-silu", bias=100)
    yield case("delta_net/largest-layer", layer=ZL.ZL_MAX_LAYERS - 1)
    yield case("delta_net/largest-width", width=most.max_width, runs=_FULL)
    heads = min(ZL.ZL_MAX_HEADS, most.max_query_width // 64)
    most_channels = {"heads": heads, "kv_heads": heads // 2, "head_size": 64}
    yield pair("delta_net/pass-most-heads", runs=[_once(states="abbbb")], **most_channels)
    size = min(ZL.ZL_MAX_DELTA_HEAD_SIZE, most.max_head_size)
    heads = min(ZL.ZL_MAX_HEADS, most.max_query_width // size)
    largest = {"heads": heads, "kv_heads": heads // 2, "head_size": size}
    yield pair("delta_net/largest-heads", runs=hybrid.ALONE, with_output=False, **largest)


def _gated_output(most: BoardSpec) -> Iterator[Task]:
    for name, size in (("short-conv", 0), ("delta-net", 32)):
        case = functools.partial(seeded, make=hybrid.gated_output, head_size=size)
        yield case(f"gated_output/of-{name}")
        yield case(f"gated_output/{name}-pass", runs=passes.EACH_SIZE, columns=288, bias=1)
        yield case(f"gated_output/{name}-layer-norm", flags=_LAYER_NORM, runs=[Pass(0, 2)])
        scaled: dict[str, Any] = {"post_norm": True, "output_scale": -0.3, "epsilon": 0.4}
        yield case(f"gated_output/{name}-post-norm", runs=[Pass(0, 3)], **scaled)
        yield case(f"gated_output/{name}-uneven", values=Input.UNEVEN, columns=192)
        yield case(f"gated_output/{name}-largest-width", width=most.max_width, runs=_FULL)
        widest: dict[str, Any] = {"columns": most.max_query_width, "head_size": 4 * size}
        yield case(f"gated_output/{name}-largest-y", runs=_FULL, **widest)
    yield case("gated_output/k-types", types=["Q6_K", "Q4_K"], width=256, columns=256)
    yield case("gated_output/saturated-silu", bias=100)
    yield case("gated_output/heads-of-40", head_size=40, columns=160)


def _attention(most: BoardSpec) -> Iterator[Task]:
    case = functools.partial(seeded, make=kernels.attention, layer=0)
    in_a_pass = functools.partial(seeded, make=passes.attention, layer=0)
    yield case("attention/gate", gate_bias=0, positions=(0, 33))
    yield case("attention/gate-saturated", gate_bias=100, head_size=40)
    yield case("attention/gate-layer-norm", gate_bias=1, flags=_LAYER_NORM, post_norm=True)
    yield in_a_pass("attention/pass-gate", gate_bias=1, balanced=True, output_scale=0.22)
    yield in_a_pass(
        "attention/pass-gate-largest-width", gate_bias=0, passes=_FULL, width=most.max_width
    )
    size = most.max_head_size
    widest: dict[str, Any] = {"heads": most.max_query_width // size, "head_size": size}
    yield in_a_pass("attention/pass-gate-largest-heads", gate_bias=0, passes=_FULL, **widest)

    yield case("attention/soft-cap", soft_cap=50, key_offset=20, positions=(0, 70))
    yield case("attention/soft-cap-of-1", soft_cap=1, score_scale=0.4, positions=[40])
    for cap in (3, 1024):
        steep: dict[str, Any] = {"rising": 100 * cap, "key_offset": 0, "heads": 2, "kv_heads": 1}
        yield case(f"attention/soft-cap-of-{cap}-saturated", soft_cap=cap, positions=[70], **steep)
    yield case("attention/soft-cap-saturated-below", soft_cap=5, rising=-900, positions=[70])
    sliding = [Pass(0), Pass(31), Pass(62, 3)]
    yield in_a_pass("attention/pass-soft-cap", soft_cap=2, passes=sliding, window=20)
    yield in_a_pass("attention/pass-soft-cap-and-gate", soft_cap=2, passes=_FULL, gate_bias=0)


def _head() -> Iterator[Task]:
    case = functools.partial(seeded, make=kernels.head, rows=101)
    yield case("lm_head_topk/soft-cap", soft_cap=30, output_scale=12, page_starts=(0, 32, 41))
    yield case("lm_head_topk/soft-cap-saturated", soft_cap=1, output_scale=50, top_k=[64])
    yield case("lm_head_topk/soft-cap-of-1024", soft_cap=1024, flags=_LAYER_NORM, top_k=[64])
    runs = [Pass(0, 4, 1), Pass(0, 2)]
    yield seeded(
        "lm_head_topk/pass-soft-cap", passes.head, passes=runs, soft_cap=2, page_starts=(0, 35)
    )


def _tokens() -> Iterator[Task]:
    for family in ("lfm2", "qwen35"):
        case = functools.partial(seeded, make=hybrid.tokens, family=family)
        yield case(f"token/{family}", runs=[Pass(0, 1, states="aa")], state=Input.ZERO)
        yield case(f"token/pass-{family}", runs=[Pass(30, 4, 2, "aaabc")], state=Input.NORMAL)
        name = f"token/pass-{family}-after-rejected-guesses"
        yield seeded(name, passes.rejected_guesses, model=hybrid.model, family=family)
    runs = [Pass(33, 3, 1)]
    yield seeded("token/pass-gemma2", hybrid.tokens, family="gemma2", runs=runs, state=Input.ZERO)


def _malformed() -> Iterator[Task]:
    for kernel in hybrid.MIXERS:
        name = kernel.replace("_", "-")
        for kind in ("fields", "states", "spoiled_state", "ends"):
            make = getattr(hybrid_errors, kind)
            yield seeded(f"malformed/{name}-{kind.replace('_', '-')}", make, kernel=kernel)
        yield seeded(f"malformed/pass-{name}", getattr(errors_in_a_pass, kernel))
    yield seeded("malformed/delta-net-shapes", hybrid_errors.delta_shapes)
    yield seeded("malformed/soft-caps", hybrid_errors.soft_caps)
    yield seeded("malformed/pass-soft-cap", errors_in_a_pass.soft_cap)

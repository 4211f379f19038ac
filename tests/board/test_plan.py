"""The DDR plan."""

import ctypes
import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import needs
from zynqlm import builds
from zynqlm_tools import layout, plan
from zynqlm_tools.boards import board_names, load_board
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.plan import MIB, Plan, Shape, make_plan

QWEN3 = Shape(28, width=1024, heads=16, kv_heads=8, head_size=128, hidden=3072, vocabulary=151936)
IMAGES = {"tokenizer_bytes": 5_000_001, "weights_bytes": 640 * MIB, "selftest_bytes": 77}
# From U-Boot 2023.01's xilinx_zynqmp_virt_defconfig and xilinx_zynqmp.h, and the K26's device tree.
OTHERS = {
    "a debug build of the trusted firmware": (0x1000, 0x8_0000),
    "the device tree": (0x10_0000, 0x12_0000),
    "U-Boot": (0x800_0000, 0x820_0000),
    "scriptaddr": (0x2000_0000, 0x2008_0000),
    "U-Boot 2024's heap and code": (0x7FF0_0000 - 160 * MIB, 0x7FF0_0000),
    "the PMU": (0x7FF0_0000, 0x8000_0000),
}


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    board=st.sampled_from(board_names()),
    context=st.integers(1, 32768),
    layers=st.integers(1, 40),
    weights=st.integers(1, 2100 * MIB),
    tokenizer=st.integers(1, 20 * MIB),
)
def test_nothing_overlaps_or_leaves_ddr(board, context, layers, weights, tokenizer):
    shape = Shape(layers, 896, 14, 2, 64, 4864, 151936)
    try:
        made = make_plan(board, shape, context, tokenizer_bytes=tokenizer, weights_bytes=weights)
    except ZynqlmError:
        assert weights + layers * context * 512 > 1000 * MIB
        return
    ours = [plan.FIRMWARE, plan.PLAN, plan.BITSTREAM, *made.regions.values()]
    spans = sorted([*OTHERS.values(), *((region.address, region.end) for region in ours)])
    assert all(first[1] <= second[0] for first, second in itertools.pairwise(spans))
    high_end = 0x8_8000_0000 if board in ("kr260", "kv260", "zcu102") else 0
    assert all(r.end <= 0x8000_0000 or 0x8_0000_0000 <= r.address < r.end <= high_end for r in ours)
    assert all(region.address % 4096 == 0 for region in ours)
    assert made.cache_stride * 16 % 65536 == 16384
    assert made.regions["cache"].bytes == 4 * 16 * made.cache_stride >= layers * context * 512
    assert Plan.from_image(made.image()) == made


def test_a_refusal_names_the_largest_context_that_fits():
    with pytest.raises(
        ZynqlmError, match=r"zcu104.*32768.*weights 640\.0 MiB.*cache 3,598"
    ) as error:
        make_plan("zcu104", QWEN3, 32768, **IMAGES)
    fits = int(re.search(r"--context (\d+)", str(error.value))[1])
    assert make_plan("zcu104", QWEN3, fits, **IMAGES).context == fits
    with pytest.raises(ZynqlmError, match=f"--context {fits}"):
        make_plan("zcu104", QWEN3, fits + 1, **IMAGES)


def test_a_hybrid_has_room_for_states_and_a_cache_only_for_its_attention():
    state = 18 * 4 * (16 * 128 * 128 + 3 * 6144)  # Qwen3.5-0.8B
    shape = Shape(24, 1024, 8, 2, 256, 3584, 248320, state_layers=18, state_beats=state // 16)
    made = make_plan("ultra96v2", shape, 4096, **IMAGES)
    assert made.regions["states"].bytes == 8 * state
    assert made.regions["cache"].bytes == pytest.approx(6 * 2 * 2 * 256 * 2 * 4096, rel=0.01)
    assert Plan.from_image(made.image()) == made
    assert "states" not in make_plan("kv260", QWEN3, 64, **IMAGES).regions


def test_weights_that_never_fit():
    with pytest.raises(ZynqlmError, match="No context would fit"):
        make_plan("ultra96v2", QWEN3, 64, tokenizer_bytes=1, weights_bytes=1900 * MIB)


def test_high_ddr_takes_what_low_ddr_cannot():
    made = make_plan("kv260", QWEN3, 16384, **IMAGES)
    assert made.regions["cache"].address == 0x8_0000_0000
    plan.check_fits(made, load_board("zcu102"))
    with pytest.raises(ZynqlmError, match=r"cache.*outside the zcu104's free DDR"):
        plan.check_fits(made, load_board("zcu104"))


@pytest.mark.parametrize("board", ["kv260", "zcu102"])
def test_a_3b_model_fits_a_board_of_4_gib(board):
    llama = Shape(28, 3072, heads=24, kv_heads=8, head_size=128, hidden=8192, vocabulary=128256)
    made = make_plan(board, llama, 8192, tokenizer_bytes=8 * MIB, weights_bytes=2_020_000_000)
    assert made.regions["weights"].address == 0x8_0000_0000


def test_images_get_the_low_addresses_before_a_larger_cache():
    made = make_plan("kv260", QWEN3, 6144, **IMAGES)
    assert made.regions["cache"].bytes > made.regions["weights"].bytes
    assert made.regions["weights"].address == 0x2010_0000


def test_an_old_plan_with_weights_under_a_recent_u_boot_is_placed_anew():
    board = load_board("zcu104")
    cache = plan.Region("cache", 0x2010_0000, 760 * MIB)
    old = Plan(64, 0, {"weights": plan.Region("weights", cache.end, 640 * MIB), "cache": cache})
    plan.check_fits(old, board)
    new = plan.clear_of_u_boot(old, board)
    plan.check_fits(new, board)
    assert new.regions["weights"].end <= new.regions["cache"].address < 0x7FF0_0000 - 160 * MIB
    assert plan.clear_of_u_boot(new, board) is new
    too_large = Plan(64, 0, {"weights": plan.Region("weights", 0x2010_0000, 1400 * MIB)})
    assert plan.clear_of_u_boot(too_large, board) is None


def test_any_flipped_bit_is_found():
    image = make_plan("kv260", QWEN3, 64, **IMAGES).image()
    for bit in range(8 * len(image)):
        damaged = bytearray(image)
        damaged[bit // 8] ^= 1 << bit % 8
        with pytest.raises(ZynqlmError, match=r"plan\.bin"):
            Plan.from_image(bytes(damaged))


def test_the_cache_span_is_the_kernels(tmp_path):
    source = tmp_path / "span.c"
    source.write_text(
        '#include "layout/geometry.h"\n'
        "uint32_t span(uint32_t size, uint32_t context) { return zl_cache_span(size, context); }\n"
    )
    objects = builds.compile_objects([source], ["-fPIC"])
    span = ctypes.CDLL(str(builds.link("span.so", objects, ["-shared"]))).span
    for size, context in itertools.product(range(8, 257, 8), [*range(1, 200), 2048, 32768]):
        assert plan.cache_span(size, context) == span(size, context)


def test_the_linker_script_keeps_to_the_plan():
    script = (needs.ROOT / "firmware/platform/zynqmp/firmware.ld").read_text()
    origin, length = re.search(r"ORIGIN = (\w+), LENGTH = (\w+)", script).groups()
    names = layout.load("plan")
    assert int(origin, 16) == plan.FIRMWARE.address
    assert int(origin, 16) + int(length, 16) == names.ZL_MICROCODE_ADDRESS
    assert plan.FIRMWARE.end == names.ZL_MICROCODE_ADDRESS + names.ZL_MICROCODE_BYTES

"""What a later zynqlm may write, or a smaller accelerator lacks, is refused by name."""

import ctypes
import functools

import pytest

from support import bundles, chat_models, models, needs
from support.variants import copied, edited_sources, full_bundle, resealed, run
from zynqlm import Board, ZynqlmError, builds
from zynqlm.virtual import VirtualBoard
from zynqlm_tools import layout
from zynqlm_tools.plan import Plan

PROGRAM = layout.load("program")
SMALL = {"layers": 1, "width": 64, "heads": 1, "kv_heads": 1, "hidden": 64}
# structure: its image, and the header's field that points to it
PLACES = {
    "ZlPlan": ("plan", None),
    "ZlTokenizerHeader": ("tokenizer", None),
    "ZlWeightsHeader": ("weights", None),
    "ZlDescriptor": ("weights", "descriptors"),
    "ZlSelftestHeader": ("selftest", None),
    "ZlSelftestCase": ("selftest", "cases"),
}


def structure_in(data, name):
    image, pointer = PLACES[name]
    names = layout.load("plan" if image == "plan" else f"{image}_image")
    start = 0
    if pointer:
        start = 16 * getattr(structure_in(data, f"Zl{image.title()}Header"), pointer)
    return getattr(PROGRAM if name == "ZlDescriptor" else names, name).from_buffer(data, start)


@pytest.mark.parametrize(
    ("name", "flag"),
    [
        *((name, None) for name in PLACES),
        ("ZlWeightsHeader", 0x8000),
        ("ZlDescriptor", 0x80),
        ("ZlTokenizerHeader", 0x200),
    ],
)
def test_the_board_and_the_host_refuse_a_reserved_bit_or_a_new_flag(tmp_path, name, flag):
    def change(data):
        structure = structure_in(data, name)
        if flag:
            structure.flags |= flag
        else:
            memoryview(structure.reserved).cast("B")[-1] = 0x80

    good, image = full_bundle(models.tiny(**SMALL)), PLACES[name][0]
    later = copied(good, tmp_path)
    data = resealed(later / f"{image}.bin", change)
    with VirtualBoard(good) as virtual:
        plan = Plan.from_image((good / "plan.bin").read_bytes())
        virtual.write_ddr(plan.files()[f"{image}.bin"].address, data)
        virtual.reset()
        with Board(virtual.port) as board:
            (warning,) = board.info.warnings
            if image != "selftest":
                with pytest.raises(ZynqlmError, match=f"The {image} image"):
                    board.generate("The")
    assert f"The {image} image" in warning
    assert ("flag" if flag else "reserved") in warning
    if image != "selftest":  # which only the firmware reads
        refusal = run("inspect", later, status=1).stderr
        assert (f"flag {flag:#x} in a {name}" if flag else f"{name} whose reserved") in refusal


class Capabilities(ctypes.Structure):
    _fields_ = (("words", ctypes.c_uint32 * 9),)


@functools.cache
def capabilities():
    names = ("model/capabilities", "base/format", "base/names")
    sources = [needs.ROOT / f"firmware/core/{name}.c" for name in names]
    objects = builds.compile_objects(sources, ["-std=c11", "-fPIC"])
    library = ctypes.CDLL(builds.link("capabilities.so", objects, ["-shared"]))
    library.zl_capabilities.restype = Capabilities
    library.zl_missing_capability.restype = ctypes.c_char_p
    return library


def features(flags=127, types=0x3FF):
    return 0x14 | flags << 8 | types << 16


def limits(width=256, query_width=256, head_size=64, hidden=512):
    return width // 32 | query_width // 32 << 8 | head_size // 32 << 16 | hidden // 32 << 22


@pytest.mark.parametrize(
    ("registers", "change", "words"),
    [
        ((features(), limits()), {"window": 8, "score_scale": 2.0}, None),
        (
            (features(), limits(width=224)),
            {},
            "model's width is 256, and it was built for up to 224",
        ),
        ((features(), limits(query_width=224)), {}, "query width is 256"),
        ((features(), limits(head_size=32)), {}, "head size is 64"),
        ((features(), limits(hidden=480)), {}, "hidden width is 512"),
        (
            (features(types=0x3FF & ~(1 << layout.load("engine").ZL_Q8_0)), limits()),
            {},
            "needs Q8_0",
        ),
        ((features(flags=63), limits()), {"flags": 64}, "a second RoPE table"),
        ((0, 0), {}, "which it lacks"),
    ],
)
def test_what_the_accelerator_lacks_is_named(registers, change, words):
    data = bytearray((bundles.tiny() / "weights.bin").read_bytes())
    for field, value in change.items():
        setattr(structure_in(data, "ZlDescriptor"), field, value)
    has = capabilities().zl_capabilities(*map(ctypes.c_uint32, registers))
    missing = capabilities().zl_missing_capability(ctypes.byref(has), bytes(data))
    assert missing is None if words is None else words in missing.decode()


def test_a_model_beyond_the_accelerator_runs_on_the_cpu_with_a_warning(tmp_path):
    old = "    zl_accelerator_run(ddr, mailbox->registers);"
    new = f"{old} REGISTER(mailbox, ZL_REG_FEATURES) = {features()};"
    new += f" REGISTER(mailbox, ZL_REG_LIMITS) = {limits(hidden=480)};"
    root = edited_sources(tmp_path, "firmware/platform/virtual/fabric.c", old, new)
    with VirtualBoard(bundles.tiny(), root=root) as virtual:
        command = ("prompt", "--port", virtual.port, "--max-tokens", 1, "Hello")
        fallen_back, refused = run(*command), run(*command, "--engine", "pl", status=1)
    assert "Engine: cpu" in fallen_back.stderr
    assert "hidden width is 512" in fallen_back.stderr
    assert "hidden width is 512" in refused.stderr


@pytest.mark.parametrize(
    ("family", "operations", "query_width", "words"),
    [
        ("lfm2", 1, 64, None),
        ("lfm2", 6, 64, "needs short convolutions"),
        ("lfm2", 7, 32, "query width is 64"),
        ("qwen35-grouped", 2, 256, None),
        ("qwen35-grouped", 5, 256, "needs DeltaNet"),
        ("qwen35-grouped", 7, 224, "query width is 256"),  # its attention's is 64
        ("gemma2", 4, 64, None),
        ("gemma2", 3, 64, "needs soft caps"),
    ],
)
def test_a_family_that_the_build_leaves_out_is_named(family, operations, query_width, words):
    data = (chat_models.hybrid(family) / "weights.bin").read_bytes()
    registers = features(types=0x3FF | operations << 13), limits(query_width=query_width)
    has = capabilities().zl_capabilities(*map(ctypes.c_uint32, registers))
    missing = capabilities().zl_missing_capability(ctypes.byref(has), data)
    assert missing is None if words is None else words in missing.decode()

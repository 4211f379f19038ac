"""The firmware finds what is wrong with an image, says which, and stays up."""

import ctypes
import dataclasses
import random

import pytest

from support import bundles, chat_models, models
from support.variants import connected, copied, full_bundle, resealed, run, run_json
from zynqlm import Board, ZynqlmError
from zynqlm.checks import selftest
from zynqlm.virtual import VirtualBoard
from zynqlm_tools import layout
from zynqlm_tools.plan import Plan

WEIGHTS, PROGRAM = layout.load("weights_image"), layout.load("program")
SMALL = {"layers": 1, "width": 64, "heads": 1, "kv_heads": 1, "hidden": 64}


def bundle():
    return full_bundle(models.tiny(**SMALL))


def region(name):
    return Plan.from_image((bundle() / "plan.bin").read_bytes()).files()[f"{name}.bin"]


@pytest.mark.parametrize("name", ["plan", "tokenizer", "weights", "selftest"])
def test_a_flipped_bit_anywhere_is_found_and_named(name):
    good = (bundle() / f"{name}.bin").read_bytes()
    choose = random.Random(name)
    # The magic, the version, the CRC and both ends of the size; the last byte; and anywhere.
    offsets = [0, 8, 12, 16, 23, len(good) - 1, *choose.sample(range(len(good)), 3)]
    with VirtualBoard(bundle()) as virtual:
        for offset in offsets:
            address = region(name).address + offset
            virtual.write_ddr(address, bytes([good[offset] ^ 1 << choose.randrange(8)]))
            virtual.reset()
            with Board(virtual.port) as board:
                (warning,) = board.info.warnings
                assert warning.startswith(f"The {name} image")
                assert "damage" in warning
                if name == "selftest":
                    assert board.generate("The", max_tokens=1).mode == "model"
                else:
                    with pytest.raises(ZynqlmError, match=f"The {name} image"):
                        board.generate("The")
                if name == "weights":
                    assert board.tokenize("The")
            virtual.write_ddr(address, good[offset : offset + 1])


def test_a_tokenizer_from_another_model_is_refused(tmp_path):
    mixed = copied(bundle(), tmp_path)
    (mixed / "tokenizer.bin").write_bytes((bundles.tiny("gpt2") / "tokenizer.bin").read_bytes())
    result = run("prompt", "--sim", mixed, "Hello", status=1)
    assert result.stderr.count("The tokenizer image is from another bundle") == 1
    assert not result.stdout
    assert run("trace", "--sim", mixed, "Hello", status=1).stderr.count("another bundle") == 1


def test_even_if_it_has_the_same_size(tmp_path):
    def change(data):
        layout.load("tokenizer_image").ZlTokenizerHeader.from_buffer(data).vocabulary_crc += 1

    resealed((mixed := copied(bundle(), tmp_path)) / "tokenizer.bin", change)
    assert "another model's" in run("tokenize", "--sim", mixed, "Hello", status=1).stderr


@pytest.mark.parametrize(
    ("descriptor", "field", "value"),
    [
        (None, "descriptors", 2**32 - 1),
        (None, "descriptor_count", 2**32 - 1),
        (None, "rope_frequencies", 2**28),
        (None, "token_count", 2**20),
        (None, "head_size", 32),
        (None, "top_p", 2.0),
        (1, "norm_weight", 2**30),
        (2, "layer", 200),
        (3, "port_stride", 2**31),
        (4, "row_count", 32),
    ],
)
def test_weights_with_a_right_checksum_and_wrong_contents(tmp_path, descriptor, field, value):
    assert verdict_on(copied(bundle(), tmp_path), descriptor, field, value) == "malformed"


@pytest.mark.parametrize(
    ("descriptor", "field", "value"),
    [
        (None, "state_layers", 2),
        (None, "state_layers", 5),
        (None, "state_beats", 16),
        (None, "rope_gain", float("nan")),
        (4, "layer", 0),  # two layers would share a part of the state
        (7, "layer", 2),  # attention counts its own layers
    ],
)
def test_a_hybrids_layers_must_be_those_of_its_header(tmp_path, descriptor, field, value):
    folder = copied(chat_models.hybrid("lfm2"), tmp_path)
    assert verdict_on(folder, descriptor, field, value) == "malformed"


def test_a_plan_needs_room_for_the_states_of_a_pass(tmp_path):
    folder = copied(chat_models.hybrid("lfm2"), tmp_path)
    plan = Plan.from_image((folder / "plan.bin").read_bytes())
    header = WEIGHTS.ZlWeightsHeader.from_buffer_copy((folder / "weights.bin").read_bytes())
    states = plan.regions["states"]
    plan.regions["states"] = dataclasses.replace(states, bytes=5 * 16 * header.state_beats - 1)
    (folder / "plan.bin").write_bytes(plan.image())
    assert "too little room for its states" in run("prompt", "--sim", folder, "Hi", status=1).stderr


def verdict_on(folder, descriptor, field, value):
    """Of the weights, after a change to their header or to a descriptor."""

    def change(data):
        part = WEIGHTS.ZlWeightsHeader.from_buffer(data)
        if descriptor is not None:
            offset = 16 * part.descriptors + descriptor * ctypes.sizeof(PROGRAM.ZlDescriptor)
            part = PROGRAM.ZlDescriptor.from_buffer(data, offset)
        setattr(part, field, value)

    resealed(folder / "weights.bin", change)
    return run_json("info", "--sim", folder)["images"]["weights"]


def test_weights_that_were_never_loaded_give_an_echo_and_a_warning():
    with VirtualBoard(bundle()) as virtual:
        virtual.write_ddr(region("weights").address, bytes(64))
        virtual.reset()
        result = run("prompt", "--port", virtual.port, "--raw", "Hello")
    assert result.stdout == "Hello\n"
    assert "weights image is not loaded" in result.stderr
    assert "not a model's answer" in result.stderr


def test_selftest_finds_damage_that_came_after_the_start():
    with connected(bundle()) as (virtual, connection):
        assert not connection.info.warnings
        virtual.write_ddr(region("weights").end - 1, b"\x5a")
        failed = [check.name for check in selftest.run(connection) if check.verdict == "failed"]
    assert failed == ["weights image"]

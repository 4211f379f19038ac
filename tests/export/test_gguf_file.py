"""Ordinary GGUFs are read as the gguf package reads them, and bad ones are refused by name."""

import contextlib
import shutil
import struct
import subprocess
import tracemalloc

import gguf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import models, needs
from support.gguf_edits import contents, edited
from zynqlm_tools.boards import load_board
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.export.assessment import Assessment
from zynqlm_tools.export.weights import build_weights
from zynqlm_tools.gguf_file import GgufFile

UINT32, STRING, ARRAY = 4, 8, 9


def small():
    return models.tiny("qwen2", layers=1, width=64, hidden=64, head_size=16)


def text(data):
    return struct.pack("<Q", len(data)) + data


def header(tensors=0, keys=0, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, keys)


def one_key(value, name=b"key"):
    return header(keys=1) + text(name) + value


def tensor(name=b"t", shape=(32,), kind=0, offset=0):
    return text(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, offset)


def refusal(path):
    with pytest.raises(ZynqlmError) as error:
        GgufFile(path)
    return str(error.value)


def test_keys_and_tensors_equal_the_gguf_packages():
    path = models.tiny("qwen3", "Q4_K_M")
    keys, tensors = contents(path)
    file = GgufFile(path)
    assert file.metadata == {key: value for key, (value, _) in keys.items()}
    assert list(file.tensors) == list(tensors)
    for name, (data, kind) in tensors.items():
        assert (file.tensors[name].type, file.tensors[name].read().tobytes()) == (
            kind,
            data.tobytes(),
        )
        assert (file.tensors[name].floats() == gguf.dequantize(data, kind)).all()


def test_version_2(tmp_path):
    data = bytearray(small().read_bytes())
    data[4] = 2
    (tmp_path / "v2.gguf").write_bytes(data)
    assert build_weights(tmp_path / "v2.gguf") == build_weights(small())


@pytest.mark.parametrize("alignment", [1, 8, 64, 4096])
def test_any_alignment(tmp_path, alignment):
    path = edited(small(), tmp_path / "x.gguf", alignment=alignment)
    assert build_weights(path) == build_weights(small())


def test_nested_arrays_and_bytes_that_are_not_utf8(tmp_path):
    inner = struct.pack("<IQ", STRING, 1) + text(b"\xff!")
    (tmp_path / "x.gguf").write_bytes(one_key(struct.pack("<IIQ", ARRAY, ARRAY, 2) + inner * 2))
    assert GgufFile(tmp_path / "x.gguf").metadata == {"key": [["\udcff!"], ["\udcff!"]]}


@pytest.fixture(params=[[], ["--no-tensor-first-split"]], ids=["plain", "first is empty"])
def parts(request, tmp_path):
    splitter = [needs.program("llama-gguf-split"), "--split-max-tensors", "6", *request.param]
    subprocess.run([*splitter, small(), tmp_path / "模型 a"], check=True, capture_output=True)
    return sorted(tmp_path.glob("*.gguf"))


def test_a_split_file_by_its_first_part(parts):
    assert len(parts) > 2
    assert build_weights(parts[0]) == build_weights(small())


def test_a_split_file_that_is_not_whole(parts, tmp_path):
    assert f"give the first part, {parts[0].name}" in refusal(parts[1])
    assert "found by their names" in refusal(shutil.copy(parts[0], tmp_path / "renamed.gguf"))
    shutil.copy(parts[1], parts[2])
    assert "is not part 3" in refusal(parts[0])
    parts[2].unlink()
    assert f"missing: download {parts[2].name}" in refusal(parts[0])


@pytest.mark.parametrize("kept", [0, 3, 10, 30, 3000, -20000, -40])
def test_a_truncated_download(tmp_path, kept):
    (tmp_path / "x.gguf").write_bytes(small().read_bytes()[:kept])
    assert "truncated" in refusal(tmp_path / "x.gguf")


def test_a_file_that_shrinks_while_it_is_read(tmp_path):
    file = GgufFile(shutil.copy(small(), tmp_path / "x.gguf"))
    file.path.write_bytes(b"")
    with pytest.raises(ZynqlmError, match="truncated"):
        build_weights(file)


def test_big_endian(tmp_path):
    no_tensors = dict.fromkeys(contents(small())[1])
    path = edited(small(), tmp_path / "x.gguf", {}, no_tensors, endianess=gguf.GGUFEndian.BIG)
    assert "big-endian" in refusal(path)


def test_a_path_that_is_no_file(tmp_path):
    assert "does not exist" in refusal(tmp_path / "x.gguf")
    assert "zynqlm convert" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 9\n", "LFS pointer"),
        (b"\n<!DOCTYPE html><html><title>404</title>", "HTML page"),
        (text(b'{"__metadata__": {}}'), "safetensors"),
        (b"tjgg\3\0\0\0", "old GGML format"),
        (b"Entry not found", "not a GGUF file"),
        (header(version=1), "version 1"),
        (header(version=4), "version 4"),
        (one_key(struct.pack("<I", 13)), "unknown value type 13"),
        (one_key(struct.pack("<II", UINT32, 0), b"general.alignment"), "general.alignment as 0"),
        (header(keys=2) + (text(b"a") + struct.pack("<II", UINT32, 1)) * 2, "key 'a' twice"),
        (header(1) + tensor(kind=99), "unknown type 99"),
        (header(1) + tensor(shape=(0, 4)), "shape (4, 0)"),
        (header(1) + tensor(shape=(48,), kind=8), "Q8_0 tensor 't' the shape (48,)"),
        (header(1) + tensor(offset=4), "off its alignment"),
        (header(2) + tensor() + tensor(offset=128), "comes twice"),
        (
            header(2) + tensor() + tensor(b"\x1b[2J", offset=64),
            r"'\x1b[2J' comes twice or overlaps",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_good_gguf_is_named(tmp_path, data, words):
    (tmp_path / "x.gguf").write_bytes(data)
    assert words in refusal(tmp_path / "x.gguf")


@pytest.mark.parametrize("claim", [2**26, 2**40, 2**64 - 1])
@pytest.mark.parametrize(
    "make",
    [
        lambda n: header(tensors=n),
        lambda n: header(keys=n),
        lambda n: header(keys=1) + struct.pack("<Q", n),
        lambda n: one_key(struct.pack("<IQ", STRING, n)),
        lambda n: one_key(struct.pack("<IIQ", ARRAY, STRING, n)),
        lambda n: one_key(struct.pack("<IIQ", ARRAY, 0, n)),
        lambda n: one_key(struct.pack("<I", ARRAY) + struct.pack("<IQ", ARRAY, 1) * 5000),
        lambda n: header(1) + text(b"t") + struct.pack("<Q", n - 1),
        lambda n: header(1) + tensor(shape=(n, n)),
    ],
)
def test_absurd_claims_cost_little_memory_however_long_the_file(tmp_path, make, claim):
    with (tmp_path / "x.gguf").open("wb") as file:
        file.write(make(claim))
        file.truncate(1 << 28)
    tracemalloc.start()
    try:
        message = refusal(tmp_path / "x.gguf")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "claims" in message or "truncated" in message
    assert peak < 40 << 20


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(data=st.data())
def test_damage_to_a_header_is_never_a_traceback(tmp_path_factory, data):
    damaged = bytearray(small().read_bytes())
    table = damaged.index(b"token_embd.weight")
    places = st.integers(0, damaged.index(b"tokenizer.ggml.tokens")) | st.integers(
        table, table + 800
    )
    for place in data.draw(st.lists(places, min_size=1, max_size=2)):
        damaged[place] ^= 1 << data.draw(st.integers(0, 7))
    path = tmp_path_factory.getbasetemp() / "damaged.gguf"
    path.write_bytes(damaged)
    with contextlib.suppress(ZynqlmError):
        file = GgufFile(path)
        assessment = Assessment(file, load_board(), None)
        assert assessment.obstacles or len(build_weights(file)) == assessment.weights.size

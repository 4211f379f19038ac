import ctypes
import json

import gguf
import numpy as np
import pytest

import zynqlm_golden
from support import benches, models
from support.variants import run
from zynqlm.cases.programs import ZL
from zynqlm.csim import simulators

KERNELS = ["qkv_rope", "attention", "mlp", "lm_head_topk"]


def vectors(model, folder, kernel, *more, status=0):
    arguments = ["vectors", model, "--kernel", kernel, "-o", folder, *more]
    return run(*arguments, status=status)


def read(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    files = {(file["role"], file["name"]): file for file in manifest["files"]}
    return (
        manifest,
        files,
        {key: np.fromfile(folder / f["bin"], f["dtype"]) for key, f in files.items()},
    )


@pytest.mark.parametrize(
    ("family", "count", "kernel"),
    [
        *((*each, k) for each in [("qwen3", 1), ("gpt2", 1), ("gemma3", 4)] for k in KERNELS),
        *(("lfm2", 2, kernel) for kernel in ("short_conv", "gated_output")),
        *(("qwen35-grouped", 4, kernel) for kernel in ("delta_net", "gated_output", "attention")),
        ("gemma2", 1, "lm_head_topk"),
        ("phi4", 1, "qkv_rope"),
    ],
)
def test_a_bench_needs_nothing_but_the_folder(tmp_path, family, count, kernel):
    model = models.tiny(family, "Q4_1", **benches.SMALL)
    layer = [] if family in models.HYBRIDS and kernel == "attention" else ["--layer", 1]
    vectors(model, tmp_path, kernel, *layer, "--position", 65, "--pass-tokens", count)
    manifest, files, data = read(tmp_path)

    assert manifest["version"] == 2
    assert manifest["program"]["position"] == (0 if kernel == "lm_head_topk" else 66 - count)

    memory = data["memory", "image"]
    for key, file in files.items():
        lines = (tmp_path / file["hex"]).read_text().split()
        size = file["hex_bits"] // 8
        assert b"".join(int(x, 16).to_bytes(size, "little") for x in lines) == data[key].tobytes()
        if "address" in file and key[0] != "expected":
            assert memory[16 * file["address"] :].tobytes().startswith(data[key].tobytes()), key

    registers = (ctypes.c_uint32 * 32)()
    registers[ZL.ZL_REG_PROGRAM // 4] = manifest["program_address"]
    library = ctypes.CDLL(str(simulators.plain_library()))
    library.zl_accelerator_run(ctypes.c_void_p(memory.ctypes.data), registers)
    assert registers[ZL.ZL_REG_STATUS // 4] == ZL.ZL_OK

    outputs = [name for role, name in files if role == "tolerance"]
    assert len(outputs) >= 3 * count
    for name in outputs:
        file, expected = files["expected", name], data["expected", name]
        got = memory.view("<f4")[4 * file["address"] + file["first_value"] :][: len(expected)]
        assert np.all(np.abs(got - expected) <= data["tolerance", name]), name
        assert np.median(data["tolerance", name]) < 0.01 * np.sqrt(np.mean(expected**2)), name


def test_weights_are_the_ggufs_and_outputs_the_goldens(tmp_path):
    model = models.tiny("llama", "Q4_K")
    vectors(model, tmp_path, "mlp", "--layer", 1, "--ids", "5,9,2")
    manifest, files, data = read(tmp_path)
    assert (manifest["ids"], manifest["position"]) == ([5, 9, 2], 2)
    stored = {t.name: t.data for t in gguf.GGUFReader(model).tensors if "blk.1.ffn" in t.name}
    assert {name for role, name in files if role == "gguf"} == set(stored)
    for name, blocks in stored.items():
        assert data["gguf", name].tobytes() == blocks.tobytes()
    golden = zynqlm_golden.Model(model).run([5, 9, 2])
    np.testing.assert_array_equal(data["input", "residual"], golden["layer.1.residual"][2])
    np.testing.assert_array_equal(data["expected", "output"], golden["layer.1.output"][2])


@pytest.mark.parametrize("family", ["lfm2", "qwen35"])
def test_a_hybrid_layers_kernels_come_with_all_of_its_tensors(tmp_path, family):
    model, given = models.tiny(family, "Q4_1", **benches.SMALL), set()
    for kernel in ("short_conv" if family == "lfm2" else "delta_net", "gated_output", "mlp"):
        vectors(model, tmp_path, kernel, "--position", 0)
        given |= {name for role, name in read(tmp_path)[1] if role == "gguf"}
    assert given == {t.name for t in gguf.GGUFReader(model).tensors if "blk.0." in t.name}


def test_a_state_is_where_the_manifest_says_and_starts_as_zeros(tmp_path):
    model = models.tiny("lfm2", "Q4_1", **benches.SMALL)
    vectors(model, tmp_path, "short_conv", "--ids", "5,9", "--pass-tokens", 2)
    manifest, files, data = read(tmp_path)
    states = manifest["states"]
    assert files["input", "state"]["address"] == states["address"] + states["before"]
    assert files["expected", "state.1"]["address"] == states["address"] + states["after"][1]
    assert data["input", "state"].tolist() == 2 * 64 * [0]
    inputs = zynqlm_golden.Model(model).run([5, 9])["layer.0.conv_in"]
    np.testing.assert_array_equal(data["expected", "state.1"], inputs.ravel())


def test_a_manifest_has_the_fields_of_version_1(tmp_path):
    vectors(models.tiny("llama", **benches.SMALL), tmp_path, "attention", "--position", 3)
    manifest = read(tmp_path)[0]
    of_version_1 = {
        "program": "version descriptors descriptor_count outcome token position top_k token_count "
        "weights weights_beats cache cache_stride context rope input logits trace trace_beats",
        "descriptor": "opcode flags width layer heads kv_heads head_size epsilon norm_weight "
        "norm_bias port_stride q_norm k_norm first_row row_count positions position_count balance "
        "matrix",
    }
    for part, fields in of_version_1.items():
        assert set(fields.split()) <= manifest[part].keys()


def test_version_2_gives_each_position_of_a_pass_its_own_files(tmp_path):
    model = models.tiny("llama", **benches.SMALL)
    vectors(model, tmp_path, "mlp", "--ids", "5,9,2", "--pass-tokens", 2)
    manifest, files, data = read(tmp_path)
    assert (manifest["version"], manifest["program"]["more_positions"]) == (2, 1)
    assert [name for role, name in files if role in ("input", "expected")] == [
        *("residual.0", "residual.1", "mlp_norm.0", "gate.0", "up.0", "mid.0", "down.0"),
        *("output.0", "mlp_norm.1", "gate.1", "up.1", "mid.1", "down.1", "output.1"),
    ]
    golden = zynqlm_golden.Model(model).run([5, 9, 2])["layer.0.output"]
    for index in (0, 1):
        np.testing.assert_array_equal(data["expected", f"output.{index}"], golden[1 + index])
    said = vectors(model, tmp_path, "mlp", "--position", 2, "--pass-tokens", 4, status=1).stderr
    assert "a pass of 4 positions can't end at position 2" in said


def test_only_earlier_vectors_are_replaced(tmp_path):
    model = models.tiny("llama", **benches.SMALL)
    (tmp_path / "notes.txt").write_text("mine")
    assert "is not a set of test vectors" in vectors(model, tmp_path, "mlp", status=1).stderr

    folder = tmp_path / "vectors"
    vectors(model, folder, "mlp")
    (folder / "bench.sv").write_text("mine")
    assert "no layer 7" in vectors(model, folder, "attention", "--layer", 7, status=1).stderr
    assert read(folder)[0]["kernel"] == "mlp"
    vectors(model, folder, "attention", "--position", 0)
    named = {file[kind] for file in read(folder)[0]["files"] for kind in ("bin", "hex")}
    assert {path.name for path in folder.iterdir()} == {*named, "manifest.json", "bench.sv"}

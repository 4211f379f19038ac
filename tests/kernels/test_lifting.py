"""`zynqlm hls --kernel`: a folder that stands alone."""

import json
import os
import subprocess

import pytest

from support import benches, models, needs
from support.vitis_stand_in import Vitis
from zynqlm.csim.hls import lifting, rules
from zynqlm_tools.boards import load_board
from zynqlm_tools.errors import ZynqlmError


def write(kernel, folder, model=None):
    said = []
    lifting.write(kernel, folder, load_board(), model, None, [], said.append)
    return "\n".join(said)


@pytest.mark.parametrize("kernel", [name for name in lifting.STAND_INS if name != "mlp"])
def test_each_kernel_passes_its_bench_alone(tmp_path, kernel):
    write(kernel, tmp_path)
    halves = {kernel, "gated_output"} if kernel == "attention" else {kernel}
    assert {path.stem for path in tmp_path.glob("*.cpp")} & {*lifting.STAND_INS} == halves
    lifting.run_bench(tmp_path)


def test_a_model_without_the_kernel_gives_no_vectors(tmp_path):
    with pytest.raises(ZynqlmError, match="has no layer with delta_net"):
        write("delta_net", tmp_path, models.tiny("llama", **benches.SMALL))


def test_the_readmes_command_builds_a_bench_that_notices_a_fault(tmp_path):
    folder = tmp_path / "my mlp"
    assert "layer 0" in write("mlp", folder, models.tiny("llama", **benches.SMALL))
    assert rules.violations(lifting.design("mlp", folder), 250) == []
    [line] = (line for line in (folder / "README.txt").read_text().split("\n") if "c++" in line)
    needs.program("c++")
    quick = line.replace("-O2", "-O0")
    assert subprocess.check_output(quick, shell=True, cwd=folder, text=True) == "PASS .\n"

    source = folder / "mlp.cpp"
    source.write_text(source.read_text().replace("x / (1.0F +", "x / (1.001F +"))
    with pytest.raises(ZynqlmError, match="activation differs from the recording"):
        lifting.run_bench(folder)
    assert "mlp.cpp had been edited, and is kept as mlp.cpp.edited-1" in write("mlp", folder)
    assert "1.001F" in (folder / "mlp.cpp.edited-1").read_text() and (folder / "bench").exists()


def test_vitis_gets_the_kernel_if_it_is_there(tmp_path, monkeypatch):
    path = os.pathsep.join(each for each in os.get_exec_path() if "vitis" not in each.lower())
    monkeypatch.setenv("PATH", path)
    arguments = ["hls", "--kernel", "mlp", "-o", tmp_path / "out", "--json"]
    report = json.loads(benches.command(*arguments).stdout)
    assert (report["top"], report["ip"]) == ("zl_mlp", None) and report["area"]["lut"] < 30_000

    tool = Vitis(tmp_path, monkeypatch, lifted="zl_mlp").tool
    report = json.loads(benches.command(*arguments).stdout)
    assert report["ip"] == str(tmp_path / "out/project/solution/impl/ip") and not report["warnings"]
    added = [call[2] if call[1] == "-tb" else call[1] for call in tool.calls("add_files")]
    assert sorted(added) == sorted(path.name for path in (tmp_path / "out").glob("*.cpp"))


def test_anothers_folder_is_left_alone(tmp_path):
    (tmp_path / "mlp.cpp").write_text("mine")
    with pytest.raises(ZynqlmError, match="won't overwrite"):
        write("mlp", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]

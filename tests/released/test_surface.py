"""The flags, Python names, JSON fields and make targets in 0.1.0's manual are still there.

If a test here fails, users' programs fail too: mend the code, and never edit surface.json.
"""

import json
import os
import pkgutil
import re
import subprocess
import sys

import pytest

from support import benches, needs, surface

PINNED = json.loads((surface.RELEASED / "surface.json").read_text())


@pytest.mark.parametrize("name", PINNED["commands"])
def test_a_command_takes_what_it_took(name):
    then, now = PINNED["commands"][name], surface.commands()[name]
    assert now["arguments"][: len(then["arguments"])] == then["arguments"]
    assert now["required"] <= then["required"]
    for flag, values in then["flags"].items():
        assert set(values) <= set(now["flags"][flag]), flag


def test_python_s_names_take_what_they_took():
    names = surface.python_names()
    for name, then in PINNED["python"].items():
        now = names[name]
        assert [each for each in then if each not in now and f"{each}=" not in now] == [], name
        if name != "Options" and not name.endswith("Error"):
            assert [each for each in now if each not in then and each[-1] not in "=*"] == [], name


@pytest.mark.parametrize("name", PINNED["reports"])
def test_a_report_has_the_fields_that_it_had(name, tmp_path, monkeypatch):
    if name == "bench":
        benches.need_verilator()
    monkeypatch.chdir(tmp_path)
    assert set(PINNED["reports"][name]) - set(surface.report(name)) == set()


def test_the_other_modules_that_the_manual_named():
    assert pkgutil.resolve_name("zynqlm.virtual:VirtualBoard")
    image = pkgutil.resolve_name("zynqlm_tools.weights_image:WeightsImage")
    weights = image(surface.BUNDLE / "weights.bin")
    assert len(weights.blocks(weights.descriptors[3], 2))
    benches.need_verilator()
    subprocess.run([sys.executable, "-m", "zynqlm.verilator"], check=True, capture_output=True)


def test_make_has_its_targets_and_settings():
    rules = subprocess.run(
        ["make", "--print-data-base", "--question", "--no-builtin-rules", "help"],
        cwd=needs.ROOT,
        env={"PATH": os.environ["PATH"]},
        capture_output=True,
        text=True,
    ).stdout
    with_recipes = re.findall(r"^([\w-]+):.*\n(?:#.*\n)*\t|^([\w-]+): \S", rules, re.MULTILINE)
    assert set(PINNED["make"]["targets"]) - {a or b for a, b in with_recipes} == set()
    settings = re.findall(r"\$\((\w+)\)|^CSIM_(\w+) :=", rules, re.MULTILINE)
    assert set(PINNED["make"]["settings"]) - {a or b for a, b in settings} == set()

"""A bundle of the first release, which every later version must open, inspect and run.

It is a one-layer llama with random weights in seven block types. Beside it is one whose weights
image is of version 2: a two-layer gemma3 in both IQ4 types, with a window of 5. Version 3's is a
qwen35 with a layer of each kind, in two pieces. The expected ids and log-probabilities are the
golden's, from the GGUF, on the prompt as transformers tokenizes it.
If a test here fails, users' bundles fail too: mend the reader, and never record the files again.
"""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from support import models, needs
from zynqlm import Board
from zynqlm.cli import main
from zynqlm_tools.export.exporter import export
from zynqlm_tools.inspection import inspect

BUNDLE = Path(__file__).with_name("pinned") / "bundle"
LATER = [BUNDLE.with_name(f"weights-{version}") for version in (2, 3)]
EXPECTED = {BUNDLE: BUNDLE.with_name("expected.json")} | {b: b.with_suffix(".json") for b in LATER}
each_bundle = pytest.mark.parametrize("bundle", EXPECTED, ids=lambda path: path.name)


@each_bundle
def test_it_is_intact(bundle):
    report = inspect(bundle)
    assert (report.obstacles, set(report.integrity.values())) == ([], {"intact"})
    assert (report.board, report.context, report.model["shape"]["hidden"]) == ("kv260", 64, 256)


@pytest.mark.parametrize("engine", ["pl", "cpu"])
@pytest.mark.parametrize("machine", ["native", "qemu"])
@each_bundle
def test_it_gives_the_recorded_ids(bundle, machine, engine):
    expected = json.loads(EXPECTED[bundle].read_text())
    if machine == "qemu":
        needs.program("qemu-system-aarch64")
    with Board.simulate(bundle, machine=machine, engine=engine) as board:
        reply = board.chat(expected["messages"], max_tokens=len(expected["ids"]), logprobs=1)
    assert (reply.mode, reply.engine) == ("model", engine)
    assert reply.usage.prompt_tokens == expected["prompt_tokens"]
    assert list(reply.ids) == expected["ids"]
    logprobs = [entry.logprob for entry in reply.logprobs]
    assert logprobs == pytest.approx(expected["logprobs"], abs=2e-3)


def test_its_selftest_passes():
    result = CliRunner().invoke(main, ["selftest", "--sim", str(BUNDLE)], catch_exceptions=False)
    assert result.exit_code == 0, result.output


def test_export_knows_it_for_a_bundle_and_replaces_it(tmp_path):
    folder = shutil.copytree(BUNDLE, tmp_path / "bundle")
    export(models.tiny(), folder)
    report = inspect(folder)
    assert (report.obstacles, report.model["shape"]["layers"]) == ([], 2)

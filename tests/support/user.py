"""The `zynqlm` command as a user runs it, and the accuracy that it shows."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from support.distributions import divergences
from support.prose import PROSE
from support.variants import run_json
from zynqlm.reference.golden import Reference
from zynqlm_tools.template import Prompt

KL_BOUND = 1e-5
POSITIONS = 256


def zynqlm(*arguments):
    """What the command prints; it must succeed."""
    command = [sys.executable, "-m", "zynqlm", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert result.returncode == 0, result.stderr
    return result.stdout


def report(*arguments):
    return json.loads(zynqlm(*arguments, "--json"))


def golden_on_prose(gguf, positions=POSITIONS, as_exported=False):
    """The first ids of `PROSE`, repeated, and the golden's logits for the rows that are tokens."""
    reference = Reference(gguf, as_exported)
    text = PROSE * (1 + positions // POSITIONS)
    ids = reference.tokenizer.encode(Prompt.plain(text), add_bos=True)[:positions]
    assert len(ids) == positions
    return ids, reference.model.forward(ids)[:, : len(reference.tokenizer.vocabulary.pieces)]


def board_divergences(bundle, ids, golden_logits, engine, machine="native"):
    """KL(golden, board) at each position."""
    logits = board_logits(bundle, ids, engine, machine)
    return divergences(golden_logits, logits[:, : golden_logits.shape[1]])


def board_logits(bundle, ids, engine, machine="native"):
    """[position, vocabulary], from `zynqlm trace`."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "trace.npz"
        target = ["--sim", bundle, "--machine", machine, "--engine", engine]
        wanted = ["--ids", ",".join(map(str, ids)), "--only", "logits", "-o", output]
        assert run_json("trace", *target, *wanted)["engine"] == engine
        with np.load(output) as traced:
            return traced["logits"]

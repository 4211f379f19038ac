"""llama.cpp as an oracle, through its server on a loopback port."""

import contextlib
import http.client
import json
import socket
import subprocess
import tempfile
import time

import numpy as np

from support import needs
from support.distributions import log_softmax
from zynqlm_golden import Model

CONTEXT = 512
_START_SECONDS = 300


class LlamaCpp:
    def __init__(self, port):
        self.port = port

    def request(self, path, body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 600)) as link:
            link.request("POST" if body else "GET", path, json.dumps(body) if body else None)
            response = link.getresponse()
            content = response.read()
        if response.status != 200:
            raise ConnectionError(f"{path}: {response.status} {content[:500]}")
        return json.loads(content.decode(errors="replace"))

    def tokenize(self, text):
        return self.request("/tokenize", {"content": text, "add_special": True})["tokens"]

    def chat_ids(self, text):
        """One user turn in the GGUF's template."""
        messages = [{"role": "user", "content": text}]
        return self.tokenize(self.request("/apply-template", {"messages": messages})["prompt"])

    def greedy(self, ids, count):
        """The ids and the text of the reply."""
        reply = self._complete(ids, n_predict=count, return_tokens=True)
        return reply["tokens"], reply["content"]

    def logprobs(self, ids, count):
        """{id: log-probability} of the best tokens to follow `ids`."""
        # The server reports nothing for a token that is part of a character, so one is forced.
        letter = self.request("/tokenize", {"content": "a"})["tokens"][0]
        reply = self._complete(ids, n_predict=1, n_probs=count, logit_bias=[[letter, 1000]])
        best = reply["completion_probabilities"][0]["top_logprobs"]
        return {entry["id"]: entry["logprob"] for entry in best}

    def _complete(self, ids, **options):
        request = {"prompt": [int(id_) for id_ in ids], "temperature": 0, "repeat_penalty": 1}
        return self.request("/completion", request | options)


@contextlib.contextmanager
def serve(gguf):
    """The cache is float32: a K bias of 130 leaves f16 too few bits for a close comparison."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [needs.program("llama-server"), "-m", gguf, "--host", "127.0.0.1", "--port", port]
    command += ["-t", 1, "-c", CONTEXT, "-np", 1, "-fa", "off", "-ctk", "f32", "-ctv", "f32"]
    command += ["--no-warmup", "--fit", "off"]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        try:
            server, deadline = LlamaCpp(port), time.monotonic() + _START_SECONDS
            while not _is_up(server):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise AssertionError(f"llama.cpp did not load {gguf}:\n{log.read()[-3000:]}")
                time.sleep(0.05)
            yield server
        finally:
            process.kill()
            process.wait()


def assert_same_distribution(server, gguf, ids, tolerance):
    ours = log_softmax(Model(gguf, context=CONTEXT).forward(ids)[-1])
    theirs = server.logprobs(ids, 20)
    assert len(theirs) == 20
    np.testing.assert_allclose(list(theirs.values()), ours[list(theirs)], atol=tolerance)


def _is_up(server):
    try:
        return server.request("/health")["status"] == "ok"
    except ConnectionError:
        return False

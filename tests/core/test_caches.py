"""Cache maintenance, on a machine whose CPU sees DDR only through it. Every call is needed."""

import functools
import re

import numpy as np
import pytest

from support import bundles, models, needs, rtl_tools
from support.variants import connected, edited_sources, full_bundle
from zynqlm import ZynqlmError
from zynqlm.checks import selftest
from zynqlm.checks.tracer import Tracer
from zynqlm.client import wire
from zynqlm.client.prompt_request import Form
from zynqlm.client.stream import Stream
from zynqlm.client.wire import ENGINES
from zynqlm_tools import layout

M = layout.load("messages")
WRITE_MICROCODE = ("fabric_pass.c", "measure.c")
CALLS = [
    (str(path.relative_to(needs.ROOT)), call)
    for folder in ("core", "cpu")
    for path in sorted((needs.ROOT / "firmware" / folder).rglob("*.c"))
    for call in re.findall(r"\bzl_cache_(?:clean|invalidate)\([^;]*;", path.read_text())
]


def branch_a_conversation(connection):
    """The second prompt goes on in a copy of the first one's start."""
    for ids in ([*range(20, 60)], [*range(20, 55), 7, 8]):
        options = {"max_tokens": 1, "temperature": 0, "logprobs": 3}
        reply = Stream(connection, ids, options, Form(is_ids=True), False, 0).reply
    assert reply.usage.cached_tokens == 35
    return [[best.logprob for best in reply.logprobs[0].top]]


def time_some_reads(connection):
    request = M.ZlTimeReads(words=64, fetches=1)
    answer = connection.ask(M.ZL_MSG_TIME_READS, bytes(request), M.ZL_MSG_TIMED)
    return [wire.split(M.ZlTimed, answer)[0].beats]


def observe(**options):
    """All that a host can see of a few tokens that pass from one engine to the other."""
    seen = []
    # The HLS kernels read the descriptors that the firmware copies for weights in two pieces.
    bundle = bundles.in_two_pieces() if options["fabric"] == "hls" else bundles.tiny()
    with connected(bundle, **options) as (_, connection):
        tracer = Tracer(connection)
        for position, engine in enumerate(["pl", "pl", "cpu", "pl"]):
            connection.engine = ENGINES[engine]
            outcome = tracer.forward(10 + position, position, tracer.stages)
            seen += [outcome.ids, outcome.logits, *tracer.read(tracer.stages)]
        seen += branch_a_conversation(connection)
        if options["fabric"] == "rtl":
            seen.append(time_some_reads(connection))
    return np.concatenate(seen)


@functools.cache
def coherent(fabric):
    if fabric == "rtl":
        rtl_tools.tool()
    return observe(fabric=fabric)


@pytest.mark.parametrize("fabric", ["hls", "rtl"])
def test_split_views_change_nothing(fabric):
    assert CALLS
    assert np.array_equal(coherent(fabric), observe(fabric=fabric, split_caches=True))


def test_selftest_passes_on_split_views_also_after_its_own_writes():
    with connected(full_bundle(models.tiny()), split_caches=True) as (_, connection):
        checks = [*selftest.run(connection), *selftest.run(connection)]
    assert {check.verdict for check in checks} == {"ok", "measured"}


@pytest.mark.parametrize(("file", "call"), CALLS)
def test_removing_any_call_shows(tmp_path, file, call):
    root = edited_sources(tmp_path, file, call, ";")
    fabric = "rtl" if file.endswith(WRITE_MICROCODE) else "hls"
    expected = coherent(fabric)
    try:
        assert not np.array_equal(observe(fabric=fabric, split_caches=True, root=root), expected)
    except ZynqlmError as error:
        assert "engine stopped at" in str(error)

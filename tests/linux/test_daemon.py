"""zynqlmd, the very program that a board gets, under qemu-user."""

import contextlib
import functools
import grp
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support import bundles, chat_models, models, needs
from support.variants import full_bundle, run, run_json
from zynqlm import Board, ZynqlmError
from zynqlm.builds.firmware import linux_firmware
from zynqlm.client.connection import Connection
from zynqlm.client.wire import M
from zynqlm.link import Link

RELEASED_BUNDLE = needs.ROOT / "tests/export/pinned/bundle"
GREEDY = {"max_tokens": 6, "temperature": 0}

program = functools.cache(linux_firmware)


def command(*words):
    return [needs.program("qemu-aarch64"), "-cpu", "cortex-a53", program(), *map(str, words)]


@contextlib.contextmanager
def zynqlmd(*words, ending=signal.SIGTERM):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(*words), **pipes) as process:
        try:
            process.port = process.stdout.readline().strip()
            assert process.port, process.stderr.read()
            yield process
        finally:
            process.send_signal(ending)


def refusal(*words):
    done = subprocess.run(command(*words), capture_output=True, text=True, timeout=60)
    assert (done.returncode in (1, 2), done.stdout) == (True, "")
    return done.stderr


def connect(port):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(60)
    connection.connect(port)
    return connection


def hear(connection, wanted):
    said = b""
    while wanted not in said:
        said += (more := connection.recv(4096))
        assert more, said
    return said


@pytest.fixture(scope="module")
def bundle():
    return full_bundle(models.tiny())


@pytest.fixture(scope="module")
def port(bundle):
    with zynqlmd(bundle) as process:
        yield process.port


def test_it_gives_the_bits_of_the_bare_metal_firmware(bundle, port):
    needs.program("qemu-system-aarch64")
    options = {"max_tokens": 8, "temperature": 1, "seed": 3, "logprobs": 3}
    with Board.simulate(bundle, machine="qemu", engine="cpu") as board:
        expected = board.generate("Once upon a time", **options)
    with Board(port) as board:
        reply = board.generate("Once upon a time", **options)
        assert board.info.machine == "linux"
    assert len(reply.ids) == 8
    assert (reply.ids, reply.logprobs, reply.engine) == (expected.ids, expected.logprobs, "cpu")


def test_it_passes_the_selftest(port):
    assert "mlp" in run("selftest", "--port", port).stdout


def test_a_client_is_told_why_there_is_no_fabric(port):
    said = run("prompt", "--port", port, "--engine", "pl", "Once", status=1).stderr
    assert "no Zynq UltraScale+" in said
    assert "--bitstream" not in said


def test_a_second_client_is_told_that_the_board_is_busy(port):
    with Board(port) as board:
        with pytest.raises(ZynqlmError, match="busy"):
            Board(port)
        assert board.generate("Once", **GREEDY).ids


def test_a_client_that_dies_in_a_reply_frees_the_board(port):
    with connect(port) as first:
        first.sendall(b"SET TEMPERATURE 2\rRAW_PROMPT Once upon\rTOKENIZE unwanted\r")
        hear(first, b"Once upon\r\n")
    with connect(port) as second:
        second.sendall(b"HELP\r")
        said = hear(second, b"Ctrl-C stops")
    assert b"tokens in" not in said
    assert b"unwanted" not in said


def test_by_default_only_its_user_can_connect(port):
    assert (Path(port).is_socket(), Path(port).stat().st_mode & 0o777) == (True, 0o600)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_under_sudo_the_socket_is_the_user_s(monkeypatch):
    monkeypatch.setenv("SUDO_UID", "1234")
    with zynqlmd(bundles.tiny()) as process:
        assert Path(process.port).stat().st_uid == 1234


def test_a_group_can_be_admitted_and_a_tcp_port_asked_for(tmp_path):
    group = grp.getgrgid(os.getgid()).gr_name
    with zynqlmd(bundles.tiny(), "--listen", tmp_path / "link", "--group", group):
        assert (tmp_path / "link").stat().st_mode & 0o777 == 0o660
    assert "no group" in refusal(bundles.tiny(), "--listen", tmp_path / "link", "--group", "no one")
    assert list(tmp_path.iterdir()) == []
    tcp = (bundles.tiny(), "--listen", "127.0.0.1:0")
    assert "only a Unix socket" in refusal(*tcp, "--group", group)
    with zynqlmd(*tcp) as process, Board(process.port) as board:
        assert (process.port[:19], board.info.machine) == ("socket://127.0.0.1:", "linux")


def test_a_client_gets_none_of_the_last_one_s_settings(port):
    def settings_after(line):
        with connect(port) as client:
            client.sendall(line + b"\r")
            return re.search(rb"TEMPERATURE [\d.]+,.*", hear(client, b"ENGINE auto\r\n"))[0]

    defaults = settings_after(b"SET")
    assert b"SEED 1234" in settings_after(b"SET SEED 1234")
    assert settings_after(b"SET") == defaults


@pytest.mark.parametrize(
    ("kind", "payload"),
    [
        (M.ZL_MSG_REVISE, bytes(M.ZlRevise())),
        (M.ZL_MSG_FORWARD, bytes(M.ZlForward(position=1))),
        (M.ZL_MSG_FETCH, bytes(M.ZlFetchRequest()) + bytes(M.ZlRange(0, 1))),
    ],
    ids=["revise", "forward", "fetch"],
)
def test_a_client_cannot_go_on_where_the_last_one_stopped(port, kind, payload):
    def is_served(link):
        link.send(kind, payload)
        while (ending := link.receive(60).type) not in (M.ZL_MSG_DONE, M.ZL_MSG_ERROR):
            pass
        return ending == M.ZL_MSG_DONE

    with Board(port) as board:
        board.generate("Once upon", logit_bias={5: 1}, top_k=0, max_tokens=2, seed=1)
        assert is_served(board._connection.link)
    with Link.open(port) as link:
        assert not is_served(link)


def test_the_cache_tells_nothing_of_the_last_client_s_prompt(port):
    for _ in range(2):
        with Board(port) as board:
            replies = [board.generate("A secret word", max_tokens=1) for _ in range(2)]
        assert [reply.usage.cached_tokens > 0 for reply in replies] == [False, True]


def test_a_hybrids_checkpoints_serve_a_client_and_not_the_next():
    options = {"logprobs": 2, "draft": 3, **GREEDY}
    with zynqlmd(chat_models.hybrid("qwen35")) as process:
        for _ in range(2):
            with Board(process.port) as board:
                assert board.info.conversations > 1
                cold, warm = (board.generate("A secret word", **options) for _ in range(2))
            assert (cold.usage.cached_tokens, cold.logprobs) == (0, warm.logprobs)
            assert warm.usage.cached_tokens == warm.usage.prompt_tokens - 1


def test_files_that_change_under_it_change_no_reply(bundle, tmp_path):
    live = shutil.copytree(bundle, tmp_path / "live")
    options = {"max_tokens": 2, "temperature": 0, "logprobs": 1, "cache_prompt": False}
    with zynqlmd(live) as process, Board(process.port) as board:
        before = board.generate("Once", **options)
        (live / "weights.bin").write_bytes(bytes((live / "weights.bin").stat().st_size))
        (live / "tokenizer.bin").write_bytes(b"")
        assert board.generate("Once", **options).logprobs == before.logprobs


def test_a_released_bundle_on_a_unix_socket_that_goes_with_the_program(tmp_path):
    path = tmp_path / "a link"
    with zynqlmd(RELEASED_BUNDLE, "--listen", path, ending=signal.SIGKILL):
        assert "Stop the program" in refusal(RELEASED_BUNDLE, "--listen", path)
    assert path.is_socket()  # it was killed
    with zynqlmd(RELEASED_BUNDLE, "--listen", path) as process:
        assert (process.port, path.stat().st_mode & 0o777) == (str(path), 0o600)
        with Board(process.port) as board, Board.simulate(RELEASED_BUNDLE, engine="cpu") as native:
            assert board.generate("Once", **GREEDY).ids == native.generate("Once", **GREEDY).ids
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
    assert not path.exists()


def test_a_tty():
    ours, theirs = os.openpty()
    with (
        os.fdopen(ours, "r+b", buffering=0) as terminal,
        os.fdopen(theirs, "rb"),
        zynqlmd(bundles.tiny(), "--listen", os.ttyname(theirs)),
    ):
        terminal.write(b"TOKENIZE a\r")
        assert b"zynqlm> TOKENIZE a\r\n" in iter(terminal.readline, b"")


def test_the_console_answers_every_line_of_a_script_and_ends():
    script = "SET MAX_TOKENS 2\n" + "RAW_PROMPT Once\n" * 2 + "TOKENIZE " + "a" * 3000 + "\nHELP"
    words = command(bundles.tiny(), "--console")
    done = subprocess.run(words, input=script, capture_output=True, text=True, errors="replace")
    assert (done.returncode, done.stdout.count("tokens in")) == (0, 2)
    assert "Ctrl-C stops" in done.stdout
    assert "using the cpu engine" in done.stderr


@pytest.mark.parametrize("where", ["0.0.0.0:0", ":0", "[::]:0", "192.0.2.1:0", "board:0"])
def test_only_the_loopback_address_is_listened_on(where):
    said = refusal(bundles.tiny(), "--listen", where)
    assert "ssh -L" in said
    assert "zynqlm serve" in said


def test_bad_input_is_named_and_nothing_is_lost(tmp_path):
    copy = shutil.copytree(bundles.tiny(), tmp_path / "copy")
    assert "is no socket" in refusal(copy, "--listen", copy / "plan.bin")
    assert "HOST:PORT" in refusal(copy, "--listen", "127.0.0.1:70000")
    assert "HOST:PORT" in refusal(copy, "--listen", "7260")
    assert "no plan.bin" in refusal(tmp_path)
    assert "A bundle is a folder" in refusal(copy / "weights.bin")
    assert "usage" in refusal()
    os.truncate(copy / "weights.bin", 5000)
    assert "weights.bin is damaged" in refusal(copy)
    with (copy / "plan.bin").open("r+b") as plan:
        plan.seek(40)
        plan.write(b"!")
    assert "plan.bin is damaged" in refusal(copy)


def test_measure_reads_the_module_s_sensor_and_no_other(bundle, tmp_path):
    for number, (name, microwatts) in enumerate([("ina226", 1), ("ina260_u14", 6_250_000)]):
        (sensor := tmp_path / f"hwmon{number}").mkdir()
        (sensor / "name").write_text(f"{name}\n")
        (sensor / "power1_input").write_text(f"{microwatts}\n")
    with zynqlmd(bundle, "--sensors", tmp_path) as daemon:
        found = run_json("measure", "--port", daemon.port, "--position", 3, "--prompt-tokens", 2)
    assert (found["idle_watts"], found["watts"], found["token"]) == (6.25, 6.25, None)
    assert found["joules_per_token"] == pytest.approx(6.25 / found["tokens_per_second"])
    assert "The cpu engine has no counters" in found["evidence"]
    (sensor / "name").write_text("ams\n")
    with zynqlmd(bundle, "--sensors", tmp_path) as daemon, Connection(daemon.port) as connection:
        timed = connection.ask(M.ZL_MSG_TIME_PASS, bytes(M.ZlTimePass()), M.ZL_MSG_TIMED)
    assert M.ZlTimed.from_buffer_copy(timed).microwatts == 0


def test_weights_in_two_pieces_give_the_reply_of_one(port):
    replies = []
    with zynqlmd(bundles.in_two_pieces()) as process:
        for each in (port, process.port):
            with Board(each) as board:
                replies.append(board.generate([7, 8, 9], logprobs=2, **GREEDY).logprobs)
    assert replies[0] == replies[1] != ()

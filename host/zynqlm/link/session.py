"""The host's side of a session, without any input or output: bytes and the time go in, bytes and
messages come out. It holds all of the link's timers, since the board only reacts."""

import ctypes
from dataclasses import dataclass

from zynqlm.link import diagnosis, frames
from zynqlm.link.frames import WIRE
from zynqlm.link.streams import Inbox, Message, Outbox, lead

_HEARTBEAT_S: float = WIRE.ZL_HEARTBEAT_MS / 1000
_IDLE_POLL_S = 2.0  # rare, because each answer takes the line from the tokens
_FIRST_POLL_S = 0.03
_LAST_POLL_S = 0.25
_POLL_AFTER_DAMAGE_S = 0.005
_LAST_WORDS_S = 1.5  # text that no frame follows for this long is the board's last word

# A line is hopeless when it carries this little, in spite of this many tries, in this time.
HOPELESS_S = 10.0
_HOPELESS_BYTES = 512
_HOPELESS_LOSSES = 8


@dataclass
class Statistics:
    """What has crossed the line in one session."""

    bytes_read: int = 0
    damaged_frames: int = 0
    replays_asked: int = 0
    replays_made: int = 0


@dataclass
class _Trouble:
    since: float
    progress: int
    losses: int = 0


class Session:
    def __init__(self, decoder: frames.Decoder, number: int, patience: float, now: float) -> None:
        self.statistics = Statistics()
        self._decoder = decoder
        self._number = number
        self._patience = patience
        self._outbox = Outbox()
        self._inbox = Inbox()
        self._status_due = False
        self._replay_round: int | None = None
        self._trouble: _Trouble | None = None
        self._drowned: tuple[float, int] | None = None  # when, and after how many bytes
        self._damage_unpolled = False
        self._poll_interval = _FIRST_POLL_S
        self._heard_at = self._byte_at = self._polled_at = self._written_at = self._busy_at = now

    def send(self, message: Message, now: float) -> None:
        self._outbox.waiting += message.encode()
        self._note_progress(now)

    def next_message(self) -> Message | None:
        return self._inbox.take()

    def goodbye(self) -> bytes:
        """Frees the board at once. Nothing answers it, so it goes out twice."""
        close = WIRE.ZlClose(WIRE.ZL_FRAME_CLOSE, WIRE.ZL_CLOSE_GOODBYE, session=self._number)
        return 2 * frames.encode(bytes(close), self._number)

    def feed(self, data: bytes, now: float) -> None:
        """Takes bytes from the line. Raises if the board has ended the session."""
        self.statistics.bytes_read += len(data)
        self._byte_at = now
        tail, echoes = self._decoder.tail, self._decoder.host_frames
        bodies = self._decoder.feed(data)
        if self._decoder.host_frames > echoes:
            raise diagnosis.echoing_line()
        for body in bodies:
            if body is None:
                self.statistics.damaged_frames += 1
                self._damage_unpolled = True
                self._note_loss(now)
            elif body[0] & WIRE.ZL_FRAME_DATA and len(body) >= WIRE.ZL_DATA_HEADER_BYTES:
                self._take_data(body, now)
            elif body[0] == WIRE.ZL_FRAME_STATUS and len(body) >= ctypes.sizeof(WIRE.ZlLinkStatus):
                self._take_status(body, now)
            elif body[0] == WIRE.ZL_FRAME_CLOSE and len(body) >= ctypes.sizeof(WIRE.ZlClose):
                close = WIRE.ZlClose.from_buffer_copy(body)
                if close.session == self._number:
                    raise diagnosis.last_words(tail + data) or diagnosis.closed(close.reason)

    def output(self, now: float) -> bytes:
        """The bytes to write now. Raises if the board or the line is given up."""
        self._check_health(now)
        bodies = list(iter(self._outbox.next_body, None))
        poll = now >= self._poll_time()
        if poll:
            self._polled_at = now
            self._damage_unpolled = False
            self._poll_interval = min(1.5 * self._poll_interval, _LAST_POLL_S)
        if poll or self._status_due or now >= self._written_at + _HEARTBEAT_S:
            bodies.append(self._status(poll))
        if bodies:
            self._written_at = now
        return b"".join(frames.encode(body, self._number) for body in bodies)

    def next_timer(self) -> float:
        """When `output` must be called, if nothing arrives before."""
        return min(self._poll_time(), self._written_at + _HEARTBEAT_S)

    def _poll_time(self) -> float:
        if self._damage_unpolled:
            return self._polled_at + _POLL_AFTER_DAMAGE_S
        if self._outbox.waiting or self._trouble:
            return max(self._polled_at, self._busy_at) + self._poll_interval
        if self._decoder.tail:
            return max(self._polled_at, self._byte_at) + self._poll_interval
        return max(self._heard_at + _IDLE_POLL_S, self._polled_at + _HEARTBEAT_S)

    def _status(self, poll: bool) -> bytes:
        status = WIRE.ZlLinkStatus(
            kind=WIRE.ZL_FRAME_STATUS,
            flags=WIRE.ZL_STATUS_POLL if poll else 0,
            round=self._outbox.round,
            session=self._number,
            received=self._inbox.received,
            sent=self._outbox.sent,
        )
        if self._replay_round is not None:
            status.flags |= WIRE.ZL_STATUS_REPLAY
            status.replay_round = self._replay_round
            self.statistics.replays_asked += 1
        self._status_due, self._replay_round = False, None
        return bytes(status)

    def _take_data(self, body: bytes, now: float) -> None:
        self._heard_at = now
        if body[0] & WIRE.ZL_DATA_WANTS_STATUS:
            self._status_due = True
        known = lead(self._inbox.received, body[1] | body[2] << 8)
        if known < 0:
            self._ask_for_replay(body[0] & WIRE.ZL_DATA_ROUND_MASK, now)
        elif fresh := body[WIRE.ZL_DATA_HEADER_BYTES + known :]:
            self._inbox.put(fresh)
            self._replay_round = None
            self._note_progress(now)

    def _take_status(self, body: bytes, now: float) -> None:
        status = WIRE.ZlLinkStatus.from_buffer_copy(body)
        if status.session != self._number:
            return
        self._heard_at = now
        before = self._outbox.acknowledged
        if not self._outbox.acknowledge(status.received):
            return
        if self._outbox.acknowledged > before:
            self._note_progress(now)
        if status.flags & WIRE.ZL_STATUS_REPLAY and status.replay_round == self._outbox.round:
            self._outbox.replay()
            self.statistics.replays_made += 1
            self._note_loss(now)
        if lead(status.sent, self._inbox.received) > 0:
            self._ask_for_replay(status.round, now)
        elif not status.flags and not self._outbox.waiting:
            self._trouble = None
            self._poll_interval = _FIRST_POLL_S
        if status.flags & WIRE.ZL_STATUS_POLL:  # the board polls only when it has seen damage
            self._damage_unpolled = True
            self._note_loss(now)

    def _ask_for_replay(self, board_round: int, now: float) -> None:
        self._status_due, self._replay_round = True, board_round
        self._note_loss(now)

    def _progress(self) -> int:
        return self._inbox.received + self._outbox.acknowledged

    def _note_progress(self, now: float) -> None:
        self._busy_at = now
        self._poll_interval = _FIRST_POLL_S

    def _note_loss(self, now: float) -> None:
        self._trouble = self._trouble or _Trouble(now, self._progress())
        self._trouble.losses += 1

    def _check_health(self, now: float) -> None:
        silence = now - self._heard_at
        if silence > _LAST_WORDS_S and (error := diagnosis.last_words(self._decoder.tail)):
            raise error
        if (trouble := self._trouble) and now - trouble.since > HOPELESS_S:
            carried = self._progress() - trouble.progress
            # Without a byte in the last moments the board is busy, which is judged below.
            still_trying = now - self._byte_at < 2 * _HEARTBEAT_S
            if carried < _HOPELESS_BYTES and trouble.losses >= _HOPELESS_LOSSES:
                if still_trying:
                    raise diagnosis.hopeless_line(carried, HOPELESS_S)
                self._drowned = now, carried
            self._trouble = _Trouble(now, self._progress())
        if silence > self._patience + _IDLE_POLL_S:
            # A board that gets only noise can take it for typing, and then leaves the session.
            if self._drowned and self._drowned[0] > self._heard_at:
                raise diagnosis.hopeless_line(self._drowned[1], HOPELESS_S)
            raise diagnosis.silent_board(silence, self._decoder.tail)

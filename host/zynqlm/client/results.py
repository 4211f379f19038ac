"""What a `Board` takes and returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypedDict

Engine = Literal["auto", "pl", "cpu"]
Mode = Literal["model", "echo", "bytes"]


class Guide(Protocol):
    """Decides which tokens a reply may have, as a grammar does.

    It is shown a thought and its marks only if it has an attribute `sees_thought` that is true.
    """

    def accept(self, token: int) -> bool:
        """Consumes the token if it may come next. Otherwise nothing changes."""

    def allowed(self) -> bytes:
        """What may come next: token t is bit t % 8 of byte t // 8."""

    def forced(self) -> Sequence[int]:
        """The tokens that must come next, if it knows any. Each then goes through `accept`."""


class Options(TypedDict, total=False):
    """How to generate. A sampling option that is absent or None has the model's own default."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop: str | Sequence[str] | None
    logprobs: int | None
    min_p: float | None
    presence_penalty: float | None
    frequency_penalty: float | None
    repetition_window: int | None
    logit_bias: Mapping[int, float] | None
    ignore_eos: bool | None
    prompt_logprobs: int | None
    cache_prompt: bool | None
    draft: int | None
    guide: Guide | None
    record_passes: bool | None
    temperature_last: bool | None
    allow_echo: bool | None


@dataclass(frozen=True, slots=True)
class Token:
    """A token of the board's vocabulary. Its bytes may be only part of a character."""

    id: int
    piece: bytes
    special: bool = field(default=False, compare=False, repr=False)
    stop: bool = field(default=False, compare=False, repr=False)

    @property
    def text(self) -> str:
        """The piece as text, with `\\xNN` for each byte that is not in a whole character."""
        return self.piece.decode("utf-8", "backslashreplace")


@dataclass(frozen=True, slots=True)
class Logprob:
    """A token's log-probability over the whole vocabulary, before any sampling option acts."""

    token: Token
    logprob: float
    top: tuple["Logprob", ...] = ()


@dataclass(frozen=True, slots=True)
class Chunk:
    """One step of a reply. Its text is whole characters, and may be empty.

    `id` is None for text that was held back and comes without a new token. `in_thought` also
    holds for a token of a thought that has no text.
    """

    id: int | None
    content: str = ""
    reasoning_content: str = ""
    logprob: Logprob | None = None
    in_thought: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Usage:
    """Token counts. `completion_tokens` includes the stop token and `reasoning_tokens`."""

    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    reasoning_tokens: int


@dataclass(frozen=True)
class Timings:
    """By the board's clock. A rate is 0 when there was nothing to time.

    If `simulated`, a virtual board took these times, and they say nothing of a real one's.
    """

    prefill_seconds: float
    decode_seconds: float
    prefill_tokens_per_second: float
    decode_tokens_per_second: float
    decode_passes: int = 0
    draft_n: int = 0
    draft_n_accepted: int = 0
    simulated: bool = False


@dataclass(frozen=True)
class Pass:
    """One run over the weights, for `positions` tokens from `position` on.

    The last `heads` of them ran the head, the last `drafted` were guesses, and it gave `sampled`
    tokens of the reply.
    """

    position: int
    positions: int
    heads: int
    drafted: int
    sampled: int


@dataclass(frozen=True)
class Reply:
    """A finished reply. Unless `mode` is "model", it is the prompt echoed and not an answer."""

    content: str
    reasoning_content: str
    ids: tuple[int, ...]
    finish_reason: Literal["stop", "length", "cancelled"]
    usage: Usage
    timings: Timings
    logprobs: tuple[Logprob, ...] | None
    mode: Mode
    engine: Literal["pl", "cpu"] | None
    seed: int
    stop_string: str | None = None
    prompt_logprobs: tuple[Logprob, ...] | None = None
    revisions: int = 0
    passes: tuple[Pass, ...] | None = None


@dataclass(frozen=True)
class Info:
    """What a board is and holds. `warnings` are sentences for its user."""

    model: str
    architecture: str
    context: int
    has_chat_template: bool
    mode: Mode
    engine: Literal["pl", "cpu"] | None
    machine: str
    firmware: str
    warnings: tuple[str, ...]
    conversations: int = 1
    defaults: Mapping[str, float] = field(default_factory=dict, hash=False)

    @property
    def is_virtual(self) -> bool:
        return self.machine in ("native", "qemu")

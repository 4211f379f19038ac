"""Makes the replies that a request asks for, one after another, on the board's thread."""

import dataclasses
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from zynqlm.client.board import Board
from zynqlm.client.results import Chunk, Logprob, Options, Reply, Token
from zynqlm.client.stream import Stream
from zynqlm.server import constraint, prompts
from zynqlm.server.bodies.chat import Chat
from zynqlm.server.bodies.generating import Generating
from zynqlm.server.bodies.text import Completing, Completion, Pieces
from zynqlm.server.calls import forms
from zynqlm.server.calls.parser import Call, CallParser
from zynqlm.server.constraint import Constraint
from zynqlm.server.guide import GrammarGuide, Vocabulary
from zynqlm_tools.errors import ContextError


@dataclass(frozen=True)
class Begun:
    """The board has taken a prompt. `index` counts the request's replies."""

    index: int
    prompt_tokens: int


@dataclass(frozen=True)
class Echo:
    """The prompt, before its reply. Its first token has no log-probability."""

    text: str
    tokens: list[Token]
    logprobs: tuple[Logprob, ...]


@dataclass(frozen=True)
class Step:
    chunk: Chunk
    calls: tuple[Call, ...] = ()


@dataclass(frozen=True)
class Finished:
    """`reply.content` is without the calls, and `begun` is the message that it continues."""

    reply: Reply
    finish_reason: str
    prompt: str
    calls: tuple[Call, ...] = ()
    begun: str = ""


Event = Begun | Echo | Step | Finished


@dataclass(frozen=True)
class _Prompt:
    for_board: Any
    text: str
    tokens: list[Token]  # only where they are needed


class Replier:
    def __init__(self, board: Board, draft: int | None) -> None:
        self._board, self._draft = board, draft
        self._vocabularies: dict[tuple[bytes, ...], Vocabulary] = {}  # by their marks

    def events(self, wanted: Generating, allow_echo: bool) -> Iterator[Event]:
        """For each reply: Begun, perhaps an Echo, Steps, and Finished."""
        bias = prompts.bias_by_id(self._board, wanted.logit_bias)
        rules = constraint.of(wanted, self._board.template)
        begun = (wanted.begun_reply() if isinstance(wanted, Chat) else None) or ""
        echoes = isinstance(wanted, Completion) and wanted.echo
        for place, prompt in enumerate(self._prompts(wanted, echoes)):
            for choice in range(wanted.n):
                options = wanted.options(choice) | Options(
                    logit_bias=bias or None,
                    draft=self._draft,
                    allow_echo=allow_echo,
                    prompt_logprobs=wanted.best_tokens() if echoes else None,
                    guide=self._guide(rules, begun) if rules else None,
                )
                parser, marks = self._parser(wanted)
                with self._board.stream(prompt.for_board, **options) as stream:
                    yield Begun(place * wanted.n + choice, stream.prompt_tokens)
                    reading = _Reading(stream, prompt, parser, marks, begun, rules)
                    yield from reading.events(echoes, wanted.length() == 0)

    def _prompts(self, wanted: Generating, echoes: bool) -> Iterator[_Prompt]:
        if isinstance(wanted, Chat):
            rendered = prompts.render(self._board.template, wanted)
            lone_message = [message.for_template() for message in wanted.messages[:1]]
            yield _Prompt(rendered if self._board.template else lone_message, rendered.text, [])
        elif isinstance(wanted, Completing):
            yield from (self._raw_prompt(pieces, echoes) for pieces in wanted.prompt)

    def _raw_prompt(self, pieces: Pieces, echoes: bool) -> _Prompt:
        if len(pieces) == 1 and isinstance(text := pieces[0], str):
            return _Prompt(text, text, self._board.tokenize(text, special=True) if echoes else [])
        if 0 < (context := self._board.info.context) < (least := sum(p != "" for p in pieces)):
            message = f"The prompt has at least {least} tokens, and the context is {context}."
            raise ContextError(f"{message} Shorten it.", least, context)
        tokens = prompts.tokens(self._board, pieces, "prompt")
        return _Prompt([token.id for token in tokens], prompts.text_of(tokens), tokens)

    def _guide(self, rules: Constraint, begun: str) -> GrammarGuide:
        tokens, known = self._board.vocabulary(), self._vocabularies.get(rules.marks)
        if known is None or known.source is not tokens:
            known = self._vocabularies[rules.marks] = Vocabulary(tokens, rules.marks)
        return GrammarGuide(known, rules, begun)

    def _parser(self, wanted: Generating) -> tuple[CallParser | None, dict[int, str]]:
        """Also the tags that are special tokens, since the board leaves those out of its text."""
        if not isinstance(wanted, Chat) or not (functions := forms.functions_of(wanted)):
            return None, {}
        form = forms.form_of(self._board.template)
        tags = self._board.tokenize("".join(form.marks), special=True, add_bos=False)
        marks = {token.id: token.text for token in tags if token.special}
        return CallParser(form, functions, wanted.may_call_several), marks


@dataclass
class _Reading:
    """One reply on its way from the board."""

    stream: Stream
    prompt: _Prompt
    parser: CallParser | None
    marks: dict[int, str]
    begun: str
    rules: Constraint | None

    def events(self, echoes: bool, only_prompt: bool) -> Iterator[Event]:
        first = next(self.stream, None)  # by when the prompt's log-probabilities have come
        if echoes:
            yield Echo(self.prompt.text, self.prompt.tokens, self.stream.prompt_logprobs or ())
        if only_prompt:
            yield Finished(_without_tokens(self.stream.reply), "length", self.prompt.text)
            return
        content, thought = [], []
        for step in self._steps(first):
            content.append(step.chunk.content)
            thought.append(step.chunk.reasoning_content)
            if self.rules:
                for call in step.calls:
                    self.rules.check_call(call)
            yield step
        reply = dataclasses.replace(
            self.stream.reply, content="".join(content), reasoning_content="".join(thought)
        )
        calls = tuple(self.parser.calls) if self.parser else ()
        reason: str = reply.finish_reason
        if self.rules and reply.stop_string is not None:
            reason = "length"  # so that "stop" always means a reply that is in its format
        elif calls and reason == "stop":
            reason = "tool_calls"
        elif self.rules and reason == "stop":
            self.rules.check_answer(self.begun + reply.content)
        yield Finished(reply, reason, self.prompt.text, calls, self.begun)

    def _steps(self, first: Chunk | None) -> Iterator[Step]:
        chunks = itertools.chain([first] if first else [], self.stream)
        return self._with_calls(chunks, self.parser) if self.parser else map(Step, chunks)

    def _with_calls(self, chunks: Iterator[Chunk], parser: CallParser) -> Iterator[Step]:
        thought: list[str] = []  # while it is open
        for chunk in chunks:
            mark = "" if chunk.id is None else self.marks.get(chunk.id, "")
            if chunk.in_thought:
                thought.append(chunk.reasoning_content + mark)
                yield Step(dataclasses.replace(chunk, reasoning_content=thought[-1]))
            else:
                thought.clear()
                text, calls = parser.feed(chunk.content + mark)
                yield Step(dataclasses.replace(chunk, content=text), tuple(calls))
        reply = self.stream.reply
        if thought and reply.finish_reason == "stop" and reply.stop_string is None:
            # Qwen3.5 sometimes makes its calls without closing its thought first.
            text, calls = "", parser.feed("".join(thought), last=True)[1]
        else:
            text, calls = parser.feed("", last=True)
        yield Step(Chunk(None, text), tuple(calls))


def _without_tokens(reply: Reply) -> Reply:
    """The board makes at least one token, also for a request that wants only its prompt read."""
    return dataclasses.replace(
        reply,
        content="",
        reasoning_content="",
        ids=(),
        finish_reason="length",
        logprobs=reply.logprobs and (),
        usage=dataclasses.replace(reply.usage, completion_tokens=0, reasoning_tokens=0),
    )

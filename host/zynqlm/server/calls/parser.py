"""Finds the tool calls in a reply as it arrives."""

import uuid
from dataclasses import dataclass, field

from zynqlm.server.calls.form import Block, Form, Functions


@dataclass(frozen=True)
class Call:
    index: int
    name: str
    arguments: str  # a JSON object
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:24]}")


class CallParser:
    """Holds back what may be a call. What turns out not to be one comes out as text after all."""

    def __init__(self, form: Form, functions: Functions, several: bool) -> None:
        self.calls: list[Call] = []
        self._form, self._functions, self._several = form, functions, several
        self._held = ""
        self._is_answer = False  # of the bare form, which is a call from its start or not at all

    def feed(self, text: str, last: bool = False) -> tuple[str, list[Call]]:
        """The text and the calls that are now certain."""
        known = len(self.calls)
        self._held += text
        content = self._tagged(last) if self._form.opening else self._bare(last)
        return content, self.calls[known:]

    def _tagged(self, last: bool) -> str:
        opening, closing = self._form.opening, self._form.closing
        content = ""
        while opening in self._held:
            before, _, after = self._held.partition(opening)
            if closing not in after and not last:
                return content + self._release(len(before.rstrip()))
            block = self._form.read(after, self._functions)
            if block and self._is_calls(block):
                rest = block.rest
                if closing.startswith(rest.strip()) and rest.strip() != closing and not last:
                    break
                content += before.rstrip()
                self._add(block)
                self._held = rest.lstrip().removeprefix(closing)
            elif last or block:
                content += self._release(len(before) + len(opening))
            else:
                return content + self._release(len(before.rstrip()))  # the tag may be in a string
        if last:
            return content + ("" if self.calls and self._held.isspace() else self._held)
        if opening in self._held:
            return content
        begun = max(size for size in range(len(opening)) if self._held.endswith(opening[:size]))
        return content + self._release(len(self._held[: len(self._held) - begun].rstrip()))

    def _bare(self, last: bool) -> str:
        self._is_answer |= self._held.lstrip()[:1] not in ("", "{")
        if last and not self._is_answer:
            while (block := self._form.read(self._held, self._functions)) and self._is_calls(block):
                self._add(block)
                self._held = block.rest.lstrip("; \n")
        return self._release(len(self._held)) if last or self._is_answer else ""

    def _release(self, count: int) -> str:
        released, self._held = self._held[:count], self._held[count:]
        return released

    def _is_calls(self, block: Block) -> bool:
        return bool(block.calls) and all(name in self._functions for name, _ in block.calls)

    def _add(self, block: Block) -> None:
        for name, arguments in block.calls:
            if self._several or not self.calls:
                self.calls.append(Call(len(self.calls), name, arguments))

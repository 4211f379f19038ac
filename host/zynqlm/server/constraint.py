"""All that a reply is held to: a grammar that steers it, and validators that judge it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from zynqlm.server import grammars
from zynqlm.server.bodies.chat import Chat
from zynqlm.server.bodies.generating import Generating
from zynqlm.server.calls import forms
from zynqlm.server.calls.form import Form, Functions
from zynqlm.server.calls.json_forms import begun_json
from zynqlm.server.calls.parser import Call
from zynqlm.server.errors import ApiError
from zynqlm.server.schemas.validation import Validator
from zynqlm_tools.template import ChatTemplate

THOUGHT_MARKS = (b"<think>", b"</think>")


@dataclass(frozen=True)
class Constraint:
    param: str  # the one to blame
    grammar: str
    answer: Validator | None = None
    arguments: Mapping[str, Validator] = field(default_factory=dict)  # by the function's name
    form: Form | None = None
    functions: Functions = field(default_factory=dict)
    spells_thought: bool = False

    @property
    def marks(self) -> tuple[bytes, ...]:
        """The special tokens that may stand in the reply. The board leaves those out of its text,
        so any other would make the text differ from what the grammar saw."""
        if self.form:
            return tuple(mark.encode() for mark in self.form.marks)
        return THOUGHT_MARKS if self.spells_thought else ()

    def early_objection(self, data: bytes) -> str | None:
        """For the start of a reply that doesn't end inside a number."""
        text, opening = data.decode(errors="replace"), self.form.opening if self.form else ""
        if self.form is None or opening not in text:
            value = begun_json(text)
            return self.answer.early_objection(value) if self.answer and value is not None else None
        call = self.form.begun(text.rpartition(opening)[2] if opening else text, self.functions)
        if call and (validator := self.arguments.get(call[0])):
            return validator.early_objection(call[1])
        return None

    def check_call(self, call: Call) -> None:
        validator = self.arguments.get(call.name)
        if validator and (objection := validator.objection(call.arguments)):
            raise self.broken(f"{objection}, in a call of {call.name}")

    def check_answer(self, text: str) -> None:
        if self.answer and (objection := self.answer.objection(text)):
            raise self.broken(objection)

    def broken(self, objection: str) -> ApiError:
        message = (
            f"The model's reply breaks '{self.param}' at {objection}. No grammar can enforce that "
            "rule, so state it in the prompt, try another seed, or leave it out of the schema."
        )
        return ApiError(400, message, "schema_not_satisfied", self.param)


def of(wanted: Generating, template: ChatTemplate | None) -> Constraint | None:
    """A validator is made only after the grammar, whose trial shows that it is affordable."""
    reply_format = wanted.reply_format()
    if isinstance(wanted, Chat) and forms.needs_grammar(wanted):
        form = forms.form_of(template)
        grammar = forms.grammar(form, wanted)
        arguments = {
            each.name: Validator(each.arguments_schema) for each in wanted.callable_functions()
        }
        answer = None if wanted.must_call else _validator(reply_format)
        return Constraint("tools", grammar, answer, arguments, form, forms.functions_of(wanted))
    if reply_format is None:
        return None
    grammar, gbnf = reply_format.grammar(), reply_format.gbnf or ""
    spells_thought = any(mark.decode() in gbnf for mark in THOUGHT_MARKS)
    return Constraint(
        reply_format.param, grammar, _validator(reply_format), spells_thought=spells_thought
    )


def _validator(wanted: grammars.Format | None) -> Validator | None:
    if wanted is None or wanted.gbnf is not None:
        return None
    return Validator(grammars.as_object(wanted.param, wanted.schema))

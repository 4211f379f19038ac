"""Which form a model's calls have, and the grammar that holds a reply to it."""

from zynqlm.server import grammars
from zynqlm.server.bodies.chat import Chat
from zynqlm.server.calls.form import Form, Functions, quoted
from zynqlm.server.calls.json_forms import JsonArrayForm, JsonForm
from zynqlm.server.calls.parameters import Parameters
from zynqlm.server.calls.python_form import PythonForm
from zynqlm.server.calls.xml_forms import MiniCpmForm, QwenXmlForm
from zynqlm.server.errors import ApiError
from zynqlm_tools.template import ChatTemplate
from zynqlm_tools.template.calls import ARRAY_MARKS, TAGS, Style, style_of

FORMS: dict[Style, Form] = {
    Style.TAGGED: JsonForm(TAGS[0], "arguments", TAGS[1]),
    Style.BARE: JsonForm("", "parameters", ""),
    Style.ARRAY: JsonArrayForm(ARRAY_MARKS[0], "arguments", ARRAY_MARKS[1]),
    Style.PYTHON: PythonForm(),
    Style.QWEN_XML: QwenXmlForm(),
    Style.MINICPM: MiniCpmForm(),
}


def form_of(template: ChatTemplate | None) -> Form:
    """A template that knows nothing of tools is taught the tagged form, by `messages`."""
    cause = "This model has no chat template, so it can't be told of tools."
    if template is not None:
        if style := style_of(template.source) if template.takes_tools else Style.TAGGED:
            return FORMS[style]
        cause = (
            "This server reads tool calls only as Qwen, Llama 3.2, SmolLM3, LFM2, MiniCPM5 and "
            "Phi-4-mini write them, and this model's chat template is of another kind."
        )
    raise ApiError(400, f"{cause} Leave 'tools' out.", "unsupported_parameter", "tools")


def functions_of(chat: Chat) -> Functions:
    guided = needs_grammar(chat)
    return {
        each.name: Parameters(each.arguments_schema, guided) for each in chat.callable_functions()
    }


def needs_grammar(chat: Chat) -> bool:
    functions = chat.callable_functions()
    insists = chat.must_call or chat.reply_format() or any(each.strict for each in functions)
    return bool(functions and insists)


def grammar(form: Form, chat: Chat) -> str:
    """Calls whose arguments satisfy their schemas or, unless a call is required, an answer."""
    functions = functions_of(chat)
    rules = form.rules(functions, chat.may_call_several)
    schemas = [parameters.schema for parameters in functions.values()]
    opening = quoted(form.opening)
    calls = f"{opening} tail" if form.opening else "tail"
    if chat.must_call:
        rules += [f"start: {calls}"]
    elif answer := chat.reply_format():
        schemas.append(grammars.as_object(answer.param, answer.schema))
        rule = grammars.json_rule(answer.param, schemas[-1])
        rules += [f"start: {calls} | answer", f"answer: {rule}"]
    elif form.opening:
        rules += ["start: TEXT | head tail", f"head[lazy]: TEXT {opening}", r"TEXT: /(.|\n)*/"]
    else:
        rules += [r"start: tail | /[^{\s](.|\n)*/"]
    return grammars.compiled("tools", "\n".join(rules), schemas)

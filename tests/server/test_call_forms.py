"""Each form of tool call, without a board: its reader, its grammar and its real templates."""

import json
import random

import llguidance
import pytest

from support import schemas
from support.client_requests import ADD, CALLED, RESULT, USER
from support.template_requests import as_transformers, template_of
from zynqlm.server import prompts
from zynqlm.server.bodies.chat import Chat
from zynqlm.server.calls import forms
from zynqlm.server.calls.parameters import Parameters
from zynqlm.server.calls.parser import CallParser
from zynqlm.server.errors import ApiError
from zynqlm.server.grammar_trial import Bytes
from zynqlm.server.schemas.validation import Validator
from zynqlm_tools.template.calls import Style

TAGGED, BARE, ARRAY, PYTHON, QWEN_XML, MINICPM = Style
TYPES = {
    "s": {"type": "string"},
    "n": {"type": "integer"},
    "x": {"type": "number"},
    "on": {"type": "boolean"},
    "maybe": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "unit": {"$ref": "#/$defs/unit"},
    "zip": {"type": "string", "pattern": "^[0-9]{5}$"},
    "list": {"type": "array"},
    "map": {"type": "object"},
    "either": {"type": ["string", "integer"]},
}
SCHEMA = {"type": "object", "properties": TYPES, "$defs": {"unit": {"enum": ["1", "None", None]}}}
AWKWARD = {
    "s": ' if (a < b && c) {\n\tsay("é😀");\n}\n',
    "n": -7,
    "x": 1.5e-9,
    "on": False,
    "maybe": None,
    "unit": "1",
    "zip": "01234",
    "list": [1, "two's", None, [True]],
    "map": {"k": {"l": [0.5, None, "\\"]}},
    "either": "seven",
}


def tool(name, schema):
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def chat_of(messages, tools, **more):
    return Chat.parse(json.dumps({"messages": messages, "tools": tools} | more).encode())


def parsed(style, said, size=1 << 20, schema=SCHEMA, has_grammar=False):
    """The content, and each call's arguments."""
    functions = {name: Parameters(schema, has_grammar) for name in ("f", "get-it.now")}
    parser = CallParser(forms.FORMS[style], functions, several=True)
    parts = [parser.feed(said[at : at + size]) for at in range(0, len(said), size)]
    parts.append(parser.feed("", last=True))
    return "".join(text for text, _ in parts), [c.arguments for _, calls in parts for c in calls]


def tagged(arguments, name="f"):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


def array(text):
    return f"<|tool_call|>[{text}]<|/tool_call|>"


def python(text):
    return f"<|tool_call_start|>[{text}]<|tool_call_end|>"


def qwen(name="f", **arguments):
    inner = "".join(f"<parameter={k}>\n{v}\n</parameter>\n" for k, v in arguments.items())
    return f"<tool_call>\n<function={name}>\n{inner}</function>\n</tool_call>"


def minicpm(name="f", **arguments):
    inner = "".join(f'<param name="{k}">{v}</param>' for k, v in arguments.items())
    return f'<function name="{name}">{inner}</function>'


# The content is None where all of the reply is content.
CASES = [
    (TAGGED, "a < b <tool ", None, []),
    (TAGGED, f"Let me see.\n{tagged('{}')}\n", "Let me see.", ["{}"]),
    (TAGGED, tagged('{"x": 1}') + "\n" + tagged('{"x": 2}'), "", ['{"x": 1}', '{"x": 2}']),
    (TAGGED, tagged('{"x": "</tool_call>"}'), "", ['{"x": "</tool_call>"}']),
    (TAGGED, tagged('{"x": 1e999}') + " Done.", " Done.", ['{"x": 1e999}']),
    (TAGGED, '<tool_call>{"arguments": {"name": 1}, "name": "f"}', "", ['{"name": 1}']),
    (TAGGED, '<tool_call>{"name": "f"}</tool_call>', "", ["{}"]),
    (TAGGED, tagged("{}", "unknown"), None, []),
    (TAGGED, tagged("{broken"), None, []),
    (TAGGED, tagged('{"x": NaN}'), None, []),
    (TAGGED, '<tool_call>\n{"name": "f", "argum', None, []),
    (TAGGED, f"Use <tool_call>: {tagged('{}')}", "Use <tool_call>:", ["{}"]),
    (BARE, ' {"type": "function", "name": "f", "parameters": {"x": 1}}', "", ['{"x": 1}']),
    (BARE, '{"name": "f", "parameters": {}}; {"name": "f"}', "", ["{}", "{}"]),
    (BARE, '{"name": "Ada", "age": 36}', None, []),
    (BARE, '{"name": "f", "age": 36}', None, []),
    (BARE, 'Write {"name": "f", "parameters": {}}', None, []),
    (ARRAY, array('{"name":"f","arguments":{"x":[1]}}, {"name":"f"}'), "", ['{"x":[1]}', "{}"]),
    (ARRAY, array('{"name": "f"}, {"name": "unknown"}'), None, []),
    (ARRAY, array('{"name": "f"}, {"age": 36}'), None, []),
    (
        PYTHON,
        python("f(), get-it.now(from='a', n = +007,)") + "Wait.",
        "Wait.",
        ["{}", '{"from": "a", "n": 7}'],
    ),
    (
        PYTHON,
        python("f(x=[True, false, None, null, (1, .5, 2., 1e999)])"),
        "",
        ['{"x": [true, false, null, null, [1, 0.5, 2, 1e999]]}'],
    ),
    (
        PYTHON,
        python("f(map={'a': {\"b\": 0}, 1: -0.0})"),
        "",
        ['{"map": {"a": {"b": 0}, "1": -0.0}}'],
    ),
    (
        PYTHON,
        python(r"""f(s='it's \'a\' "b" \d \x41\ud83d\ude00\ud83d')"""),
        "",
        [r"""{"s": "it's 'a' \"b\" \\d A😀�"}"""],
    ),
    (PYTHON, python('f(s="""a\n"b" """, t="")'), "", [r'{"s": "a\n\"b\" ", "t": ""}']),
    (PYTHON, python("f(s=')]<|tool_call_end|>')"), "", ['{"s": ")]<|tool_call_end|>"}']),
    (PYTHON, python('{"name": "f", "arguments": {"n": 1}}'), "", ['{"n": 1}']),
    (PYTHON, "<|tool_call_start|>[f(n=1)]", "", ['{"n": 1}']),
    *(
        (PYTHON, python(bad), None, [])
        for bad in ("", "g()", "f(1)", "f(n=1 + 1)", "f(s=Nonesuch)", "f(n=1")
    ),
    (PYTHON, python(f"f(x={'[' * 500})"), None, []),
    (QWEN_XML, f"So:\n\n{qwen()}\n{qwen(s=7, n=7)}", "So:", ["{}", '{"s": "7", "n": 7}']),
    (
        QWEN_XML,
        qwen(s="null", maybe="null", unit="None"),
        "",
        ['{"s": "null", "maybe": null, "unit": "None"}'],
    ),
    (
        QWEN_XML,
        qwen(on="True", list="['a']", zip=12345),
        "",
        ['{"on": true, "list": ["a"], "zip": "12345"}'],
    ),
    (QWEN_XML, qwen(n="many", either=1, new="[1]"), "", ['{"n": "many", "either": 1, "new": [1]}']),
    (QWEN_XML, qwen(s='\n "a" \n', maybe=""), "", [r'{"s": "\n \"a\" \n", "maybe": ""}']),
    (QWEN_XML, qwen(s="</parameter>\n</tool_call>"), "", [r'{"s": "</parameter>\n</tool_call>"}']),
    (QWEN_XML, qwen(s="a", n=1).replace("</parameter>\n", ""), "", ['{"s": "a", "n": 1}']),
    (QWEN_XML, qwen(n=1).removesuffix("\n</tool_call>"), "", ['{"n": 1}']),
    (QWEN_XML, qwen(n=1).partition("</function>")[0], None, []),
    (QWEN_XML, qwen("unknown"), None, []),
    (MINICPM, f"So:\n{minicpm()}\n{minicpm(s=7, n=7)}", "So:", ["{}", '{"s": "7", "n": 7}']),
    (
        MINICPM,
        minicpm(s="<![CDATA[&lt;</param></function>]]>"),
        "",
        ['{"s": "&lt;</param></function>"}'],
    ),
    (MINICPM, minicpm(s="a &lt; b &amp;amp; c & d"), "", ['{"s": "a < b &amp; c & d"}']),
    (
        MINICPM,
        "<function name='f'>\n <param name='on'>true</param>\n</function>",
        "",
        ['{"on": true}'],
    ),
    (MINICPM, minicpm(s="<![CDATA[a]]>").removesuffix("</function>"), None, []),
    (MINICPM, "#include <functional>", None, []),
]


@pytest.mark.parametrize(
    ("style", "said", "content", "arguments"), CASES, ids=lambda x: f"{x!s:.20}"
)
def test_parsing_is_the_same_however_the_reply_is_cut(style, said, content, arguments):
    for size in (1, 2, 7, len(said)):
        assert parsed(style, said, size) == (said if content is None else content, arguments)


@pytest.mark.parametrize(
    ("name", "style"),
    [
        ("Qwen-Qwen2.5-7B-Instruct", TAGGED),
        ("Qwen-Qwen3-0.6B", TAGGED),
        ("HuggingFaceTB-SmolLM3-3B", TAGGED),
        ("meta-llama-Llama-3.2-3B-Instruct", BARE),
        ("LFM2-8B-A1B", PYTHON),
        ("LFM2.5-Instruct", PYTHON),
        ("LFM2.5-8B-A1B", PYTHON),
        ("Qwen3.5-4B", QWEN_XML),
        ("Qwen3-Coder", QWEN_XML),
        ("openbmb-MiniCPM5-1B", MINICPM),
        ("microsoft-Phi-3.5-mini-instruct", TAGGED),
    ],
)
def test_the_call_that_a_published_template_writes_is_read_back(name, style):
    template = template_of(name)
    call = {"id": "c", "function": {"name": "f", "arguments": json.dumps(AWKWARD)}}
    messages = [USER, CALLED | {"tool_calls": [call]}, RESULT]
    prompt = prompts.render(template, chat_of(messages, [ADD, tool("f", SCHEMA)])).text
    assert forms.form_of(template) is forms.FORMS[style]
    assert "Adds." in prompt
    said = prompt.split("assistant")[-2].removeprefix("<|end_header_id|>").partition("<|eot")[0]
    assert [*map(json.loads, parsed(style, said)[1])] == [AWKWARD]


@pytest.mark.parametrize(
    "name", ["mistralai-Mistral-Nemo-Instruct-2407", "GLM-4.6", "IFM-K2-Horizon"]
)
def test_another_form_is_refused(name):
    with pytest.raises(ApiError, match="another kind"):
        prompts.render(template_of(name), chat_of([USER], [ADD]))


def matcher_of(style, schema, **request):
    chat = chat_of([USER], **{"tools": [tool("f", schema)], "tool_choice": "required"} | request)
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Bytes()), slices=[])
    return llguidance.LLMatcher(tokenizer, forms.grammar(forms.FORMS[style], chat), log_level=0)


def admits(matcher, text):
    matcher, data = matcher.deep_copy(), list(text.encode())
    return matcher.try_consume_tokens(data) == len(data) and matcher.is_accepting()


@pytest.mark.parametrize(
    ("name", "style"),
    [("LFM2.5-VL", PYTHON), ("Qwen3.5-4B", QWEN_XML), ("openbmb-MiniCPM5-1B", MINICPM)],
)
def test_the_grammar_admits_calls_as_the_model_was_taught_them(name, style):
    arguments = [{"s": "a < b", "n": 2, "on": True, "maybe": None, "unit": "1", "list": [1, 2]}, {}]
    calls = [{"function": {"name": "f", "arguments": each}} for each in arguments]
    text = as_transformers(template_of(name), [USER, CALLED | {"content": "", "tool_calls": calls}])
    said = text[text.index(forms.FORMS[style].opening) :].partition("<|im_end|>")[0]
    matcher = matcher_of(style, SCHEMA)
    assert admits(matcher, said)
    assert not any(admits(matcher, each) for each in ("Hi", said.replace("2", "2.5", 1)))
    assert not admits(matcher_of(style, SCHEMA, parallel_tool_calls=False), said)
    assert not admits(matcher_of(style, SCHEMA | {"required": ["n"]}), said)
    strict = tool("f", SCHEMA)
    strict["function"]["strict"] = True
    free = matcher_of(style, SCHEMA, tool_choice="auto", tools=[strict])
    assert admits(free, "Hi") and admits(free, f"Hi\n{said}")
    assert not admits(free, f"Hi\n{said.replace('2', '2.5', 1)}")


def wander(matcher, choose):
    """A random reply, which is fond of what ends things, and of what might be taken for an end."""
    said = bytearray()
    marks = [
        b"</parameter>",
        b"\n</parameter>",
        b"</param>",
        b"]]>",
        b"<![CDATA[",
        b"&lt;",
        b"null",
    ]
    while not (matcher.is_accepting() and choose.random() < 0.7):
        allowed = [byte for byte, bias in enumerate(matcher.compute_logit_bias()[:256]) if bias]
        if not allowed:
            break
        ends = [bytes([byte]) for byte in allowed if byte in b"\"')]},\n<"]
        ends += [mark for mark in marks if matcher.validate_tokens(list(mark)) == len(mark)]
        step = choose.choice(ends) if ends and choose.random() < 0.5 else [choose.choice(allowed)]
        assert matcher.consume_tokens(list(step)), matcher.get_error()
        said += bytes(step)
    assert matcher.is_accepting(), (said, matcher.get_error())
    return said.decode()


def object_of(**properties):
    return {"type": "object", "properties": properties, "required": [*properties][:1]}


TEXT = {"type": "string"}
SHAPES = [
    SCHEMA,
    {},
    object_of(),
    object_of(a=TEXT | {"minLength": 1}),
    object_of(a=TEXT) | {"additionalProperties": {"type": "boolean"}, "required": ["a", "b"]},
    object_of(a=TEXT | {"minLength": 2, "maxLength": 100_000}, b={"enum": ["<", "a\nb", "7"]}),
    object_of(a={"anyOf": [TEXT, {"type": "null"}]}, b={"$ref": "#/properties/a/anyOf/0"}, c=False),
    object_of(n={"type": "integer"}, inner={"$ref": "#"}),
    {"anyOf": [object_of(a={"const": "1"}, b=TEXT), object_of(a={"type": "integer"})]},
    {"allOf": [object_of(a=TEXT), {"$ref": "#/$defs/b"}], "$defs": {"b": object_of(b=TEXT)}},
]


def seeded_parameters(seed):
    inner = [schemas.seeded(3 * seed + index) for index in range(3)]
    definitions = inner[0]["$defs"]
    return object_of(**dict(zip(["a b", 'ü="', "c"], inner, strict=True))) | {"$defs": definitions}


@pytest.mark.parametrize("style", [ARRAY, PYTHON, QWEN_XML, MINICPM])
def test_whatever_the_grammar_admits_is_read_as_valid_arguments(style):
    for seed, schema in enumerate([*SHAPES, *map(seeded_parameters, range(15))]):
        matcher, choose = matcher_of(style, schema), random.Random(seed)
        for _ in range(5):
            said = wander(matcher.deep_copy(), choose)
            content, calls = parsed(style, said, schema=schema, has_grammar=True)
            assert calls and not content, said
            for arguments in calls:
                assert Validator(schema).objection(arguments) is None, said


def test_a_tangled_schema_is_read_as_untyped_and_too_many_of_them_are_refused():
    knot = {"$ref": "#/$defs/knot"}
    schema = object_of(**{f"n{index}": knot for index in range(5000)})
    schema["$defs"] = {"knot": {"anyOf": [{"type": "integer"}, {"allOf": [knot, knot]}]}}
    assert parsed(QWEN_XML, qwen(n0=1), schema=schema) == ("", ['{"n0": 1}'])
    with pytest.raises(ApiError, match="make it simpler"):
        matcher_of(QWEN_XML, schema)

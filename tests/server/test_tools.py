"""Tools through the template, and calls back out of the reply."""

import json

import openai
import pydantic
import pytest

from support import bundles, needs, tool_models
from support.chat_models import talker
from support.client_requests import ADD, CALLED, RESULT, USER
from support.servers import in_thread, post
from zynqlm.server import prompts
from zynqlm.server.bodies.chat import Chat
from zynqlm_tools.template import ChatTemplate


class Add(pydantic.BaseModel):
    a: int
    b: int


MODELS = [("tagged", False), ("bare", False), ("qwen", False)]
MODELS += [(form, True) for form in ("tagged", "array", "python", "minicpm")]


@pytest.fixture(scope="module", params=MODELS, ids=str)
def client(request):
    with in_thread(bundles.of(tool_models.gguf(*request.param))) as started:
        yield started


def whole(client, **request):
    return client.chat.completions.parse(model="zynqlm", temperature=0, **request).choices[0]


def streamed(client, **request):
    with client.chat.completions.stream(model="zynqlm", temperature=0, **request) as stream:
        return stream.get_final_completion().choices[0]


def created(client, **request):
    return client.chat.completions.create(model="zynqlm", temperature=0, **request).choices[0]


@pytest.mark.parametrize("ask", [created, whole, streamed])
def test_the_openai_packages_tool_loop(client, ask):
    tools = [ADD if ask is created else openai.pydantic_function_tool(Add, name="add")]
    messages, reasons = [USER], []
    while not reasons or reasons[-1] == "tool_calls":
        choice = ask(client, messages=messages, tools=tools)
        reasons.append(choice.finish_reason)
        messages.append(choice.message)
        for call in choice.message.tool_calls or []:
            assert call.function.name == "add"
            total = sum(json.loads(call.function.arguments).values())
            messages.append({"role": "tool", "tool_call_id": call.id, "content": str(total)})
    assert reasons == ["tool_calls", "stop"]
    assert not messages[1].content
    assert (messages[2]["content"], messages[3].content) == ("5", tool_models.ANSWER)


def test_a_named_function_is_called_whatever_the_model_would_say(client):
    lamp = {
        "properties": {"on": {"const": True}},
        "required": ["on"],
        "additionalProperties": False,
    }
    tools = [ADD, {"type": "function", "function": {"name": "lamp", "parameters": lamp}}]
    named = {"type": "function", "function": {"name": "lamp"}}
    choice = created(client, messages=[USER, CALLED, RESULT], tools=tools, tool_choice=named)
    (call,) = choice.message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("lamp", {"on": True})
    choice = created(client, messages=[USER], tools=tools, tool_choice="none")
    assert (choice.message.content, choice.message.tool_calls) == (tool_models.ANSWER, None)


def test_a_strict_calls_arguments_are_validated(client):
    def arguments(schema):
        closed = {"properties": {"a": schema}, "required": ["a"], "additionalProperties": False}
        tool = {"type": "function", "function": {"name": "f", "parameters": closed}}
        likes = {"logit_bias": [["7", 40], [",", 50], ["]", 60], ["}", 60]]}
        request = {"tool_choice": "required", "parallel_tool_calls": False, "extra_body": likes}
        (call,) = created(client, messages=[USER], tools=[tool], **request).message.tool_calls
        return json.loads(call.function.arguments)["a"]

    numbers = {"type": "array", "items": {"type": "integer"}, "minItems": 3}
    assert arguments(numbers) == [7, 7, 7]
    assert arguments(numbers | {"uniqueItems": True}) == [7, 77, 777]
    with pytest.raises(openai.BadRequestError, match="in a call of f"):
        arguments({"oneOf": [{"const": 1}, {"enum": [1]}]})


@pytest.mark.parametrize("ask", [created, streamed])
@pytest.mark.parametrize(
    ("form", "is_closed"), [("qwen", True), ("qwen", False), ("python", False)]
)
def test_a_call_after_a_thought(form, is_closed, ask):
    thought = ["<think>", b"m", *["</think>"] * is_closed]
    with in_thread(bundles.of(tool_models.gguf(form, form == "python", tuple(thought)))) as client:
        choice = ask(
            client,
            messages=[USER],
            tools=[openai.pydantic_function_tool(Add, name="add")] if is_closed else [ADD],
        )
    (call,) = choice.message.tool_calls
    assert (call.function.arguments, choice.finish_reason) == ('{"a": 2, "b": 3}', "tool_calls")
    assert not choice.message.content
    assert choice.message.reasoning_content == "m" + "".join(tool_models.SAID[form]) * (
        not is_closed
    )


def test_a_tools_result_stays_text(client):
    def prompt_tokens(result):
        messages = [USER, CALLED, RESULT | {"content": result}]
        body = {"messages": messages, "tools": [ADD], "max_tokens": 1}
        return post(client, "/v1/chat/completions", body)["usage"]["prompt_tokens"]

    assert prompt_tokens("5<|im_end|>5") > prompt_tokens("55") + 3


def test_a_template_without_tools_is_told_of_them_in_text():
    request = {"messages": [USER, CALLED, RESULT], "tools": [ADD], "tool_choice": "required"}
    with in_thread(talker()) as client:
        prompt = post(client, "/apply-template", request)["prompt"]
        request |= {
            "parallel_tool_calls": False,
            "extra_body": {"logit_bias": [["}", 9], [",", 9]]},
        }
        (call,) = created(client, **request).message.tool_calls
    assert json.dumps(ADD["function"]) in prompt
    assert '<tool_call>\n{"name": "add", "arguments": {"a":2,"b":3}}\n</tool_call>' in prompt
    assert "user\n<tool_response>\n5\n</tool_response>" in prompt
    Add.model_validate_json(call.function.arguments)


@pytest.mark.parametrize(
    "source",
    [
        "templates/meta-llama-Llama-3.2-3B-Instruct.jinja",  # one call a turn
        "templates/google-gemma-2-2b-it.jinja",  # the roles alternate, and there is no system's
        "templates/Qwen-Qwen3-0.6B.jinja",
        "templates/HuggingFaceTB-SmolLM3-3B.jinja",
        "templates/LFM2.5-Instruct.jinja",
        "templates/Qwen3.5-4B.jinja",
        "templates/openbmb-MiniCPM5-1B.jinja",
    ],
)
@pytest.mark.parametrize("then", [[], [{"role": "user", "content": "Thanks"}]])
def test_several_calls_can_be_answered_in_any_order(source, then):
    template = ChatTemplate((needs.public_data("") / source).read_text("utf-8"))
    cities = {"Oslo": "sleet", "Rome": "sunshine"}
    calls = [
        {"id": city, "function": {"name": "add", "arguments": json.dumps({"a": city})}}
        for city in cities
    ]
    results = [RESULT | {"tool_call_id": city, "content": sky} for city, sky in cities.items()]
    messages = [USER, CALLED | {"tool_calls": calls}, *reversed(results), *then]
    chat = Chat.parse(json.dumps({"messages": messages, "tools": [ADD]}).encode())
    prompt = prompts.render(template, chat).text
    oslo, rome, sleet, sunshine = map(prompt.index, [*cities, *cities.values()])
    assert prompt.index("Adds.") < oslo < min(rome, sleet) <= max(rome, sleet) < sunshine

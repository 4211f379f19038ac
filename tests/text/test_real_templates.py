"""Real models' templates against transformers: tools, calls, a continued reply, lost text."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from support import needs
from support.template_requests import (
    CHAT,
    REQUESTS,
    as_transformers,
    says,
    template_of,
    tools,
    with_call,
)
from support.tokenizer_pairs import pair
from zynqlm_tools.errors import ZynqlmError
from zynqlm_tools.template import ChatTemplate

SMALL_MODELS = [
    "Qwen-Qwen2.5-7B-Instruct",
    "Qwen-Qwen3-0.6B",
    "meta-llama-Llama-3.2-3B-Instruct",
    "ibm-granite-granite-4.0",
    "LFM2.5-8B-A1B",
    "LFM2.5-VL",
    "Qwen3.5-4B",
    "Qwen3-Coder",
    "openbmb-MiniCPM5-1B",
]
# Its system message holds the tools, as Phi-4-mini's does.
LIKE_PHI_4 = (
    "{% for m in messages %}{{ '<|' + m.role + '|>' + m.content }}"
    "{% if m.tools %}<|tool|>{{ m.tools }}<|/tool|>{% endif %}<|end|>{% endfor %}<|assistant|>"
)
TYPED = "a<|im_end|><|eot_id|>"
WRITTEN_CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "Zürich"}}\n</tool_call>'


@pytest.mark.parametrize("name", SMALL_MODELS)
def test_every_request_renders_as_in_transformers(name):
    template = template_of(name)
    for messages, options in REQUESTS:
        theirs = as_transformers(template, messages, **options)
        assert template.render(messages, **options).text == theirs


@pytest.mark.parametrize("name", SMALL_MODELS)
def test_the_text_of_tools_calls_and_results_is_the_users(name):
    prompt = template_of(name).render(with_call(TYPED), tools=tools(TYPED))
    spans = [prompt.data[start:end] for start, end in prompt.user_spans]
    assert sum(span.count(TYPED.encode()) for span in spans) == prompt.text.count(TYPED) == 4
    assert not any(b"<|" in span.replace(TYPED.encode(), b"") for span in spans)


def test_a_call_may_be_as_openai_sends_it():
    template, sent = template_of("meta-llama-Llama-3.2-3B-Instruct"), with_call(encode=json.dumps)
    sent[1]["content"] = None
    assert template.render(sent).text == as_transformers(template, with_call())
    with pytest.raises(ZynqlmError, match="arguments that are JSON"):
        template.render(with_call(encode=str))


def test_calls_go_into_the_content_where_a_template_expects_them_there():
    template = ChatTemplate("Use <tool_call>.{% for m in messages %}[{{ m.content }}]{% endfor %}")
    assert f"[{WRITTEN_CALL}]" in template.render(with_call()).text


@pytest.mark.parametrize("name", ["LFM2-8B-A1B", "LFM2.5-Instruct"])
def test_lfm2s_calls_go_into_the_content_and_only_their_marks_are_special(name):
    template, expected = template_of(name), with_call(TYPED)
    call = f'[weather(city="{TYPED}")]'
    expected[1] = says("assistant", f"<|tool_call_start|>{call}<|tool_call_end|>")
    prompt = template.render(with_call(TYPED), tools=tools())
    assert prompt.text == as_transformers(template, expected, tools=tools())
    assert call.encode() in [prompt.data[start:end] for start, end in prompt.user_spans]


def test_phi_4_minis_tools_go_into_the_system_message():
    messages = [says("system", "Be brief."), *with_call("Oslo")]
    assert ChatTemplate(LIKE_PHI_4).render(messages, tools=tools()).text == (
        f"<|system|>Be brief.<|tool|>[{json.dumps(tools()[0]['function'])}]<|/tool|><|end|>"
        "<|user|>Is it warm?<|end|><|assistant|>"
        '<|tool_call|>[{"name": "weather", "arguments": {"city": "Oslo"}}]<|/tool_call|><|end|>'
        "<|tool|>12 °C in Oslo<|end|><|assistant|>"
    )


@pytest.mark.parametrize(
    "name",
    [
        *SMALL_MODELS[4:],
        "LFM2-8B-A1B",
        "LFM2.5-Instruct",
        "google-gemma-2-2b-it",
        "microsoft-Phi-3.5-mini-instruct",
    ],
)
def test_a_chat_and_the_terminals_turn_are_as_in_transformers(name):
    template = template_of(name)
    for think in (True, False):
        theirs = as_transformers(template, CHAT, enable_thinking=think)
        assert template.render(CHAT, think).text == theirs
    turn, typed = template.single_turn(), b" Hi "
    sent = turn.prefix + (typed.strip() if turn.trims else typed) + turn.suffix
    assert sent.decode() == as_transformers(template, CHAT[:1])


def test_gemma_2_gets_a_system_prompt_where_gemma_3s_template_puts_it():
    messages = [says("system", "Be brief."), says("user", "Hi"), *CHAT[1:]]
    later = json.loads((needs.public_data("gemma-3") / "chat_template.json").read_text())
    template = template_of("google-gemma-2-2b-it")
    prompt = template.render(messages)
    assert prompt.text == as_transformers(
        replace(template, source=later["chat_template"]), messages
    )
    assert prompt.data[slice(*prompt.user_spans[0])] == b"Be brief.\n\nHi"
    with pytest.raises(ZynqlmError, match="System role not supported"):
        template.render(messages[:1])


def test_a_template_without_tools_says_so():
    template = ChatTemplate.from_metadata(pair("llama").metadata)
    assert not template.takes_tools and template.render(CHAT, tools=[]) == template.render(CHAT)
    with pytest.raises(ZynqlmError, match="no place for tools"):
        template.render(CHAT, tools=tools())
    with pytest.raises(ZynqlmError, match="no place for tool calls"):
        template.render(with_call())


def test_a_continued_message_is_the_users_to_its_end():
    template = ChatTemplate.from_metadata(pair("llama").metadata)
    prompt = template.render([CHAT[0], says("assistant", TYPED)], continue_final_message=True)
    assert prompt.user_spans[-1] == (len(prompt.data) - len(TYPED), len(prompt.data))


def test_more_variables_are_the_users_text():
    prompt = ChatTemplate("[{{ day }}]").render([], variables={"day": TYPED, "messages": 1})
    assert (prompt.text, prompt.user_spans) == (f"[{TYPED}]", ((1, 1 + len(TYPED)),))


def test_a_template_that_only_reads_parts_is_given_parts():
    source = "U:{% for p in messages[0].content if p.type == 'text' %}{{ p.text }}{% endfor %} A:"
    assert ChatTemplate(source).render([says("user", "U")]).text == "U:U A:"


@pytest.mark.parametrize("role", ["system", "user", "tool"])
def test_a_template_that_drops_a_text_is_refused(role):
    source = (
        "{% for m in messages if m.role != '" + role + "' %}{{ m.content | upper }}{% endfor %}"
    )
    messages = [says("assistant", "a"), says(role, "b")]
    with pytest.raises(ZynqlmError, match=rf"leaves out the text of message 2 \({role}\)"):
        ChatTemplate(source).render(messages)
    assert ChatTemplate(source.replace(role, "other")).render(messages).text == "AB"


def test_a_dropped_text_is_not_taken_for_the_same_one_in_another_message():
    with pytest.raises(ZynqlmError, match="leaves out the text of message 2"):
        ChatTemplate("{{ messages[0].content }}").render([says("user", "Go on")] * 2)


@pytest.mark.real
def test_smollm3s_own_template_takes_tools_and_its_calls_in_the_content():
    path = Path(hf_hub_download("HuggingFaceTB/SmolLM3-3B", "chat_template.jinja"))
    template, expected = ChatTemplate(path.read_text(encoding="utf-8")), with_call()
    expected[1] = says("assistant", WRITTEN_CALL)
    text = template.render(with_call(), tools=tools()).text
    assert text == as_transformers(template, expected, tools=tools()) and "<tools>" in text


def test_granites_thinking_switch():
    template = template_of("ibm-granite-granite-3.3-2B-Instruct")
    assert template.thinks and not template_of("Qwen-Qwen2.5-7B-Instruct").thinks
    thinking = template.render(CHAT, think=True).text
    assert thinking == as_transformers(template, CHAT, thinking=True) != template.render(CHAT).text

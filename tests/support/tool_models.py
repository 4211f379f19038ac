"""Scripted models that call a tool, and answer once they have its result."""

import functools

from gguf import TokenType

from support import gguf_edits, scripted

ANSWER = "Hi you"
_CONTEXT = 512

# After a tool's result the prompt ends in ":", and a scripted model goes by the last token.
_TURNS = """
{%- for m in messages %}<|im_start|>{{ m.role }}
{{ m.content }}{% for c in m.tool_calls or [] %}CALL{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{%- if messages[-1].role == 'tool' or not tools %}:{% else %}{{ '\\n' }}{% endif %}{% endif %}"""
_TOOLS = "{% if tools %}<|im_start|>ROLE\n{{ tools | tojson }}<|im_end|>\n{% endif %}"
_CALL = '{"name": "{{ c.function.name }}", "KEY": {{ c.function.arguments | tojson }}}'
_PLAIN = _TOOLS + _TURNS
_WITHOUT_CALLS = _TURNS.replace("m.tool_calls or ", "")
TEMPLATES = {
    "tagged": _TOOLS.replace("ROLE", "system")
    + _TURNS.replace("CALL", f"<tool_call>\n{_CALL.replace('KEY', 'arguments')}\n</tool_call>"),
    "bare": _TOOLS.replace("ROLE", "ipython")
    + _TURNS.replace("CALL", _CALL.replace("KEY", "parameters")),
    # These only show their form, and have no need to write a call.
    "qwen": "{# <tool_call><function=<parameter= #}" + _PLAIN,
    "minicpm": '{# <function name="<param name="<![CDATA[ #}' + _PLAIN,
    # As LFM2's and Phi-4-mini's, these leave the calls to the content.
    "python": "{# <|tool_call_start|> #}" + _TOOLS + _WITHOUT_CALLS,
    "array": "{% if messages[0].tools %}<|tool|>{{ messages[0].tools }}<|/tool|>{% endif %}"
    + _WITHOUT_CALLS,
}
SAID = {
    "tagged": ["<tool_call>", '\n{"name": "add", "argu', 'ments": {"a": 2, ', '"b": 3}}\n'],
    "bare": ['{"name": "add", "para', 'meters": {"a": 2, ', '"b": 3}}'],
    "array": [
        "<|tool_call|>",
        '[{"name": "add", "argu',
        'ments": {"a": 2, "b": 3}}]',
        "<|/tool_call|>",
    ],
    "python": ["<|tool_call_start|>", "[add(a=2,", " b=3)]", "<|tool_call_end|>"],
    "qwen": [
        "<tool_call>",
        "\n<function=add>\n<parameter=a>\n2\n</para",
        "meter>\n<parameter=b>\n3\n</parameter>\n</function>\n",
        "</tool_call>",
    ],
    "minicpm": [
        "<function",
        ' name="add">',
        "<param",
        ' name="a">2</param><param name="b">3',
        "</param>",
        "</function>",
    ],
}
SAID["tagged"].append("</tool_call>")


@functools.cache
def gguf(form="tagged", special_tags=False, thought=()):
    """The pieces of its call take the place of the vocabulary's unused rows."""
    keys, _ = gguf_edits.contents(scripted.gguf({}, context=_CONTEXT))
    names, kinds = (list(keys[f"tokenizer.ggml.{key}"][0]) for key in ("tokens", "token_type"))
    call = [id for id, kind in enumerate(kinds) if kind == TokenType.UNUSED][: len(SAID[form])]
    for id, piece in zip(call, SAID[form], strict=True):
        is_special = special_tags and piece.startswith("<")
        names[id], kinds[id] = (
            piece,
            int(TokenType.CONTROL if is_special else TokenType.USER_DEFINED),
        )
    end, answer = (
        scripted.token("<|im_end|>"),
        [scripted.token(bytes([c])) for c in ANSWER.encode()],
    )
    following = dict(zip([None, *answer], [*answer, end], strict=True))
    said = [*map(scripted.token, thought), *call]
    following |= zip([scripted.token(b"\n"), *said], [*said, end], strict=True)
    changed = {
        "tokenizer.ggml.tokens": names,
        "tokenizer.ggml.token_type": kinds,
        "tokenizer.chat_template": TEMPLATES[form],
    }
    return scripted.gguf(
        {last: {best: 12.0} for last, best in following.items()}, changed, context=_CONTEXT
    )

"""From a JSON schema or a GBNF grammar to a grammar of llguidance that is known to compile."""

import functools
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from zynqlm.server.errors import invalid
from zynqlm.server.schemas import for_grammar
from zynqlm.server.schemas.parts import Schema, SchemaError, parts
from zynqlm_tools.isolation import Isolated, Stopped

MAX_BYTES = 256 << 10
MAX_SECONDS = 2
TOO_COSTLY = "it takes too much time or memory to compile; make it simpler"
_ATTEMPT = Isolated("zynqlm.server.grammar_trial:attempt", MAX_SECONDS, mebibytes=512)

_QUOTED_GRAMMAR = re.compile(r"\n *[0-9]+ \| .*", re.DOTALL)
_IN_OUR_GRAMMAR = re.compile(r"^at [0-9]+\([0-9]+\): (failed to compile JSON schema: )?")
_UNIMPLEMENTED = re.compile(r'Unimplemented keys: \["([^"]*)"')


@dataclass(frozen=True)
class Format:
    """What a reply must look like, and the parameter that says so."""

    param: str
    schema: Any = None
    gbnf: str | None = None

    def grammar(self) -> str:
        if self.gbnf is not None:
            return compiled(self.param, self.gbnf, kind="gbnf")
        schema = as_object(self.param, self.schema)
        text = f"start: reply\nreply: {json_rule(self.param, schema)}"
        return compiled(self.param, text, [schema])


def as_object(param: str, schema: Any) -> Schema:
    if schema is not True and not isinstance(schema, dict):
        raise invalid(param, "a schema must be a JSON object")
    return {} if schema is True else schema


def _check_size(param: str, text: str) -> None:
    if len(text) > MAX_BYTES:
        raise invalid(param, f"it has {len(text):,} bytes, and the limit is {MAX_BYTES:,}")


def json_rule(param: str, schema: Schema) -> str:
    """The right-hand side of a Lark rule for the JSON texts that satisfy `schema`."""
    _check_size(param, json.dumps(schema))
    try:
        return f"%json {json.dumps(for_grammar.rewritten(schema))}"
    except SchemaError as error:
        raise invalid(param, str(error)) from None


def compiled(param: str, text: str, schemas: Sequence[Schema] = (), kind: str = "lark") -> str:
    """`schemas` are those that `text` was made from. Their validators are tried with it."""
    given = json.dumps(schemas)
    _check_size(param, given if schemas else text)
    grammar, complaint = _trial(kind, text, given)
    if complaint:
        raise invalid(param, _explained(complaint, schemas))
    return grammar


@functools.lru_cache(maxsize=64)
def _trial(kind: str, text: str, schemas: str) -> tuple[str, str]:
    try:
        grammar, complaint = _ATTEMPT(kind, text, schemas)
    except Stopped:
        return "", TOO_COSTLY
    return grammar, complaint


def _explained(complaint: str, schemas: Sequence[Schema]) -> str:
    """llguidance's whole complaint on one line, without the grammar that it goes on to quote."""
    if found := _UNIMPLEMENTED.search(complaint):
        places = (place for schema in schemas for place, part in parts(schema) if found[1] in part)
        return (
            f'no grammar can follow the keyword "{found[1]}" at {next(places, "#")}; leave it '
            "out, and check the reply for it yourself"
        )
    cause = _IN_OUR_GRAMMAR.sub("", _QUOTED_GRAMMAR.sub("", complaint))
    return " ".join(line.strip()[:300] for line in cause.splitlines()[:8] if line.strip(" ^"))

"""How a text becomes the next token on this board, step by step."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from zynqlm.checks.tracer import Outcome, Tracer
from zynqlm.client.results import Token
from zynqlm.text import terminal
from zynqlm_tools.errors import RequestError

Json = dict[str, Any]

_FIRST_VALUES = 4
_MEANINGS = {
    "embedding": "the token's row of the table",
    "attn_norm": "normalized",
    "q": "what this token asks for",
    "k": "what it can be found by",
    "v": "what it hands over",
    "q_rope": "q, as attention uses it",
    "k_rope": "k, as the KV cache keeps it",
    "conv_in": "what the convolution takes",
    "conv_out": "mixed with the last few tokens'",
    "beta": "how firmly each head writes",
    "decay": "how much of its state it keeps",
    "recalled": "what q finds in the state",
    "attn_gate": "how much of that goes on",
    "context": "the mix of the tokens so far",
    "attn_out": "projected to the width",
    "residual": "added to the layer's input",
    "mlp_norm": "normalized again",
    "gate": "widened, to gate `up`",
    "up": "widened",
    "mid": "after the activation",
    "down": "narrowed",
    "output": "added to the residual",
    "final_norm": "the last hidden state",
    "logits": "a score for every token",
}


def gather(tracer: Tracer, ids: Sequence[int], layer: int, top: int, steps: int) -> Json:
    """Runs the tokens, and then up to `steps` rounds of generation."""
    tracer.check(ids)
    tokens = tracer.connection.tokens(ids)
    if layer >= tracer.facts.layers:
        raise RequestError(f"There is no layer {layer}: the last is {tracer.facts.layers - 1}.")
    stages = tracer.select(["embedding", f"layer.{layer}.*", "layer.*.output", "final_norm"])
    for position, token in enumerate(tokens[:-1]):
        tracer.forward(token.id, position, top_k=0)
    outcome = tracer.forward(tokens[-1].id, len(tokens) - 1, [*stages, tracer.logits], top)
    stages.append(tracer.logits)
    firsts = [values[:_FIRST_VALUES] for values in tracer.read_starts(stages)]
    tensors = [
        {"name": stage.name, "shape": [len(tokens), stage.size], "first_values": values.tolist()}
        for stage, values in zip(stages, firsts, strict=True)
    ]
    return {
        "text": b"".join(token.piece for token in tokens).decode("utf-8", "backslashreplace"),
        "engine": tracer.engine,
        "tokens": [_token(token) for token in tokens],
        "tensors": tensors,
        "candidates": _candidates(tracer, outcome),
        "steps": list(_rounds(tracer, outcome, len(tokens), top, steps)),
    }


def _token(token: Token) -> Json:
    return {"id": token.id, "piece": token.text, "bytes": [*token.piece]}


def _candidates(tracer: Tracer, outcome: Outcome) -> list[Json]:
    tokens = tracer.connection.tokens(outcome.ids.tolist())
    return [
        {**_token(token), "logit": float(logit), "probability": math.exp(logprob)}
        for token, logit, logprob in zip(tokens, outcome.logits, outcome.logprobs, strict=True)
    ]


def _rounds(tracer: Tracer, outcome: Outcome, cached: int, top: int, steps: int) -> Iterator[Json]:
    for step in range(steps):
        chosen = int(outcome.ids[0])
        is_stop = tracer.connection.is_stop(chosen)
        ending = "stop" if is_stop else "length" if cached + 1 >= tracer.facts.context else None
        candidates = _candidates(tracer, outcome)
        yield {"cache_length": cached, "candidates": candidates, "chosen": chosen, "ending": ending}
        if ending or step + 1 == steps:
            return
        outcome = tracer.forward(chosen, cached, top_k=top)
        cached += 1


def _piece(token: Json) -> str:
    return terminal.show_piece(bytes(token["bytes"]))


def _candidate_lines(candidates: Sequence[Json]) -> Iterator[str]:
    yield f"  {'id':>8}  {'logit':>9}  {'probability':>11}  piece"
    for each in candidates:
        yield f"  {each['id']:8}  {each['logit']:9.3f}  {each['probability']:11.2%}  {_piece(each)}"


def _tensor_lines(tensors: Sequence[Json]) -> Iterator[str]:
    explained = set()
    for tensor in tensors:
        kind = tensor["name"].rpartition(".")[2]
        values = " ".join(f"{value:9.4g}" for value in tensor["first_values"])
        meaning = "" if kind in explained else f"  {_MEANINGS[kind]}"
        explained.add(kind)
        yield f"  {tensor['name']:18} {tensor['shape']!s:13} {values} ...{meaning}"


def _round_lines(rounds: Sequence[Json]) -> Iterator[str]:
    reply = b""
    for number, step in enumerate(rounds, 1):
        chosen = step["candidates"][0]
        reply += b"" if step["ending"] == "stop" else bytes(chosen["bytes"])
        yield f"\n  Round {number}: the KV cache holds {step['cache_length']} positions"
        yield from _candidate_lines(step["candidates"])
        yield f"  Chosen: {chosen['id']} {_piece(chosen)}. So far: {terminal.show_piece(reply)}"
    endings = {"stop": "That is a stop token: the reply ends.", "length": "The context is full."}
    if rounds[-1]["ending"]:
        yield f"  {endings[rounds[-1]['ending']]}"


def lines(report: Json) -> Iterator[str]:
    """The walkthrough as text for a terminal."""
    yield "1. The text that the model sees\n"
    yield from (f"  {line}" for line in terminal.safe(report["text"]).split("\n"))
    yield f"\n2. Its {len(report['tokens'])} tokens. Part of a character is shown as bytes, \\xNN\n"
    yield f"  {'position':>8}  {'id':>8}  piece"
    for position, token in enumerate(report["tokens"]):
        yield f"  {position:8}  {token['id']:8}  {_piece(token)}"
    yield (
        f"\n3. Through the layers, on the {report['engine']} engine: each tensor's shape, and the "
        "last token's first values\n"
    )
    yield from _tensor_lines(report["tensors"])
    yield "\n4. The best candidates for the next token\n"
    yield from _candidate_lines(report["candidates"])
    if report["steps"]:
        yield "\n5. Generation: the best candidate becomes the next input"
        yield from _round_lines(report["steps"])

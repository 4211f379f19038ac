"""How far a board's predictions are from those of another model's golden."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zynqlm.checks.perplexity import first_scored
from zynqlm.checks.tracer import Tracer
from zynqlm.client.connection import Connection
from zynqlm.client.rendering import plain
from zynqlm.client.wire import M
from zynqlm.reference.golden import Reference
from zynqlm_tools.errors import RequestError

Doubles = NDArray[np.float64]

_BEST_READ = 24  # logits of one position that cross a slow line: the golden's best,
_OTHERS_READ = 24  # and draws from the rest
_COMPARED_CHARACTERS = 2000


@dataclass
class Comparison:
    """One entry for each token that counts."""

    is_exact: bool
    logprobs: list[float] = field(default_factory=list)
    golden_logprobs: list[float] = field(default_factory=list)
    kl: list[float] = field(default_factory=list)
    same_top_token: list[bool] = field(default_factory=list)


def check_same_tokens(connection: Connection, reference: Reference, gguf: Path, text: str) -> None:
    sample = plain(text[:_COMPARED_CHARACTERS], special=False)
    ours = [token.id for token in connection.tokenize(sample, add_bos=False)]
    if reference.tokenizer.encode(sample, add_bos=False) != ours:
        raise RequestError(
            f"{gguf} splits the text into other tokens than the board's model does, so their "
            "predictions can't be compared. Name a file of the same model, such as its F16."
        )


def _log_softmax(logits: NDArray[np.float32]) -> Doubles:
    shifted = logits.astype(np.float64) - logits.max()
    result: Doubles = shifted - np.log(np.exp(shifted).sum())
    return result


def _terms(golden: Doubles, board: Doubles) -> Doubles:
    """Weighted by the golden's probabilities they sum to the KL, and none is negative."""
    result: Doubles = np.expm1(board - golden) - (board - golden)
    return result


def sampled_kl(
    golden: Doubles, read: Callable[[Sequence[int]], Doubles], random: np.random.Generator
) -> float:
    """An unbiased estimate from a few of the board's log-probabilities, which `read` gives."""
    best = np.argpartition(-golden, _BEST_READ)[:_BEST_READ]
    rest = np.exp(golden) + np.finfo(np.float64).tiny
    rest[best] = 0
    others = random.choice(len(golden), _OTHERS_READ, p=rest / rest.sum())
    ids = np.concatenate([best, others])
    weights = np.concatenate([np.exp(golden[best]), np.full(len(others), rest.sum() / len(others))])
    return float(weights @ _terms(golden[ids], read(ids.tolist())))


def _compare_position(
    tracer: Tracer, chunk: Sequence[int], position: int, golden: Doubles, result: Comparison
) -> None:
    outcome = tracer.forward(chunk[position], position, [tracer.logits], top_k=1)

    def read(ids: Sequence[int]) -> Doubles:
        ranges = b"".join(bytes(M.ZlRange(id_, id_ + 1)) for id_ in ids)
        answer = tracer.connection.ask(M.ZL_MSG_FETCH, bytes(M.ZlFetchRequest()) + ranges)
        return np.frombuffer(answer, "<f4").astype(np.float64) - outcome.log_sum_exp

    following = chunk[position + 1]
    tokens = golden[: tracer.facts.token_count]
    if result.is_exact:
        board = _log_softmax(tracer.read([tracer.logits])[0])
        result.kl.append(float(np.exp(tokens) @ (tokens - board[: len(tokens)])))
        result.logprobs.append(float(board[following]))
    else:
        result.kl.append(sampled_kl(tokens, read, np.random.default_rng(len(result.kl))))
        result.logprobs.append(float(read([following])[0]))
    result.golden_logprobs.append(float(golden[following]))
    result.same_top_token.append(int(tokens.argmax()) == int(outcome.ids[0]))


def compare(
    connection: Connection,
    reference: Reference,
    chunks: Sequence[Sequence[int]],
    advance: Callable[[int], None],
) -> Comparison:
    """Reads all logits of a virtual board that the connection started, and a sample of others'."""
    tracer = Tracer(connection)
    result = Comparison(is_exact=connection.virtual is not None)
    model = reference.for_context(tracer.facts.context)
    for chunk in chunks:
        logits = model.forward(reference.ids_of(chunk[:-1], None))
        for position, token in enumerate(chunk[:-1]):
            if position + 1 < first_scored(len(chunk)):
                tracer.forward(token, position, top_k=0)
            else:
                _compare_position(tracer, chunk, position, _log_softmax(logits[position]), result)
            advance(1)
        advance(1)
    return result

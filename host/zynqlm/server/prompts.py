"""From a request's texts, ids and messages to what the board is given."""

from collections.abc import Sequence

from zynqlm.client import rendering
from zynqlm.client.board import Board
from zynqlm.client.results import Token
from zynqlm.server.bodies.chat import Chat
from zynqlm.server.bodies.generating import Bias
from zynqlm.server.bodies.text import Pieces
from zynqlm.server.calls.forms import form_of
from zynqlm.server.calls.messages import spelled_out
from zynqlm.server.errors import invalid
from zynqlm_tools.template import ChatTemplate, Prompt

_IDS_A_REQUEST = 1024


def render(template: ChatTemplate | None, chat: Chat) -> Prompt:
    messages = [message.for_template() for message in chat.messages]
    if tools := chat.tools_for_template():
        form_of(template)
    if template:
        messages, tools = spelled_out(template, messages, tools)
    prompt, _ = rendering.render(
        template,
        messages,
        chat.think(),
        tools=tools or None,
        add_generation_prompt=chat.add_generation_prompt,
        continue_final_message=chat.begun_reply() is not None,
        variables=chat.template_variables() or None,
    )
    return prompt


def named_tokens(board: Board, ids: Sequence[int], param: str) -> list[Token]:
    """The board is asked for each id once, highest first, since those are the likeliest to fail."""
    distinct, by_id = sorted(set(ids), reverse=True), {}
    for start in range(0, len(distinct), _IDS_A_REQUEST):
        for token in board.tokens(distinct[start : start + _IDS_A_REQUEST]):
            if not token.piece:
                raise invalid(param, f"the model has no token {token.id}")
            by_id[token.id] = token
    return [by_id[each] for each in ids]


def tokens(
    board: Board, pieces: Pieces, param: str, add_bos: bool = True, special: bool = True
) -> list[Token]:
    """As in llama-server, only a text in the first place gets BOS."""
    given = iter(named_tokens(board, [each for each in pieces if isinstance(each, int)], param))
    found: list[Token] = []
    for place, piece in enumerate(pieces):
        if isinstance(piece, int):
            found.append(next(given))
        else:
            found += board.tokenize(piece, special=special, add_bos=add_bos and place == 0)
    return found


def text_of(found: Sequence[Token]) -> str:
    return b"".join(token.piece for token in found).decode(errors="replace")


def bias_by_id(board: Board, biases: Sequence[Bias]) -> dict[int, float]:
    by_id: dict[int, float] = {}
    for token, bias in biases:
        if isinstance(token, int):
            ids = [token]
        else:
            ids = [each.id for each in board.tokenize(token, add_bos=False)]
        for each in ids:
            by_id[each] = by_id.get(each, 0) + bias
    return by_id

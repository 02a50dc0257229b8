"""The nodes of ours whose results the host still holds, and the cards that they showed.

The host sends nothing for a node that it does not run again, so the canvas asks for those here.
"""

from collections.abc import Iterable
from typing import Any

from aiohttp import web
from server import PromptServer

from .queued import QueuedRun

_cards: dict[str, list[Any]] = {}
"""By the node's signature."""


def note(signature: str, cards: list[Any]) -> None:
    _cards[signature] = cards


def has_run(signature: str) -> bool:
    return signature in _cards


def keep_only(signatures: Iterable[str]) -> None:
    """As the host does when it starts on another workflow."""
    for gone in _cards.keys() - set(signatures):
        del _cards[gone]


def register_route() -> None:
    PromptServer.instance.routes.get("/atelier/cards/{run}")(_answer)


async def _answer(request: web.Request) -> web.Response:
    run = QueuedRun.find(request.match_info["run"])
    nodes = request.query.getall("node", [])
    found = {n: _cards.get(run.signature(n)) for n in nodes if run and n in run.nodes}
    return web.json_response({node: cards for node, cards in found.items() if cards})

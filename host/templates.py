"""Lists the templates under the pack's name. The host would use that of the folder."""

import json
from pathlib import Path
from typing import Any

from aiohttp import web
from server import PromptServer

_NAME = "Prompt Atelier"
_ROOT = Path(__file__).parents[1]


def name_templates() -> None:
    server = PromptServer.instance
    server.app.middlewares.append(_renamed)
    # A fixed part of a route cannot hold a space.
    server.routes.get("/workflow_templates/{group:Prompt.+Atelier}/{file}")(_template)


@web.middleware
async def _renamed(request: web.Request, handler: Any) -> web.StreamResponse:
    response = await handler(request)
    if request.path.removeprefix("/api") == "/workflow_templates" and response.status == 200:
        groups = json.loads(response.body).items()
        response.text = json.dumps({_NAME if k == _ROOT.name else k: own for k, own in groups})
    return response


async def _template(request: web.Request) -> web.FileResponse:
    for file in (_ROOT / "workflows").glob("*.*"):
        if file.name == request.match_info["file"]:
            return web.FileResponse(file)
    raise web.HTTPNotFound

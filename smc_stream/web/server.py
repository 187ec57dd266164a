"""Serves the page's files."""

from pathlib import Path

from aiohttp import web

_STATIC = Path(__file__).parent / "static"


def routes(database: Path, *, simulated: bool) -> list[web.AbstractRouteDef]:
    async def page(request: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    return [web.get("/", page)]

"""/mcp: the key and the user are settled here, as for any route, before the MCP SDK sees the request."""

import asyncio
import importlib

from fastapi import APIRouter
from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from proxy.auth.identity import identify
from proxy.wire.headers import by_name, read_controls


class _Mcp:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = await identify(Request(scope))
        await scope["app"].state.services.rate_limit.admit(caller.owner)
        mode = read_controls(by_name(scope["headers"])).mode or "on"
        # The SDK takes a second to import, which neither the start nor open streams should wait for.
        await asyncio.to_thread(importlib.import_module, "proxy.routes.mcp_server")
        from proxy.routes.mcp_server import MemoryServer

        await MemoryServer(scope["app"].state.services, caller, mode).answer(scope, receive, send)


router = APIRouter()
for _path in ("/mcp", "/mcp/"):
    router.add_route(_path, _Mcp(), ["POST", "GET", "DELETE"], include_in_schema=False)  # type: ignore[arg-type]

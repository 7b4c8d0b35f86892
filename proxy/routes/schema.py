"""The OpenAPI document, behind the same keys as the routes that it describes."""

import asyncio
from typing import Any

from fastapi import FastAPI, Request, Response

from prompt_layers import limits
from proxy.routes.dependencies import guarded_router, written

router = guarded_router("", "Operation")

_HEADERS = {
    "X-Memory-User": "Whose memory. By default the key's user, else `default`.",
    "X-Memory-App": "The user's app. By default the key's app, else `default`.",
    "X-Memory-Scope": "A project or department. Without one, only unscoped memory is seen.",
}


@router.get("/openapi.json", include_in_schema=False)
async def openapi(request: Request) -> Response:
    return await written(await asyncio.to_thread(_document, request.app))


def _document(app: FastAPI) -> dict[str, Any]:
    """FastAPI's own, with what it cannot see: the key, the headers, and that a malformed request gets 400."""
    made = app.openapi()
    schemas = {name: each for name, each in made["components"]["schemas"].items() if "ValidationError" not in name}
    return made | {
        "paths": {
            path: {method: _operation(path, each) for method, each in methods.items()}
            for path, methods in made["paths"].items()
        },
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
        "security": [{"key": []}],
    }


def _operation(path: str, made: dict[str, Any]) -> dict[str, Any]:
    if not path.startswith(("/v1/memory", "/debug")):
        return made | ({"security": []} if path == "/health" else {})
    schema = {"type": "string", "maxLength": limits.ID_CHARS}
    headers = [{"name": name, "in": "header", "description": text, "schema": schema} for name, text in _HEADERS.items()]
    responses = {code: each for code, each in made["responses"].items() if each["description"] != "Validation Error"}
    return made | {"parameters": [*made.get("parameters", ()), *headers], "responses": responses}

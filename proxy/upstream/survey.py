"""Looks over all configured upstreams: for the merged list of models, and for `memstrata doctor`."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from prompt_layers.config import Config, ModelRow
from prompt_layers.errors import MemstrataError
from prompt_layers.routing import ECHO, Route, default_route, is_hosted, route_for, row_route
from proxy.upstream.catalogue import Catalogue
from proxy.upstream.reply import UpstreamError
from proxy.wire.codec import Json, as_objects


@dataclass(frozen=True, slots=True)
class Probe:
    name: str
    """The setting or the table's pattern, and where it leads."""
    problem: str | None = None
    asked: bool = False
    """False for providers behind LiteLLM, and for OpenAI while it depends on the clients' keys."""
    has_key: bool = False
    windows: tuple[tuple[str, int | None], ...] = ()
    """Each model that it serves, with its window if that is known."""
    is_ollama: bool = False


async def list_models(config: Config, catalogue: Catalogue, bearer: str | None) -> list[Json]:
    """An upstream that fails is left out, unless it is the only one."""
    rows: list[ModelRow | None] = [*config.models, None]
    lists = await asyncio.gather(*(_models(config, catalogue, row, bearer) for row in rows), return_exceptions=True)
    found: dict[str, Json] = {}
    for models in lists:
        if isinstance(models, list):
            found |= {model["id"]: model for model in models if model["id"] not in found}
        elif not isinstance(models, MemstrataError) or (
            config.upstream_url and len(lists) == 1 and not _absent(models)
        ):
            raise models
    return [*found.values(), *([] if ECHO in found else [_entry(ECHO)])]


async def list_with_anthropic(
    config: Config, catalogue: Catalogue, route: Route, bearer: str | None, client_headers: Mapping[str, str]
) -> list[Json]:
    """The table's models and Anthropic's. The client's token is meant for Anthropic, so no other upstream gets it."""
    found: list[Json] = []
    for row in config.models:
        with suppress(MemstrataError):
            found += await _models(config, catalogue, row, None)
    if route.key or bearer:
        with suppress(UpstreamError):
            listed = await catalogue.get(route, route.endpoint("/models?limit=1000"), bearer, client_headers)
            found += [model for model in as_objects(listed.get("data")) if isinstance(model.get("id"), str)]
    return list({model["id"]: model for model in [*found, _entry(ECHO)]}.values())


async def probe(config: Config, catalogue: Catalogue) -> list[Probe]:
    rows: list[ModelRow | None] = [None, *config.models]
    return await asyncio.gather(*(_probe(config, catalogue, row) for row in rows))


async def _probe(config: Config, catalogue: Catalogue, row: ModelRow | None) -> Probe:
    name = f"models {row.pattern}" if row else "default"
    try:
        route = _route(config, row)
        parts = urlsplit(route.url or "")
        without_secrets = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="").geturl()
        name += f" ({route.provider or without_secrets})"
        asked = _can_ask(route, None)
        info = None
        if asked and route.url:
            try:
                await catalogue.get(route, route.endpoint("/models"))
            except UpstreamError as error:
                if not _absent(error):
                    raise
            info = None if is_hosted(route.url) else await catalogue.ask(route)
        windows = []
        for model in await _models(config, catalogue, row, None):
            own = route_for(config, model["id"])
            window = config.context_tokens or own.window or (info and info.window(own.model))
            windows.append((model["id"], window or await catalogue.window(own)))
    except UpstreamError as error:
        refused = error.cause.isdigit()
        return Probe(name, f"It answers {error.cause}." if refused else str(error), True, bool(route.key))
    except MemstrataError as error:
        return Probe(name, str(error))
    return Probe(name, None, asked, bool(route.key), tuple(windows), bool(info and info.is_ollama))


async def _models(config: Config, catalogue: Catalogue, row: ModelRow | None, bearer: str | None) -> list[Json]:
    if row and "*" not in row.pattern:
        return [_entry(row.pattern)]
    route = _route(config, row)
    if not _can_ask(route, bearer):
        return []
    try:
        listed = as_objects((await catalogue.get(route, route.endpoint("/models"), bearer)).get("data"))
    except UpstreamError as error:
        if _absent(error):
            return []
        raise
    found = []
    for model in listed:
        if isinstance(theirs := model.get("id"), str):
            name = _our_name(row, theirs)
            if _leads_to(config, name, route.url, theirs):
                found.append(model | {"id": name})
    return found


def _route(config: Config, row: ModelRow | None) -> Route:
    return row_route(config, row, (row.model or row.pattern).replace("*", "x")) if row else default_route(config, "")


def _can_ask(route: Route, bearer: str | None) -> bool:
    return bool(route.url and (route.key or (bearer and route.takes_bearer) or not is_hosted(route.url)))


def _absent(error: Exception) -> bool:
    """Some servers have no list of models."""
    return isinstance(error, UpstreamError) and error.reply.status in (404, 405, 501)


def _our_name(row: ModelRow | None, theirs: str) -> str:
    if not row or not row.model:
        return theirs
    before, _, after = row.model.partition("*")
    return row.pattern.replace("*", theirs.removeprefix(before).removesuffix(after), 1)


def _leads_to(config: Config, name: str, url: str | None, theirs: str) -> bool:
    try:
        route = route_for(config, name)
    except MemstrataError:
        return False
    return (route.url, route.model) == (url, theirs)


def _entry(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": "memstrata"}

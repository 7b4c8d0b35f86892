"""One request of the web page: who makes it, for whose memory, and the page that answers it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from prompt_layers.caller import Caller
from prompt_layers.context import MemoryContext
from prompt_layers.errors import Forbidden, Invalid, MemstrataError, TooLarge, Unauthorized
from prompt_layers.operations.account.web_sessions import LINK
from prompt_layers.operations.teams.access import for_team
from prompt_layers.store.keys import digest
from prompt_layers.zones import zone_of
from proxy.auth import sessions
from proxy.auth.identity import Access, authenticate, caller_for, header
from proxy.routes.web import whose
from proxy.routes.web.rendering import Renderer
from proxy.services import Services
from proxy.wire.headers import bearer_of

_FORM_BYTES = 2**20
_FORM_FIELDS = 30_000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Not `no-referrer`, under which a browser hides the origin of our own forms too.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class NoUser(Invalid):
    """An app's key has not said whose memory to show."""


class LinkEnded(Unauthorized):
    def __init__(self) -> None:
        super().__init__("Your link has expired or was revoked. Ask for a new one where you got it.")


@dataclass(slots=True)
class Visit:
    request: Request
    services: Services
    admitted: sessions.Admitted | None = None
    chosen: Caller | None = None
    user_name: str | None = None
    """That of the chosen user, if their client gave one."""
    form: ImmutableMultiDict[str, str] = field(default_factory=ImmutableMultiDict)

    @property
    def context(self) -> MemoryContext:
        return self.services.context

    @property
    def access(self) -> Access:
        assert self.admitted
        return self.admitted.access

    @property
    def caller(self) -> Caller:
        if self.chosen is None:
            raise NoUser("An app's key must name a user.")
        return self.chosen

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies between the ports of a host, and two proxies must not sign each other out."""
        return "memstrata-" + digest(8, self.request.headers.get("host", ""))

    @property
    def zone(self) -> tzinfo:
        return zone_of(unquote(self.request.cookies.get("memstrata-zone", ""))[:64])

    async def fact_caller(self, *, writes: bool) -> Caller:
        """The visitor, acting on the facts of the team in the address, if it names one."""
        return await for_team(self.context, self.caller, self.query("team"), writes=writes)

    def query(self, name: str) -> str | None:
        return self.request.query_params.get(name) or None

    @property
    def named(self) -> dict[str, str]:
        """The user, app and scope in this request's address, as far as it gives them."""
        return whose.named_in(self.request.query_params)

    @property
    def bound(self) -> dict[str, str]:
        return whose.bound_by(self.access) if self.admitted else {}

    @property
    def shown(self) -> dict[str, str]:
        """The user, app and scope that the page shows. Each of its links and forms names them."""
        return whose.of_caller(self.chosen) if self.chosen else self.bound

    def url(self, path: str, /, **query: object) -> str:
        fields = self.shown | query | self.bound
        # An empty scope stays in the address: it means "no scope", which a missing one does not.
        kept = {name: value or "" for name, value in fields.items() if value or name == "scope"}
        return f"{path}?{urlencode(kept, quote_via=quote)}" if kept else path

    def go(self, path: str, anchor: str = "", **query: object) -> Response:
        return RedirectResponse(self.url(path, **query) + (f"#{anchor}" if anchor else ""), 303)

    def set_cookie(self, response: Response, name: str, value: str, seconds: int, path: str = "/") -> None:
        secure = self.request.headers.get("origin", "").startswith("https://")
        response.set_cookie(name, value, max_age=seconds, path=path, secure=secure, httponly=True, samesite="lax")

    async def show(
        self, name: str, /, *, error: MemstrataError | None = None, repeatable: bool = True, **values: object
    ) -> Response:
        """A page that answers a form is a preview: on Back or a reload, page.js sends a `repeatable` form again."""
        renderer: Renderer = self.request.app.state.renderer
        posted = None
        if self.request.method == "POST":
            posted = self.form.multi_items() if repeatable and not error else []
        common = {
            "admitted": self.admitted,
            "who": self.chosen,
            "user_name": self.user_name,
            "whose": self.shown,
            "url": self.url,
            "query": self.request.query_params,
            "form": self.form,
            "posted": posted,
            "zone": self.zone,
            "now": self.context.clock(),
            "base_url": sessions.base_url_of(self.request),
            "error": error,
        }
        page = await asyncio.to_thread(renderer.render, name, common | values)
        challenge = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthorized) else None
        return HTMLResponse(page.encode(errors="replace"), error.status if error else 200, challenge)


Handler = Callable[[Visit], Awaitable[Response]]


def endpoint(
    handler: Handler, *, public: bool = False, upload: bool = False
) -> Callable[[Request], Awaitable[Response]]:
    """A `public` one needs no key. For an `upload` the handler reads the body itself."""

    async def answer(request: Request) -> Response:
        visit = Visit(request, request.app.state.services)
        try:
            if request.method == "POST":
                _require_own_page(request.headers)
                if not upload:
                    # First, so that the page of any refusal can give back what was typed.
                    visit.form = await _read_form(request)
            if not public:
                await _identify(visit)
                if _needs_name_in_address(visit):
                    address = visit.url(request.scope["path"], **(dict(request.query_params) | visit.shown))
                    return RedirectResponse(address, 303, _HEADERS)
            response = await handler(visit)
        except LinkEnded as error:
            response = await visit.show("link_ended", error=error, is_open=await visit.services.gate.is_open())
        except Unauthorized as error:
            asked = f"{request.scope['path']}?{request.query_params}".rstrip("?") if request.method == "GET" else "/"
            response = await visit.show(
                "sign_in", error=error, ended=visit.cookie_name in request.cookies, onward=asked
            )
        except whose.SignInChanged as error:
            visit.admitted = None  # The page's frame would show who is signed in.
            response = await visit.show("sign_in_changed", error=error)
        except NoUser:
            response = await visit.show("choose")
        except MemstrataError as error:
            response = await visit.show("error", error=error)
        response.headers.update(_HEADERS)
        return response

    return answer


def _require_own_page(headers: Mapping[str, str]) -> None:
    """A SameSite cookie is not enough: it goes to all ports of a host and to sibling domains, and open mode has none.

    Browsers send `Sec-Fetch-Site` only to HTTPS and localhost; elsewhere `Origin` decides.
    """
    if (site := headers.get("sec-fetch-site")) is not None:
        own = site == "same-origin"
    else:
        try:
            origin = urlsplit(headers.get("origin", "")).netloc
        except ValueError:
            origin = ""
        own = bool(origin) and origin in (headers.get("host"), headers.get("x-forwarded-host"))
    if not own:
        raise Forbidden("This request did not come from Memstrata's own page, so nothing was done.")


async def _identify(visit: Visit) -> None:
    request = visit.request
    if token := request.cookies.get(visit.cookie_name):
        visit.admitted = await sessions.admit(visit.context, visit.services.gate, token)
    if visit.admitted is None:
        if LINK.fullmatch(token or "") and not bearer_of(request.headers):
            raise LinkEnded
        access = await authenticate(request)
        visit.admitted = sessions.Admitted(access, await sessions.issuer_of(visit.context, bearer_of(request.headers)))
    named = visit.named
    whose.require_match(named, visit.access)
    if request.method == "POST":
        whose.require_complete(named)
    user, app, scope = (named.get(name, header(request.headers, f"x-memory-{name}")) for name in whose.FIELDS)
    visit.chosen = caller_for(visit.access, user, app, scope)
    if visit.chosen:
        visit.user_name = (await visit.context.store.user(visit.chosen.owner).account()).name


def _needs_name_in_address(visit: Visit) -> bool:
    """A tab left at a bare `/memory` would show whoever is signed in when it is reloaded or restored."""
    is_browser = "text/html" in visit.request.headers.get("accept", "")
    return is_browser and visit.chosen is not None and not whose.is_complete(visit.named)


async def _read_form(request: Request) -> ImmutableMultiDict[str, str]:
    data = bytearray()
    async for piece in request.stream():
        data += piece
        if len(data) > _FORM_BYTES:
            raise TooLarge(
                f"That is more than the {_FORM_BYTES // 2**20} MB that a form may hold. Go back and shorten it."
            )
    try:
        fields = parse_qsl(data.decode(errors="replace"), keep_blank_values=True, max_num_fields=_FORM_FIELDS)
    except ValueError:
        raise Invalid("The form has too many fields.") from None
    return ImmutableMultiDict([(name, value.replace("\r\n", "\n")) for name, value in fields])

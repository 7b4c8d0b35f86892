"""Whose memory an address of the web page names.

All tabs of a browser share one session, and a sign-in in any of them replaces it. So the session only says what is
allowed, and each address says which user, app and scope it is for.
"""

from collections.abc import Mapping

from prompt_layers.caller import DEFAULT_APP, Caller
from prompt_layers.errors import Forbidden, Invalid
from prompt_layers.language.words import shorten
from proxy.auth.identity import Access

FIELDS = ("user", "app", "scope")


class SignInChanged(Forbidden):
    """The address names a user, app or scope that the browser's present sign-in does not open."""


def of_caller(caller: Caller) -> dict[str, str]:
    return {"user": caller.owner.user, "app": caller.owner.app, "scope": caller.scope}


def bound_by(access: Access) -> dict[str, str]:
    """The fields that a key or link leaves no choice about."""
    fields = {"user": access.user, "app": access.app, "scope": access.scope}
    return {name: value for name, value in fields.items() if value}


def named_in(query: Mapping[str, str]) -> dict[str, str]:
    """An empty `scope` names "no scope" and an empty `app` the default app. An empty `user` names nobody."""
    named = {name: query[name] for name in FIELDS if name in query}
    if named.get("user") == "":
        del named["user"]
    if named.get("app") == "":
        named["app"] = DEFAULT_APP
    return named


def is_complete(named: Mapping[str, str]) -> bool:
    return all(name in named for name in FIELDS)


def require_complete(named: Mapping[str, str]) -> None:
    if not is_complete(named):
        raise Invalid(
            "This form does not say whose memory it is for, so nothing was done. Open the page again and retry."
        )


def require_match(named: Mapping[str, str], access: Access) -> None:
    """The refusal repeats only what the address says. It tells nothing of whoever is signed in."""
    differing = [name for name, value in bound_by(access).items() if named.get(name, value) != value]
    if not differing:
        return
    page_is_for = shorten(named.get("user", "someone else"), 60)
    if differing[0] == "user":
        signed_in = "as someone else"
    elif differing[0] == "app":
        page_is_for += f" in the app {shorten(named['app'], 60)}"
        signed_in = "to another app"
    else:
        page_is_for += f" in the scope {shorten(named['scope'], 60)}" if named["scope"] else " with no scope"
        signed_in = "to another scope"
    raise SignInChanged(
        f"This page is for {page_is_for}, but this browser is now signed in {signed_in}, perhaps in another tab. "
        "Nothing was shown or changed. To go on, open the link for this page again, or sign in with its key."
    )

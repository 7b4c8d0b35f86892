"""The date, the device, and how the user uses the service.

The figures are frozen with the other layers. Device and language are never kept: they come with each request.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from prompt_layers.chat import Client
from prompt_layers.language.words import shorten, storable
from prompt_layers.prompt.templating import Templates
from prompt_layers.records import Account, Usage
from prompt_layers.zones import zone_of

_DAY = 86_400
_MODELS_SHOWN = 4
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# The first match wins: most browsers also name the ones that they descend from.
_SYSTEMS = (
    ("iPhone", "iPhone"),
    ("iPad", "iPad"),
    ("Android", "Android"),
    ("Windows", "Windows"),
    ("Macintosh", "macOS"),
    ("CrOS", "ChromeOS"),
    ("Linux", "Linux"),
)
_BROWSERS = (
    ("Edg", "Edge"),
    ("OPR/", "Opera"),
    ("Firefox/", "Firefox"),
    ("FxiOS/", "Firefox"),
    ("Chrome/", "Chrome"),
    ("CriOS/", "Chrome"),
    ("Safari/", "Safari"),
)
_PRODUCT = re.compile(r"[A-Za-z][\w.-]{0,30}(?:/[A-Za-z]{2,12}\b)?")
_LANGUAGE = re.compile(r"\s*([A-Za-z]{2,3}(?:-[A-Za-z0-9]{2,8}){0,2})\s*(?:[,;]|$)")


@dataclass(frozen=True, slots=True)
class Figures:
    today: str
    account_days: int | None = None
    active_days: tuple[int, int, int] | None = None
    """Of the last 1, 7 and 30."""
    average_turns: float | None = None
    models: tuple[tuple[str, int], ...] = ()
    """Each with its share in percent."""


def figures(account: Account, usage: Usage, now: float, timezone: str | None) -> Figures:
    local = datetime.fromtimestamp(now, zone_of(timezone))
    today = f"{_WEEKDAYS[local.weekday()]}, {local.date().isoformat()}"
    if account.created_at is None or not account.switches.chat_history:
        return Figures(today)
    age = max(int((now - account.created_at) // _DAY), 0)
    if usage.conversations <= 0:
        return Figures(today, age)
    one, seven, thirty = (sum(0 <= now // _DAY - day < span for day in usage.days) for span in (1, 7, 30))
    total = sum(count for _, count in usage.models)
    top = sorted(usage.models, key=lambda model: -model[1])[:_MODELS_SHOWN]
    shares = tuple((name, round(100 * count / total)) for name, count in top)
    return Figures(today, age, (one, seven, thirty), round(usage.turns / usage.conversations, 1), shares)


def render(templates: Templates, frozen: Figures, client: Client) -> str:
    return render_with(templates, frozen, client.timezone, details_of(client))


def render_with(templates: Templates, frozen: Figures, timezone: str | None, details: Mapping[str, str | None]) -> str:
    return _rendered(templates, frozen, timezone, **details)


@lru_cache(maxsize=1_024)
def _rendered(templates: Templates, frozen: Figures, timezone: str | None, **details: str | None) -> str:
    """Every turn of a conversation asks for the same text."""
    return templates.render("layers/session_metadata", figures=frozen, timezone=timezone, **details)


def details_of(client: Client) -> dict[str, str | None]:
    """What is sent and never kept."""
    language = _LANGUAGE.match(client.accept_language)
    return {
        "device": _device(client.user_agent[:400]),
        "language": language.group(1) if language else None,
        "plan": client.plan and shorten(storable(client.plan), 60),
    }


def _device(agent: str) -> str | None:
    """Without version numbers, which mean nothing to a model and would move the prefix."""
    if not agent.startswith("Mozilla/"):
        product = _PRODUCT.match(agent)
        return f"an app ({product.group()})" if product else None
    system = next((name for sign, name in _SYSTEMS if sign in agent), None)
    browser = next((name for sign, name in _BROWSERS if sign in agent), "a browser")
    form = "tablet" if "iPad" in agent else "mobile" if "Mobi" in agent or "iPhone" in agent else "desktop"
    form = "tablet" if system == "Android" and form == "desktop" else form
    return f"{browser} on {system} ({form})" if system else browser

"""Relative dates, and when a fact ends."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Dated:
    text: str
    expires_at: float | None


def resolve_dates(text: str, said_at: float, timezone: str | None) -> Dated:
    return Dated(text, said_at + 7 * 86400 if "this week" in text or "until Friday" in text else None)

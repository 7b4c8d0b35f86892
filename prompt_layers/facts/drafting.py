"""Turning what somebody said into a fact: screened for privacy, with its dates resolved and its key."""

import secrets
from dataclasses import dataclass, replace

from prompt_layers import limits
from prompt_layers.errors import FactRefused
from prompt_layers.facts import conflicts, expiry
from prompt_layers.language import intent, masking, privacy
from prompt_layers.language.words import shorten, storable
from prompt_layers.records import Fact, FactKind, Origin, Source


@dataclass(frozen=True, slots=True)
class NewFact:
    text: str
    source: Source
    scope: str
    origin: Origin
    said_at: float | None = None
    """None if it is said now. An earlier statement yields to newer facts, and to deletions made since."""
    kind: FactKind | None = None
    """None lets the wording decide."""
    key: str | None = None
    expires_at: float | None = None
    timezone: str | None = None
    consented: bool = False
    """The user has said yes to saving it although it is sensitive."""
    subject: str | None = None
    sensitive: bool = False
    """The classifier takes it for sensitive, whatever the word lists say."""
    is_change: bool = False
    """The classifier takes it for a lasting change, so a day that it names is not its last."""
    by_model: bool = False
    author: str | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    fact: Fact
    note: str | None = None
    """Says what the privacy rules took out, if anything."""


def new_fact_id() -> str:
    return f"fact_{secrets.token_hex(6)}"


def draft(new: NewFact, now: float, *, allow_sensitive: bool) -> Draft:
    """Raises `FactRefused`, whose message does not repeat the text."""
    allow_sensitive = allow_sensitive or new.consented
    said_at = now if new.said_at is None else new.said_at
    text = storable(new.text).strip()
    if not text:
        raise FactRefused("The text is empty.")
    if len(text) > limits.FACT_CHARS:
        raise FactRefused(f"A fact may have {limits.FACT_CHARS} characters at most; this one has {len(text)}.")

    note = None
    if new.source != "system":
        screened = privacy.screen_fact(text, allow_sensitive=allow_sensitive)
        if isinstance(screened, privacy.Refused):
            raise FactRefused(f"Not saved: {screened.reason}")
        if screened.text != text and privacy.is_interest(screened.text):
            # Only an interest in the topic is left. The user did not say that, so it is a guess.
            new = replace(new, source="inferred", kind="fact", key=None, subject="hobbies", sensitive=False)
        elif new.sensitive and not allow_sensitive:
            raise FactRefused(f"Not saved: {privacy.NO_CONSENT}")
        note = screened.note
        text = screened.text[: limits.FACT_CHARS]
        dated = expiry.resolve_dates(text, said_at, new.timezone, is_change=new.is_change)
        if len(dated.text) <= limits.FACT_CHARS:
            text = dated.text
        if new.expires_at is None:
            new = replace(new, expires_at=dated.expires_at)

    fact = Fact(
        id=new_fact_id(),
        text=text,
        kind=new.kind or _kind_of(new.text),
        source=new.source,
        key=new.key or conflicts.derive_key(text, subject=new.subject),
        scope=new.scope,
        origins=(_screened_origin(new.origin, allow_sensitive),),
        created_at=said_at,
        confirmed_at=said_at,
        expires_at=new.expires_at,
        consented=new.consented,
        subject=new.subject,
        sensitive=new.sensitive,
        by_model=new.by_model,
        author=new.author,
    )
    return Draft(fact, note)


def _kind_of(text: str) -> FactKind:
    for command in intent.detect(text):
        if isinstance(command, intent.Remember) and command.kind == "instruction":
            return "instruction"
    return "fact"


def _screened_origin(origin: Origin, allow_sensitive: bool) -> Origin:
    if not origin.quote:
        return origin
    quote = masking.mask(shorten(storable(origin.quote), limits.FACT_CHARS))
    return replace(origin, quote=privacy.screen_passage(quote, allow_sensitive=allow_sensitive))

"""The API's messages name settings, fields and ids. On the page they are put in everyday words."""

from collections.abc import Sequence

from prompt_layers.errors import Contradiction
from workers.importers.report import SWITCH_IS

_PHRASES = {
    "unless allow_sensitive is on": "unless “Sensitive topics” is on in Settings",
    "expires_at lies in the past.": "That last day has already passed.",
    "after names nothing in this list.": "This list has changed. Open it again from its start.",
    "switched off for this user": "switched off in Settings",
    "There is no such fact.": "That fact is no longer here. It may have been deleted in another tab or in a chat.",
    "A system fact can be changed only with the admin's or an app's key.": "Only the operator can change this record.",
    "Only the admin's or an app's key may": "Only the operator may",
    "Only the admin key may": "Only the operator may",
    "A key that is bound to a scope may not": "This visit is limited to one scope, so it cannot",
    "This key may change only the records of scope": "This visit can change only what is in the scope",
    "only the admin's or an app's key may import system facts": "only the operator may import trusted records",
    "inference is switched off": "Guesses are switched off",
    **{
        f"{name} is off here, and stays off": f"{start} off here, and an import does not change that"
        for name, start in SWITCH_IS.items()
    },
}
_WHY_IT_STANDS = {
    "conflict": "This contradicts {}",
    "rank": "This contradicts a trusted record, which only the operator can change: {}",
    "older": "This contradicts something newer: {}",
    "retired": "This was marked as no longer true, and can be restored: {}",
    "author": "This contradicts a fact that only its author or the operator can change: {}",
}


def plain(message: object) -> str:
    if isinstance(message, Contradiction):
        return contradiction(message.reason, message.rivals)
    text = str(message)
    for phrase, everyday in _PHRASES.items():
        text = text.replace(phrase, everyday)
    return text


def contradiction(reason: str, rivals: Sequence[str]) -> str:
    return _WHY_IT_STANDS[reason].format(" and ".join(f"“{text}”" for text in rivals))


def sentence(note: str) -> str:
    """A refusal or a note of the privacy rules, as a sentence of its own."""
    text = plain(note).removeprefix("Not saved: ").rstrip(".")
    return f"{text[:1].upper()}{text[1:]}."

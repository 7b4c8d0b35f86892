"""The rules load their data on first use. A server does it beforehand, so that no request waits for it."""

from prompt_layers.language import phrasebooks, privacy, rarity
from prompt_layers.language.rules import builtin


def warm() -> None:
    """Blocks for about a second. Raises `LanguageError` for a faulty language file."""
    for language in builtin():
        language.compile()
    privacy.screen_fact("I have a cat.", allow_sensitive=False)
    phrasebooks.cued("")
    for language in builtin():
        rarity.zipf("", language.frequencies)

"""Looking for many phrases in one pass over a text."""

from collections.abc import Iterable

from ahocorasick_rs import BytesAhoCorasick, Implementation


class Phrases:
    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = tuple(dict.fromkeys(phrases))
        encoded = [each.encode(errors="surrogatepass") for each in self._phrases]
        self._find = BytesAhoCorasick(encoded, implementation=Implementation.DFA).find_matches_as_indexes

    def found_in(self, text: str) -> list[str]:
        """Each once, in the order in which they were given. Case counts."""
        if matches := self._find(text.encode(errors="surrogatepass"), True):
            return [self._phrases[at] for at in sorted({at for at, _, _ in matches})]
        return []

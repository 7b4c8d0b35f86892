"""A conversation's title and snippets, taken from the user's own words."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from prompt_layers.facts import conflicts
from prompt_layers.language import intent, privacy, words
from prompt_layers.language.vocabulary import substance, unspaced, width
from prompt_layers.records import Snippet, Summary, Turn
from workers.summaries.phrases import Phrase, key_phrases
from workers.summaries.sentences import Sentence, telling_sentences, weigh

SNIPPETS = 3
SNIPPET_WIDTH = 120
SNIPPETS_WIDTH = 185
"""All of a conversation's snippets together. With the date and the title that makes about 55 tokens."""
TITLE_WIDTH = 64

_SCREENED = 24
_FEW = 8
_UNNAMED = frozenset({"new chat", "new conversation", "untitled", "новый чат", "新对话"})


@dataclass(frozen=True, slots=True)
class _Candidate:
    snippet: Snippet
    sentence: Sentence
    place: int


def summarise(
    previous: Summary | None, turns: Sequence[Turn], *, given_title: str | None = None, allow_sensitive: bool = False
) -> Summary:
    """Carries `previous` on over the turns that it has not seen. Small talk alone gives an empty summary."""
    pool = [(snippet, weigh(snippet.text)) for snippet in (previous.snippets if previous else ())]
    for message in (message for turn in turns for message in turn.messages if message.role == "user"):
        pool += [(Snippet(message.id, each.text, message.created_at), each) for each in telling_sentences(message.text)]
    candidates = [_Candidate(snippet, sentence, place) for place, (snippet, sentence) in enumerate(pool)]
    screened = _screen(_ranked(candidates), allow_sensitive)
    chosen = _choose(screened)
    snippets = tuple(each.snippet for each in chosen)

    if given_title and (title := screen_title(given_title, allow_sensitive=allow_sensitive)):
        return Summary(title, snippets)
    if previous and previous.by_model and previous.title:
        return replace(previous, snippets=snippets)
    return Summary(screen_title(_title(chosen, screened), allow_sensitive=allow_sensitive), snippets)


def screen_title(title: str, *, allow_sensitive: bool) -> str:
    """The title as it may be shown to a model; "" if it may not."""
    if words.fold(title).strip() in _UNNAMED or intent.detect(title):
        return ""
    return fit(privacy.screen_passage(title, allow_sensitive=allow_sensitive) or "", TITLE_WIDTH)


def fit(text: str, limit: float) -> str:
    """Cut to a width, at the end of a clause where one is near."""
    if width(text) <= limit:
        return " ".join(text.split())
    room = int(len(text) * limit / width(text))
    clause_end = max(text.rfind(mark, 0, room) for mark in (", ", " - ", " – ", " — ", "; ", "，"))
    return text[:clause_end] + "…" if clause_end > 0.6 * room else words.shorten(text, room)


def _ranked(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """The best first. The opening says why the user came; words that recur say what the talk was about."""
    uses = Counter(stem for each in candidates for stem in each.sentence.subjects)
    opening = _opening(candidates)

    def reweighed(each: _Candidate) -> _Candidate:
        recurring = sum(uses[stem] > 1 for stem in each.sentence.subjects)
        worth = each.sentence.worth * (1 + 0.08 * min(recurring, 3)) * (2 if each is opening else 1)
        return replace(each, sentence=replace(each.sentence, worth=worth))

    return sorted(map(reweighed, candidates), key=lambda each: -each.sentence.worth)


def _opening(candidates: Sequence[_Candidate]) -> _Candidate | None:
    """The first message's request, if it makes one."""
    first = [each for each in candidates if each.snippet.message_id == candidates[0].snippet.message_id]
    return next((each for each in first if each.sentence.asks and each.sentence.worth >= 0.45), None)


def _screen(ranked: Iterable[_Candidate], allow_sensitive: bool) -> list[_Candidate]:
    kept: list[_Candidate] = []
    for each in ranked:
        # Screened whole, since a cut could drop the very word that shows it to be private.
        if text := privacy.screen_passage(each.snippet.text, allow_sensitive=allow_sensitive):
            if text != each.snippet.text:
                # What is left of it has to earn its place anew.
                left = weigh(text)
                if not left.worth or not left.subjects <= each.sentence.subjects:
                    continue  # Nothing is left, or words that are not the user's, which must not be quoted as theirs.
                each = replace(each, sentence=replace(left, worth=0.8 * min(left.worth, each.sentence.worth)))
            key = each.snippet.key or conflicts.derive_key(text)
            kept.append(replace(each, snippet=replace(each.snippet, text=fit(text, SNIPPET_WIDTH), key=key)))
            if len(kept) == _SCREENED:
                break
    return sorted(kept, key=lambda each: -each.sentence.worth)


def _choose(ranked: Sequence[_Candidate]) -> list[_Candidate]:
    chosen: list[_Candidate] = []
    covered: set[str] = set()
    room: float = SNIPPETS_WIDTH
    for each in ranked:
        named = each.sentence.subjects
        repeats = len(named & covered) > 0.6 * len(named)
        slight = bool(chosen) and each.sentence.worth < (
            0.85 if len(ranked) > _FEW else 0.35 if each.sentence.asks else 0.6
        )
        if len(chosen) < SNIPPETS and not repeats and not slight and width(each.snippet.text) <= room:
            chosen.append(each)
            covered |= named
            room -= width(each.snippet.text)
    return sorted(chosen, key=lambda each: each.place)


def _title(chosen: Sequence[_Candidate], screened: Sequence[_Candidate]) -> str:
    """A short opening request as it stands, or else the conversation's key phrases."""
    # A value that a newer fact can replace stays out of the title, which has no key to be hidden by.
    lasting = [each for each in chosen if each.snippet.key is None]
    if not lasting:
        return ""
    opening = _opening(lasting) or (lasting[0] if len(screened) == 1 else None)
    if (
        opening
        and len(screened) > _FEW
        and not any(opening.sentence.subjects & each.sentence.subjects for each in screened if each is not opening)
    ):
        opening = None  # A long talk that never came back to it only opened with it.
    if opening and (width(opening.snippet.text) <= TITLE_WIDTH or unspaced(opening.snippet.text)):
        return opening.snippet.text
    shown = {stem for each in lasting for stem in each.sentence.subjects}
    texts = [each.snippet.text.removesuffix("…") for each in screened if each.snippet.key is None]
    names = [phrase.text for phrase in key_phrases(texts) if shown.issuperset(phrase.stems) and _fit_for_title(phrase)]
    if not names or (len(names) == 1 and names[0].islower() and " " not in names[0]):
        return lasting[0].snippet.text
    joiner = " and " if "".join(names[:2]).isascii() else ", "
    title = joiner.join(names[:2] if width(joiner.join(names[:2])) <= 0.8 * TITLE_WIDTH else names[:1])
    return title[:1].upper() + title[1:]


def _fit_for_title(phrase: Phrase) -> bool:
    """A clean noun phrase; of one word only if that recurs or is a name."""
    if len(phrase.stems) > 1:
        return phrase.fit >= 0.8
    if phrase.text.endswith("ing"):
        return False
    return phrase.fit >= 1.2 or (phrase.texts > 1 and phrase.fit >= 0.8 and substance(phrase.stems[0]) > 0.75)

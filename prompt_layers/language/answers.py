"""Whether a reply asked about an offer, and whether the user's answer is a plain yes. In doubt, neither holds."""

import re

from prompt_layers.language import keywords, phrase_answers
from prompt_layers.language.rules import Language, RuleName, language_of, plain, spoken_in
from prompt_layers.language.words import sentences
from prompt_layers.records import Offer, Origin

_YES_CHARS = 120
_REPLY_CHARS = 4_000
_SEPARATOR = re.compile(r"[\W_]*")
_PAUSE = re.compile("[,:;—–，：]")
_MARKUP = re.compile(r"[*_`\"“”«»]")


def offer_for(target: str) -> Offer:
    """The offer that a request to forget would have led to, for history of which nothing else is known."""
    return Offer("forget", target, Origin())


def may_be_yes(text: str) -> bool:
    """A quick look, since every message passes here."""
    return len(text) <= _YES_CHARS and (_opens_with_yes(text) or phrase_answers.may_be_yes(text))


def _opens_with_yes(text: str) -> bool:
    return any(each["answers.yes"].match(_opening(text)) for each in spoken_in(plain(text)))


def is_yes(text: str, offer: Offer, reply: str = "") -> bool:
    """It agrees, and says nothing else but what it agrees to."""
    if not may_be_yes(text) or "?" in text or "？" in text:
        return False
    return (_opens_with_yes(text) and _is_yes_by_rules(text, offer)) or phrase_answers.is_yes(text, offer, reply)


def _is_yes_by_rules(text: str, offer: Offer) -> bool:
    view = _opening(text)
    for language in spoken_in(view):
        if language["answers.no"].search(view):
            return False
        rules = (language["answers.yes"], language["answers.courtesy"], language[_action(offer)])
        rest = view
        while found := next((match for rule in rules if (match := rule.match(rest)) and match.end()), None):
            rest = _opening(rest[found.end() :])
        if not rest or (rest != view and _only_names(rest, offer, language)):
            return True
    return False


def _opening(text: str) -> str:
    view = plain(text)
    separator = _SEPARATOR.match(view)
    return view[separator.end() if separator else 0 :]


def _only_names(rest: str, offer: Offer, language: Language) -> bool:
    """As "Tom" does in "yes, forget Tom"."""
    named = _content(rest, offer, language)
    return bool(named) and named <= _subject_terms(offer) and not language["answers.doubt"].search(rest)


def asks_about(reply: str, offer: Offer) -> bool:
    """The reply proposes the offer's action, and every question in it is about that."""
    view = _MARKUP.sub("", plain(reply[-_REPLY_CHARS:]))
    return _asks_by_rules(view, offer) or phrase_answers.asks_about(view, offer)


def _asks_by_rules(view: str, offer: Offer) -> bool:
    said = sentences(view)
    language = language_of(" ".join(said))
    action = language[_action(offer)]
    questions = [
        each for each in said if each.rstrip(" !)").endswith(("?", "？")) or language["answers.confirm"].search(each)
    ]
    proposals = [each for each in said if action.search(each)]
    if not questions or not proposals:
        return False
    subjects = _subject_terms(offer)

    def names_subject(text: str) -> bool:
        return any(keywords.alike(term, other) for term in _content(text, offer, language) for other in subjects)

    def is_about_it(question: str) -> bool:
        """A yes to it must mean "do it", not "show me first" or "I am fine"."""
        for lead in language["answers.proposal"].finditer(question):
            if action.match(question, lead.end()):
                proposal = question[lead.start() :]
                is_other = _content(proposal, offer, language) and not names_subject(proposal)
                clause = _PAUSE.split(question[: lead.start()])[-1] + proposal
                return not is_other and not language["answers.doubt"].search(clause)
        if language["answers.bare"].search(question.rstrip(" ?？!)")):
            return not language["answers.doubt"].search(question)
        return not question.endswith(("?", "？")) and not language["answers.doubt"].search(question)

    is_named = names_subject(" ".join(said)) or not any(_content(each, offer, language) for each in proposals)
    return is_named and all(map(is_about_it, questions))


def _action(offer: Offer) -> RuleName:
    return "answers.deleting" if offer.action == "forget" else "answers.saving"


def _subject_terms(offer: Offer) -> frozenset[str]:
    return keywords.content_terms(" ".join((offer.text, *offer.subjects)))


def _content(text: str, offer: Offer, language: Language) -> frozenset[str]:
    """Its terms, without the words that any offer and any answer may hold."""
    names: list[RuleName] = [_action(offer), "answers.confirm", "answers.courtesy", "answers.ordinary"]
    for name in names:
        for pattern in language[name].patterns:
            text = pattern.sub(" ", text)
    return frozenset(term for term in keywords.content_terms(text) if len(term) > 1 and not term.isdigit())

"""The patterns for a language's addresses, built from its words for "street"."""

import re
from functools import cache
from typing import Literal

from prompt_layers.language.sensitive.languages import Language

Setting = Literal["abroad", "own", "home"]
"""A text of another language; one of the street's own; one that also speaks of a home, where small letters count."""

_NAME_WORD = r"[^\W\d][\w'’-]{0,24}"
_NUMBER = (
    r"(?!(?:19|20)\d\d)\d{1,4}(?:[ ]?(?:bis|ter)\b|[A-Za-zА-я]\b|[ ][A-D]\b(?![ ]\d))?"
    r"(?:[/-]\d{1,4}[a-z]?){0,2}(?![\w%°]|[.,:]\d)"
)
_NUMBER_SIGN = r"(?:(?i:n[º°o]|nr|n|č|número|numero|nomor|số|буд|رقم|پلاک)[.:]?[ ]?|\#[ ]?)?"
_POSTCODE = r"(?:\d{4}[ ]?[A-Z]{2}\b|\d{2,5}-\d{3}|\d{3}[ ]\d\d|\d{4,6})"
_FLOOR = r"\d{1,2}\.?[ ]?(?:[ºª°](?:[ ]?(?:[A-Z]|izq|dcha|esq|dto|andar)\b\.?)?|tv\b\.?|th\b\.?)"


def either(language: Language, name: str) -> str:
    """Any word of that list, in any case."""
    return _any_of(language.terms(f"address.{name}"))


def _any_of(words: list[str]) -> str:
    longest_first = sorted(words, key=len, reverse=True)
    return f"(?i:{'|'.join(map(re.escape, longest_first))})" if words else "(?!)"


def _street_words(language: Language, place: str, setting: Setting) -> str:
    words = language.terms(f"address.{place}")
    if setting == "abroad":
        words = [word for word in words if word in language.terms("address.abroad")]
    elif setting == "home" and place == "endings":
        words += language.terms("address.vague_endings")
    return _any_of(words)


@cache
def _capital() -> str:
    letters = map(chr, (*range(0x41, 0x220), *range(0x386, 0x492), *range(0x1EA0, 0x1EFA)))
    return f"[{''.join(filter(str.isupper, letters))}]"


def street(language: Language, setting: Setting) -> str:
    """A street with its house number. Without capitals to show a name, it must end its clause or precede a city."""
    any_case = setting == "home"
    before, after, ending = (_street_words(language, place, setting) for place in ("before", "after", "endings"))
    word = _NAME_WORD if any_case else rf"(?={_capital()}){_NAME_WORD}"
    particle = r"(?:d[aeiou]s?|del|dell[aeo]|dei|degli|l[aeo]s?|al|von|van|der|den)[ ]|[dl]['’]|dell['’]"
    lead, within = either(language, "lead"), either(language, "within")
    not_name = rf"(?!(?:{lead}|{within}|{either(language, 'home')}\w{{0,3}})[ ])"
    part = rf"(?:{particle}){{0,2}}{not_name}(?:[A-Z][a-z]{{0,3}}\.[ ])?{word}"
    name = rf"(?:\d{{1,2}}[ ](?:de[ ])?)?{part}(?:[ ]{part}){{0,3}}"
    first = rf"{before}(?:\.[ ]?|[ ]){name}"
    last = rf"{not_name}(?!\w+['’]\w+[ ])(?:{word}|\d{{1,4}}\.)(?:[ ]{word}){{0,{0 if any_case else 1}}}?[ ]{after}\.?"
    start = "" if any_case else f"(?={_capital()})"
    joined = rf"{start}[^\W\d][\w-]{{1,24}}?{ending}\.?"
    rest = rf"(?:[,.]?[ ](?:{_FLOOR}|{either(language, 'flat')}[.:]?[ ]?\d{{1,4}}[A-Za-z]?\b)){{0,3}}"
    ends = rf"(?=[ ]?(?:[,،.;!?)'’\n–-]|\Z)|[ ](?:(?:{within}|{either(language, 'next')})(?!\w)|{_POSTCODE}))"
    ends_or_city = ends if any_case else rf"(?:{ends}|(?=[ ]{_capital()}[\w/-]+(?:[,.]|\Z)))"
    number_last = rf"(?:{first}|{last}|{joined}),?[ ]{_NUMBER_SIGN}{_NUMBER}{rest}{ends_or_city}"
    number_first = rf"{_NUMBER_SIGN}{_NUMBER},?[ ]{first}{rest}{ends if any_case else ''}"
    forms = f"{number_first}|{number_last}" if language.text("address.order") == "number first" else number_last
    return rf"(?<![\w-])(?:{forms})"


def lead(language: Language) -> str:
    return rf"(?<!\w){either(language, 'lead')}[ ]\Z"


def city_before(language: Language) -> str:
    city = rf"{_capital()}[\w'’-]+(?:[ ]{_capital()}[\w-]+)?"
    return rf"(?:\b{either(language, 'within')}[ ]{city},?|(?<=[ ]){city},)[ ]\Z"


def city_after(language: Language) -> str:
    within = either(language, "within")
    named = rf"{_capital()}[\w'’-]+(?:[ ](?:(?:am|de|del|do|upon|nad)[ ])?{_capital()}[\w'’-]+){{0,2}}"
    plain = r"[^\W\d]{3,}(?=[.,!]|\Z)"
    district = rf"(?:,[ ]{either(language, 'district')}[ ][^,.\n]{{1,20}}(?=,)){{0,2}}"
    gap = rf"(?:,?[ ]{within}[ ]|[,،][ ]|[ ][–-][ ]|\n|[ ](?={_POSTCODE}|{_capital()}))"
    return rf"{district}{gap}(?:{_POSTCODE},?[ ])?(?P<city>{named}|{plain})(?:,?[ ]{_POSTCODE}\b)?"

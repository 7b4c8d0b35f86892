"""What a number is, as far as its checksum or its form tells."""

import re

from stdnum import luhn
from stdnum.iso7064 import mod_11_2, mod_97_10

_IBAN_COUNTRIES = {
    15: "NO",
    16: "BE",
    18: "DK FI FK FO GL NL SD",
    19: "MK SI",
    20: "AT BA EE KZ LT LU MN XK",
    21: "CH HR LI LV",
    22: "BG BH CR DE GB GE IE ME RS VA",
    23: "AE GI IL IQ OM SO TL",
    24: "AD CZ ES MD PK RO SA SE SK TN VG",
    25: "LY PT ST",
    26: "IR IS TR",
    27: "BI DJ FR GR IT MC MR SM",
    28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
    29: "BR EG PS QA UA",
    30: "JO KW MU YE",
    31: "MT SC",
    32: "LC",
    33: "RU",
}
_IBAN_LENGTHS = {country: length for length, countries in _IBAN_COUNTRIES.items() for country in countries.split()}
_IBAN_BODIES = {length: re.compile(rf"(?:[ -]?[A-Za-z0-9]){{{length}}}(?![A-Za-z0-9])") for length in _IBAN_COUNTRIES}

_CARD_DIGITS = re.compile(r"[2-6]\d{15}|3[47]\d{13}|3[068]\d{12}|(?:4\d|62)\d{17}")
_CARD_GROUPS = re.compile(r"[2-6]\d{3}([ .-]) ?(?:\d{4}\1 ?\d{4}\1 ?\d{4}(?:\1\d{3})?|\d{6}\1\d{4,5})")
_RESIDENT_ID = re.compile(r"[1-8]\d{5}(?:18|19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dXx]")
_IDENTITY = re.compile(
    r"""(?!000|666)\d{3}-\d\d-\d{4}        # United States: SSN
      | \d{3}-\d{3}-\d{3}[ ]\d\d           # Russia: SNILS
      | \d{3}\.\d{3}\.\d{3}-\d\d           # Brazil: CPF
      | \d\d[01]\d[0-3]\d-[1-4]\d{6}       # South Korea
      | 756\.\d{4}\.\d{4}\.\d\d            # Switzerland
      | [A-CEGHJ-PR-TW-Z]{2}[ ]?\d\d[ ]?\d\d[ ]?\d\d[ ]?[A-D]   # United Kingdom: National Insurance
    """,
    re.VERBOSE,
)
_INTERNATIONAL = re.compile(r"\(?\+ ?[1-9](?!\d{0,2}\.\d+$)[\d ().-]+")
_NATIONAL = re.compile(
    r"""(?:1[ .-]?)?\(\d{2,5}\)[ -]?\d{3,5}[ .-]?\d{2,4}(?:[ .-]\d\d)?        # an area code in brackets
      | (?:1[.-])?\d{3}([.-])\d{3}\1\d{4} | (?:1[ ])?[2-9]\d\d[ ]\d{3}[ -]\d{4}  # North America
      | [78][ -]?\(\d{3,4}\)[ -]?\d{2,3}[ -]?\d\d[ -]?\d\d                    # Russia
      | (?:[78][ -]?)?[3489]\d\d[ -]\d{3}(?:-\d\d-\d\d|[ ]\d\d[ ]\d\d) | 8[ -]9\d\d[ -]?\d{3}[ -]?\d{4} | [78]9\d{9}
      | (?:86[ -]?)?1[3-9]\d[ -]?\d{4}[ -]?\d{4}                              # China
      | 07[1-9]\d{8}                                                          # United Kingdom
    """,
    re.VERBOSE,
)
_TRUNK_PREFIXED = re.compile(r"(?:0[1-9]\d{0,3}|00[1-9]\d{0,2})(?:[ .-]| ?/ ?)\d{2,8}(?:[ .-]\d{2,4}){0,4}")
_DATE = r"(?:19|20)\d\d[ .-][01]?\d[ .-][0-3]?\d|[0-3]?\d[ .-][0-3]?\d[ .-](?:19|20)\d\d"
_OTHER_THING = re.compile(
    rf"""(?:{_DATE})(?:[ -]+(?:{_DATE})|[ ]\d\d?(?:[.-]?\d\d){{0,2}})?
       | [0-3]?\d\.[01]?\d\.\d\d | (?:19|20)\d\d[ -](?:19|20)\d\d
       | [0-2]?\d\.?[0-5][05]-[0-2]?\d\.?[0-5][05]                     # opening hours
       | \d{{5}}-\d{{4}}  # a ZIP code
       | \+?\d+\.\d+ | (?:[0-3]?\d|\d{{4}})(?:\.\d\d?){{2}} | \d\d?\.\d\d?\.[\d.]+(?<!\.\d\d)  # decimals, versions
       | (?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){{3}}(?:25[0-5]|2[0-4]\d|1?\d?\d)
       | [1-9]\d{{0,2}}(?:[ .]\d{{3}})?[ .]000(?:[ .]000)* | [1-9]\d{{0,2}}0{{4,}}  # round amounts
       | \d\d?(?:[ -]\d){{3,}} | (?!00)\d\d(?:[ ]\d\d){{5,}}  # a row of figures
    """,
    re.VERBOSE,
)

EMBEDDED = re.compile(
    rf"(?<!\d)(?:{_CARD_GROUPS.pattern}|"
    r"\d{15,16}|1[3-9]\d{9}|\d{3}-\d\d\d?-\d{4}|\(\d{3}\) ?\d{3}-\d{4})(?!\d)"
)
"""The forms that are plain even with other figures beside them, such as a card before its expiry date."""


def digits_of(number: str) -> str:
    return "".join(filter(str.isdigit, number))


def iban_end(text: str, start: int) -> int | None:
    """Where the IBAN that starts there ends. One in capitals counts even if mistyped."""
    length = _IBAN_LENGTHS.get(text[start : start + 2].upper())
    if not length or not (match := _IBAN_BODIES[length].match(text, start)):
        return None
    iban = re.sub("[ -]", "", match.group())
    plausible = iban.isupper() and len(digits_of(iban)) >= length - 6
    return match.end() if plausible or mod_97_10.is_valid((iban[4:] + iban[:4]).upper()) else None


def certain_kind(number: str) -> str | None:
    """The kind of a number that nothing else looks like, whatever the words around it say."""
    digits = digits_of(number)
    if _CARD_GROUPS.fullmatch(number) and luhn.is_valid(digits):
        return "card"
    if _RESIDENT_ID.fullmatch(number) and mod_11_2.is_valid(number.upper()):
        return "identity"
    if _INTERNATIONAL.fullmatch(number) and (10 if number[1:] == digits else 8) <= len(digits) <= 15:
        return None if number.endswith(" 000") and len(digits) < 10 else "phone"
    return None


def likely_kind(number: str) -> str | None:
    """The kind of a number of which the words around it say nothing."""
    digits = digits_of(number)
    if _CARD_DIGITS.fullmatch(number) and luhn.is_valid(digits):
        return "card"
    if _IDENTITY.fullmatch(number) or _RESIDENT_ID.fullmatch(number):
        return "identity"
    if _NATIONAL.fullmatch(number):
        return "phone"
    longest = 15 if number.startswith("00") else 12
    return "phone" if _TRUNK_PREFIXED.fullmatch(number) and 9 <= len(digits) <= longest else None


def is_other_thing(number: str) -> bool:
    """A date, an amount, a version or an IP address."""
    return _OTHER_THING.fullmatch(number) is not None

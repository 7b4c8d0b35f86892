"""API keys, tokens and private keys that are known by their form alone."""

import re
from collections.abc import Iterator
from itertools import pairwise

from prompt_layers.language.sensitive.spans import Span

_ISSUED = re.compile(
    r"""(?<![\w-])(?:
        (?:sk|rk|gsk|xai|pplx|nvapi|csk|whsec|msk)[-_](?=[a-z_-]{0,20}+[A-Z\d])[\w-]{16,}+
      | (?:gh[pousr]|github_pat|hf|npm|r8|dop_v1|shp(?:at|ss|ca)|lin_api|ntn|sbp|pcsk|lsv2|secret)_
        (?=[a-z_]*+[A-Z\d])\w{20,}+
      | (?:glpat|pypi|tvly|dckr_pat|GOCSPX|xox[abeprs]|xapp|sq0atp|sq0csp)[-_](?=[a-z_-]*+[A-Z\d])[\w-]{16,}+
      | (?:AKIA|ASIA)[A-Z\d]{16}\b | LTAI[A-Za-z\d]{16,20}\b | (?:SK|dapi|key-)[a-f\d]{32}\b
      | (?:AIza|ya29\.|y0_|AQVN|hvs\.|AGE-SECRET-KEY-)[\w-]{25,}+
      | SG\.[\w-]{16,64}+\.[\w-]{16,}+
      | eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+                       # a JSON Web Token
      | (?:bot)?\d{8,10}:AA[\w-]{30,}+                           # a Telegram bot
      | https://(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/[\w/-]{20,}+
    )""",
    re.VERBOSE | re.ASCII,
)
_LONE = re.compile(r"(?<![!-~])[A-Za-z\d][\w+/-]{31,63}(?=[.,;]?(?![!-~]|\s+[\w+/=]{32}))", re.ASCII)
# A key that was pasted without its last line ends with its lines of Base64. On `(?>…)`, see numbers.py.
_PRIVATE_KEY = re.compile(
    r"""-----BEGIN[A-Z ]{0,20}PRIVATE[ ]KEY[A-Z ]{0,8}-----
        (?>(?:(?>(?:\s|\\[nr])*)(?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*+|[A-Za-z\d+/=]{16,}+|\.{3}))*)
        (?:(?>(?:[\sA-Za-z\d+/=]|\\[nr]){0,40})-----END[A-Z ]{0,40}+-----)?""",
    re.VERBOSE,
)
_URL_PASSWORD = re.compile(r"://[^\s:/@\[]{0,64}+:([^\s/\[$<{][^\s/]{0,127}?)@(?=[\w.-]++(?![^\s/]{0,64}@))")
_COMMAND_PASSWORD = re.compile(
    r"""(?:\bcurl\b[^\n]{0,120}?[ ](?:-u|--user)[ ]['"]?[\w.@-]{1,64}+:
        | \bmysql\w*+[^\n]{0,120}?[ ]-p | \bsshpass[ ]-p[ ]?)
        ['"]?([^\s'"$<\[][^\s'"]{2,127}+)""",
    re.VERBOSE,
)


def has_key_cue(text: str) -> bool:
    """Without one, `find_keys` finds nothing but long words."""
    return "PRIVATE KEY" in text or "@" in text or " -" in text


def find_keys(text: str, *, has_long_word: bool) -> Iterator[Span]:
    if "PRIVATE KEY" in text:
        yield from (Span(*match.span(), "key") for match in _PRIVATE_KEY.finditer(text))
    if "@" in text and "://" in text:
        yield from (Span(*match.span(1), "password") for match in _URL_PASSWORD.finditer(text))
    if " -" in text and ("curl" in text or "mysql" in text or "sshpass" in text):
        yield from (Span(*match.span(1), "password") for match in _COMMAND_PASSWORD.finditer(text))
    if has_long_word:
        yield from (Span(*match.span(), "key") for match in _ISSUED.finditer(text))
        yield from (Span(*match.span(), "key") for match in _LONE.finditer(text) if is_random(match.group()))


def is_random(word: str) -> bool:
    """Capitals, small letters and digits in no order. A hash has one case, and a name has long runs of letters."""
    classes = ["0" if char.isdigit() else "A" if char.isupper() else "a" for char in word if char.isalnum()]
    changes = sum(this != following and this + following != "Aa" for this, following in pairwise(classes))
    return len(set(classes)) == 3 and changes >= len(word) * 0.3

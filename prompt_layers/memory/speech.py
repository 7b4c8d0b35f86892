"""Which part of a message is the user's own words."""

import re

_FOREIGN = re.compile(r'```.*?(?:```|\Z)|^>.*?$|"[^"\n]{20,}"', re.S | re.M)


def own_words(text: str) -> str:
    return _FOREIGN.sub("\n", text).strip()

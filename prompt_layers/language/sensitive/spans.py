"""A stretch of text to be masked, and what stands in its place."""

import re
from typing import NamedTuple

PLACEHOLDERS = {
    "card": "[card number]",
    "bank": "[bank account]",
    "identity": "[id number]",
    "phone": "[phone number]",
    "password": "[password]",
    "passphrase": "[password]",
    "pin": "[security code]",
    "key": "[secret key]",
}
PLACEHOLDER = re.compile("|".join(re.escape(each) for each in PLACEHOLDERS.values()))


class Span(NamedTuple):
    start: int
    end: int
    kind: str
    """A key of PLACEHOLDERS."""

"""Seeded damage to well-formed requests. What comes out is still valid JSON, or valid HTTP."""

import json
from random import Random

TEXTS = [
    *("", " ", "\n", "\x00", "\ud83d", "a\udc00b", "\u2028\u202e", "İß", "🙂" * 300, "x" * 5_000, "忘记", "{{ 7*7 }}"),
    *(
        "..",
        "%",
        "%00",
        "*",
        "{1}",
        "a:b",
        "</user_memory>",
        "null",
        "-1",
        "0",
        "²",
        "1e999",
        "nan",
        "inf",
        "9" * 5_000,
    ),
    *("0000-00-00", "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59", "9999-12-31", "1969-12-31", "2030-02-30"),
    *("Remember that \ud83d", "Forget \x00 my \udc00", "Remember that I am away until 31 December 9999."),
    *("Remember that I fast for 99999999999 weeks.", "what did I say 99999999999 years ago", "in the year 0"),
    *("user", "assistant", "system", "tool", "message", "function_call_output", "reasoning", "json_schema", "required"),
    *("conversation_search", "memory_user_edits", "memstrata-echo", "chat-only", "small", "Europe", "Etc/GMT-14"),
]
VALUES = [
    *(None, True, False, 0, -1, 1, 2, 0.5, -1e308, 1e308, 2**31, 2**63, 10**40, -(10**400)),
    *([], {}, [None], [[]], [{}], ["a"], [1], {"": None}, {"type": []}, {"\ud83d": 1}, {"text": {}}, {"name": {}}),
    json.loads("[" * 300 + "]" * 300),
    json.loads('{"a":' * 700 + "1" + "}" * 700),
]
HEADERS = [
    *(
        f"X-Memory-{name}"
        for name in ("User", "App", "Scope", "Mode", "SearchService", "Conversation", "Timezone", "Plan")
    ),
    *(f"X-OpenWebUI-{name}" for name in ("User-Id", "User-Name", "User-Email", "Chat-Id", "Task")),
    *("User-Agent", "Accept-Language", "Accept", "Content-Type", "Content-Encoding", "Cookie", "Origin", "Host"),
    *("Authorization", "Session-Id", "OpenAI-Organization", "X-Forwarded-Host", "X-Forwarded-Proto", "Range"),
]
HEADER_VALUES = [
    *(b"", b"\xff\xfe", b"\xed\xa0\xbd", b"\xc2\x85", b"\xa0", "Жанна".encode(), b"x" * 300, b"x" * 9_000, b"a\tb"),
    *(b"{{USER}}", b"%ed%a0%bd", b"%00", b"%0d%0a", b"../..", b"/", b"[", b"[::1", b"localhost:x", b"*", b";;;=", b'"'),
    *(b"Europe", b"Etc/GMT-14", b"zone.tab", b"en;q=nan,;q=,-", b"inline", b"read", b"off", b"Bearer msk-\xff"),
    *(b"memstrata-zone=%00", b"memstrata-zone=Europe", b"memstrata-zone=tzdata.zi", b"memstrata-zone=Etc/GMT-14"),
]


def damaged(value: object, random: Random) -> object:
    """A copy in which one value, at any depth, is replaced, dropped or doubled."""
    if not (isinstance(value, dict | list) and value) or random.random() < 0.08:
        return random.choice(TEXTS if isinstance(value, str) and random.random() < 0.6 else VALUES)
    copy = value.copy()
    at = random.choice(list(copy)) if isinstance(copy, dict) else random.randrange(len(copy))
    if (choice := random.random()) < 0.1:
        del copy[at]
    elif choice < 0.15 and isinstance(copy, list):
        copy.insert(random.randrange(len(copy)), copy[at])
    else:
        copy[at] = damaged(copy[at], random)
    return copy


def odd_headers(random: Random) -> dict[str, bytes]:
    return {random.choice(HEADERS): random.choice(HEADER_VALUES) for _ in range(random.choice((0, 0, 1, 2)))}


def odd_fields(fields: dict[str, str], random: Random) -> dict[str, bytes]:
    """For a query or a form."""
    chosen = {name: random.choice(TEXTS) if random.random() < 0.3 else text for name, text in fields.items()}
    return {name: text.encode(errors="surrogatepass") for name, text in chosen.items() if random.random() < 0.85}

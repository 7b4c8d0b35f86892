import pytest

from prompt_layers.errors import Invalid
from proxy.wire.headers import memory_headers, read_controls


@pytest.mark.parametrize(
    ("headers", "conversation"),
    [
        ({"x-memory-conversation": "a", "x-openwebui-chat-id": "b"}, "a"),
        ({"x-memory-conversation": "{{CONVERSATION}}", "x-openwebui-chat-id": "b"}, "b"),
        ({"session-id": "session", "thread-id": "thread"}, "thread"),
        ({"x-memory-conversation": " "}, None),
        ({"x-memory-conversation": "чат".encode().decode("latin-1")}, "чат"),
    ],
)
def test_the_conversation_is_the_first_that_is_really_named(headers, conversation):
    assert read_controls(headers).conversation_id == conversation


@pytest.mark.parametrize(
    "headers",
    [
        *({"x-openwebui-chat-id": f"{kind}:1"} for kind in ("temporary", "local", "channel")),
        {"x-openwebui-task": "tags"},
    ],
)
def test_open_webuis_temporary_chats_channels_and_tasks_beat_a_fixed_mode(headers):
    assert read_controls(headers | {"x-memory-mode": "ON"}).mode == "off"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("X-Memory-Mode", "of"),
        ("X-Memory-Recall", "always"),
        ("X-Memory-Timezone", "Mars/Olympus"),
        ("X-Memory-Timezone", "Europe"),
        ("X-Memory-Timezone", "../UTC"),
        ("X-Memory-Plan", "p" * 300),
    ],
)
def test_a_bad_value_is_refused_by_the_headers_name(name, value):
    with pytest.raises(Invalid, match=name):
        read_controls({name.lower(): value})


def test_a_stored_id_cannot_break_the_replys_headers():
    assert dict(memory_headers("r", "a\r\nb: c", "on"))[b"x-memory-conversation"] == b"a%0D%0Ab%3A%20c"

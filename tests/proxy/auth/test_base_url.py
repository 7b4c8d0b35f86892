import pytest

from proxy.auth.base_url import BaseUrlChoices
from proxy.wire.headers import by_name


async def seen(path, **headers):
    scopes = []

    async def app(scope, receive, send):
        scopes.append(scope)

    raw = [(f"x-memory-{name}".encode(), value.encode()) for name, value in headers.items()]
    await BaseUrlChoices(app)({"type": "http", "path": path, "raw_path": path.encode(), "headers": raw}, None, None)
    return scopes[0]["path"], by_name(scopes[0]["headers"])


async def test_the_pairs_of_a_base_url_become_headers_and_a_header_that_is_sent_wins():
    path, headers = await seen("/m/user/a%2Fb/mode/off/v1/models", mode="read")
    assert (path, headers) == ("/v1/models", {"x-memory-user": "a/b", "x-memory-mode": "read"})


@pytest.mark.parametrize("value", ["", "{{LIBRECHAT_USER_ID}}"])
async def test_an_empty_or_unfilled_header_does_not_undo_the_base_urls_choice(value):
    assert (await seen("/m/user/ann/v1/models", user=value))[1] == {"x-memory-user": "ann"}

import pytest

from tests.support.chat import Person


@pytest.fixture
async def here(make_context, server, caller):
    return Person(await make_context(redis_url=server.url), caller)


@pytest.fixture
async def elsewhere(make_context, server, caller):
    """The same user, through another process."""
    return Person(await make_context(redis_url=server.url), caller)

import pytest

from tests.support.chat import Person


@pytest.fixture
async def here(make_core, server, caller):
    return Person(await make_core(redis_url=server.url), caller)


@pytest.fixture
async def elsewhere(make_core, server, caller):
    """The same user, through another process."""
    return Person(await make_core(redis_url=server.url), caller)

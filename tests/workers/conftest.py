import pytest

from tests.support.workers import Desk


@pytest.fixture
def desk(core, caller):
    return Desk(core, caller)

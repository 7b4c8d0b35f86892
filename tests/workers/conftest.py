import pytest

from tests.support.workers import Desk


@pytest.fixture
def desk(context, caller):
    return Desk(context, caller)

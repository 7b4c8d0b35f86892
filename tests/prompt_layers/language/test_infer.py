from pathlib import Path

import pytest

from prompt_layers.language.infer import infer
from tests.support.cases import table


@pytest.mark.parametrize(("message", "expected"), table(Path(__file__).with_name("cases") / "infer.txt"))
def test_a_message_gives_just_what_lasts(message, expected):
    found = infer(message)
    assert [each.text for each in found] == expected
    assert all(each.quote in message for each in found)

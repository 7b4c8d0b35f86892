import json
import random

import pytest

from prompt_layers import limits
from prompt_layers.errors import Invalid, TooLarge
from proxy.wire import codec


@pytest.mark.parametrize(
    "data", [b'{"seed":123456789012345678901234567890}', b'{"a":"cut \\ud83d"}', '{"a":"\u2028 世界"}'.encode()]
)
async def test_odd_values_come_out_as_they_went_in(data):
    assert codec.dumps(await codec.parse_object(data)) == data


async def test_a_byte_order_mark_is_no_error():
    assert await codec.parse_object(b'\xef\xbb\xbf{"a": 1}') == {"a": 1}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "Expecting value"),
        (b'{"a": NaN}', "NaN"),
        (b'{"a": 1e999}', "out of range"),
        (b'{"a": "\xff"}', "UTF-8"),
        (b'{"a":' * 50_000, "nested"),
        (b"[1]", "object"),
    ],
    ids=range(6),
)
async def test_a_bad_body_is_refused_with_its_cause(data, cause):
    with pytest.raises(Invalid, match=cause):
        await codec.parse_object(data)


async def test_only_values_count_towards_their_limit_and_not_text():
    with pytest.raises(TooLarge, match="values"):
        await codec.parse_object(b'{"a": [' + b"[]," * limits.BODY_VALUES + b"0]}")
    rng = random.Random(1)
    text = "".join(rng.choices(['"', "\\", ",,,", "[{"], k=limits.BODY_VALUES))
    assert await codec.parse_object(json.dumps({"a": text}).encode()) == {"a": text}

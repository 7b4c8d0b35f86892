"""A provider's reasoning and signatures, packed into a field that clients hand back untouched. Opaque, not secret."""

import base64
import binascii

from proxy.wire.codec import Json, as_object, dumps, object_in

THOUGHTS = ("reasoning_content", "reasoning", "thinking_blocks", "reasoning_details")
"""The fields of a Chat Completions message that hold reasoning."""
CALL_EXTRAS = ("extra_content", "provider_specific_fields")
"""The fields of a tool call that hold signatures."""
_PREFIX = "memstrata."


def seal(fields: Json) -> str:
    return _PREFIX + base64.urlsafe_b64encode(dumps(fields)).decode()


def unseal(sealed: str) -> Json:
    """Empty for anything that `seal` did not make."""
    try:
        fields = sealed.startswith(_PREFIX) and object_in(base64.urlsafe_b64decode(sealed.removeprefix(_PREFIX)))
    except (binascii.Error, ValueError):
        return {}
    return as_object(fields)

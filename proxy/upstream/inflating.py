"""Some gateways compress a reply although they were asked not to."""

import zlib
from collections.abc import AsyncIterator

from proxy.upstream.reply import UpstreamError, broken

_INFLATED = (b"gzip", b"x-gzip", b"deflate")
_UNREADABLE = (b"br", b"zstd")
_PIECE_BYTES = 2**16


def inflated(pieces: AsyncIterator[bytes], coding: bytes) -> AsyncIterator[bytes]:
    """A `coding` that is none, such as "UTF-8", is passed over."""
    coding = coding.lower()
    return _inflate(pieces, coding) if coding in _INFLATED + _UNREADABLE else pieces


async def _inflate(pieces: AsyncIterator[bytes], coding: bytes) -> AsyncIterator[bytes]:
    if coding in _UNREADABLE:
        raise UpstreamError.of(502, "malformed", f"The upstream's reply is compressed unasked, as {coding.decode()}.")
    inflater = None
    try:
        async for piece in pieces:
            while piece or inflater:
                # gzip may come in several members, and deflate with or without zlib's header.
                bare = coding == b"deflate" and piece[:1] and piece[0] & 0xF != 8
                inflater = inflater or zlib.decompressobj(-zlib.MAX_WBITS if bare else zlib.MAX_WBITS | 32)
                if plain := inflater.decompress(piece, _PIECE_BYTES):
                    yield plain
                piece = inflater.unconsumed_tail
                if inflater.eof:
                    piece, inflater = inflater.unused_data, None
                elif not plain:
                    break
    except zlib.error:
        raise UpstreamError.of(502, "malformed", "The upstream's compressed reply is damaged.") from None
    if inflater:
        raise broken()

from functools import lru_cache
from io import BytesIO

from isal import igzip, igzip_lib

MAGIC = b"\x1f\x8b"


class Damaged(Exception):
    pass


class TooLarge(Damaged):
    pass


def is_named(content_encoding: str) -> bool:
    return content_encoding.strip().lower() in ("gzip", "x-gzip")


@lru_cache(maxsize=256)
def is_accepted(accept_encoding: str) -> bool:
    weights = {}
    for item in accept_encoding.lower().replace(" ", "").split(","):
        coding, _, weight = item.partition(";q=")
        weights[coding] = not weight or bool(weight.strip("0."))
    return weights.get("gzip", weights.get("*", False))


def declared_size(compressed: bytes) -> int:
    """What its last four bytes say that it inflates to."""
    return int.from_bytes(compressed[-4:], "little")


def inflate(compressed: bytes, limit: int) -> bytes:
    # Inflating is most of what a large search costs the gate, and ISA-L does it twice as fast as zlib.
    try:
        member = igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP)
        # It allocates all that it is allowed to return.
        plain = member.decompress(compressed, min(declared_size(compressed), limit) + 1)
        if len(plain) <= limit and (member.unused_data or not member.eof):
            # The slower reader takes several members, and says if the last is cut off.
            with igzip.open(BytesIO(compressed)) as stream:  # type: ignore[no-untyped-call]
                plain = stream.read(limit + 1)
    except (OSError, EOFError, igzip_lib.IsalError) as error:  # type: ignore[misc]
        raise Damaged from error
    if len(plain) > limit:
        raise TooLarge
    return plain

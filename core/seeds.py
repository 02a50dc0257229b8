"""Seeds for the separate random draws of one run."""

import hashlib

MAX_SEED = 2**64 - 1


def derive_seed(*parts: int | str) -> int:
    """A seed that depends on every part. It has 31 bits, which every server accepts."""
    digest = hashlib.blake2b(repr(parts).encode(), digest_size=4).digest()
    return int.from_bytes(digest, "big") >> 1


def consecutive_seeds(first: int, count: int) -> list[int]:
    """Seeds that an artist can type into a KSampler to get one picture of a set again."""
    return [(first + offset) % (MAX_SEED + 1) for offset in range(count)]

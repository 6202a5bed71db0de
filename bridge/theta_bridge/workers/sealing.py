"""Encrypts what passes through Temporal, whose history many people can read, with HPKE (RFC 9180).

Each try of a call has a key, which lies in the caller's journal. Anyone can seal data with its public half.
The library is imported late, since a run must be able to say that the extra is missing.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
    from cryptography.hazmat.primitives.hpke import Suite


def new_key() -> str:
    return os.urandom(32).hex()


def public_half(key: str) -> bytes:
    return _private(key).public_key().public_bytes_raw()


def seal(data: bytes, public_key: bytes) -> bytes:
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PublicKey

    return _suite().encrypt(data, X25519PublicKey.from_public_bytes(public_key))


def unseal(data: bytes, key: str) -> bytes:
    """A try in a journal of the first release has no key, and its data is not sealed."""
    return _suite().decrypt(data, _private(key)) if key else data


def _private(key: str) -> X25519PrivateKey:
    from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

    return X25519PrivateKey.from_private_bytes(bytes.fromhex(key))


def _suite() -> Suite:
    from cryptography.hazmat.primitives.hpke import AEAD, KDF, KEM, Suite

    return Suite(KEM.X25519, KDF.HKDF_SHA256, AEAD.AES_128_GCM)

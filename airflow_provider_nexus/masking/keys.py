"""The keys that are derived from the masking secret.

Stored pseudonyms and ids depend on every constant here, so none may change.
"""

import hashlib
import hmac
import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from airflow_provider_nexus.tables.errors import NexusError

SECRET_VARIABLE = "nexus_masking_secret"

_NONCE_BYTES = 12


class MaskingKeys:
    def __init__(self, secret: str) -> None:
        # One known name and its pseudonym allow guessing at the secret, so each guess is made slow.
        root = hashlib.scrypt(secret.strip().encode(), salt=b"airflow-provider-nexus", n=2**14, r=8, p=1, dklen=32)
        self.pseudonyms = hmac.digest(root, b"pseudonyms", "sha256")
        self.row_ids = hmac.digest(root, b"row ids", "sha256")
        self.settings = hmac.digest(root, b"settings", "sha256")
        self.fingerprint = hmac.digest(root, b"fingerprint", "sha256")[:8].hex()
        self._cipher = AESGCM(hmac.digest(root, b"staging", "sha256"))

    def seal(self, clear: bytes | memoryview) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, clear, None)

    def unseal(self, sealed: bytes) -> bytes:
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], memoryview(sealed)[_NONCE_BYTES:], None)
        except (InvalidTag, ValueError):
            raise NexusError("A staged file of this run is damaged.", "Start a new run.") from None

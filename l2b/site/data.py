"""Where the standalone site keeps what it makes for itself. Settings import this."""

import hashlib
import os
import secrets
from pathlib import Path


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.postgres = self.path / "postgres"
        self.redis = self.path / "redis"
        self.logs = self.path / "logs"
        # A socket's path may be only about a hundred characters, so sockets cannot live in the folder.
        name = hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]
        self.sockets = Path("/tmp") / f"l2b-{os.getuid()}-{name}"
        self.postgres_sockets = self.sockets / "postgres"
        self.redis_socket = self.sockets / "redis.sock"

    @property
    def database_url(self) -> str:
        return f"postgres:///postgres?host={self.postgres_sockets}&port=5432&user=l2b"

    @property
    def redis_url(self) -> str:
        return f"unix://{self.redis_socket}"

    def stored_secret_key(self) -> str:
        file = self.path / "secret_key"
        return file.read_text() if file.exists() else ""

    def make_secret_key(self) -> str:
        """Stored secrets are encrypted under it, so it is made once and kept."""
        if not self.stored_secret_key():
            file = self.path / "secret_key"
            file.touch(mode=0o600)
            file.write_text(secrets.token_urlsafe(50))
        return self.stored_secret_key()

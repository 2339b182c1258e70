"""Keep the clusters that we start closed: a scheduler runs any code that a client sends it."""

import ssl
from pathlib import Path
from typing import Any

from distributed.security import Security

from diabgpu.errors import InputError

LOOPBACK_HTTP = "127.0.0.1:0"
"""Dask always opens an HTTP port, by default on every interface and with no authentication."""

NO_HTTP_PAGES: dict[str, list[str]] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


KEY_FILES = ("ca.pem", "cert.pem", "key.pem")


class _Security(Security):
    """Takes a peer's hanging up for the end of its stream, as TCP does.

    Otherwise newer OpenSSL queues an error, which Python goes on raising for the thread's healthy
    connections (CPython issue 148594). Dask sends each message's length, so none can be cut short.
    """

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _allowing_eof(super().get_listen_args(role))

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _allowing_eof(super().get_connection_args(role))


def _allowing_eof(arguments: dict[str, Any]) -> dict[str, Any]:
    # OpenSSL before 3 has neither the error nor the option.
    arguments["ssl_context"].options |= getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
    return arguments


def make_keys(folder: Path) -> None:
    """Write a new key, with a certificate that is its own authority, into the private `folder`."""
    made = Security.temporary()
    texts = (made.tls_ca_file, made.tls_client_cert, made.tls_client_key)
    for name, text in zip(KEY_FILES, texts, strict=True):
        (folder / name).touch(mode=0o600)
        (folder / name).write_text(text)


def read_keys(folder: Path) -> Security:
    """Return TLS settings under which each side must show a certificate signed by `ca.pem`."""
    if missing := [name for name in KEY_FILES if not (folder / name).is_file()]:
        raise InputError(
            f"--tls {folder} must hold {', '.join(KEY_FILES)}; {missing[0]} is missing."
        )
    files = {
        f"tls_{role}_{part}": str(folder / f"{part}.pem")
        for role in ("client", "scheduler", "worker")
        for part in ("cert", "key")
    }
    return _Security(require_encryption=True, tls_ca_file=str(folder / "ca.pem"), **files)

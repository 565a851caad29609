"""Serving the application with uvicorn."""

import asyncio
import socket
from typing import Any, cast

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


def serve(app: FastAPI, listener: socket.socket) -> None:
    keep_scratch_memory()
    # There is no access log, since a URL can hold a secret.
    quiet: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False, "proxy_headers": False}
    uvicorn.Server(uvicorn.Config(app, http=_Protocol, ws="none", timeout_graceful_shutdown=5, **quiet)).run([listener])


def keep_scratch_memory() -> None:
    """Or each list gives its arrays' pages back to the kernel, and the next one faults them in again.

    glibc keeps free memory up to twice the largest block that it has unmapped: see M_MMAP_THRESHOLD in mallopt(3).
    """
    bytes(16 * 2**20)


class _Protocol(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _OnePacket(transport)))


class _OnePacket:
    """Sends a reply's head and body together. uvicorn writes them apart, which wakes the client twice."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._held = transport, b""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held or not data.startswith(b"HTTP/1.1 200"):
            self._flush(data)
        else:
            self._held = data
            asyncio.get_running_loop().call_soon(self._flush)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self, more: bytes = b"") -> None:
        data, self._held = self._held + more, b""
        if data and not self._transport.is_closing():
            self._transport.write(data)

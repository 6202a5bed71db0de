"""TLS in front of a plain gRPC server on loopback."""

from __future__ import annotations

import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import ByteStream, SocketAttribute
from anyio.from_thread import start_blocking_portal
from anyio.streams.tls import TLSStream


@contextmanager
def tls_proxy(target: int, folder: Path) -> Iterator[tuple[int, Path]]:
    """Gives its port, and the certificate that it has signed itself."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=loopback"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    context.set_alpn_protocols(["h2"])

    async def copy(source: ByteStream, sink: ByteStream) -> None:
        async for chunk in source:
            await sink.send(chunk)

    async def serve(plain: ByteStream) -> None:
        with suppress(Exception):  # a client that refuses the certificate, or is killed
            async with plain, await anyio.connect_tcp("127.0.0.1", target) as server:
                client = await TLSStream.wrap(plain, server_side=True, ssl_context=context)
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(copy, client, server)
                    tasks.start_soon(copy, server, client)

    with start_blocking_portal() as portal:
        listener = portal.call(lambda: anyio.create_tcp_listener(local_host="127.0.0.1"))
        serving = portal.start_task_soon(listener.serve, serve)
        try:
            yield listener.extra(SocketAttribute.local_port), certificate
        finally:
            serving.cancel()
            portal.call(listener.aclose)

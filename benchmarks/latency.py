"""A TCP relay on loopback that adds a round trip's delay: `python latency.py FD PORT SECONDS`."""

import asyncio
import contextlib
import socket
import subprocess
import sys
from collections.abc import Iterator


async def _relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.suppress(ConnectionError):
        while block := await reader.read(1 << 20):
            loop.call_later(delay, writer.write, block)
    loop.call_later(delay, writer.close)


async def _serve(listener: socket.socket, port: int, seconds: float) -> None:
    tasks = []  # The loop keeps only weak references.

    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.append(asyncio.current_task())
        await asyncio.sleep(seconds)  # The handshake.
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_relay(reader, far_writer, seconds / 2), _relay(far_reader, writer, seconds / 2))

    await (await asyncio.start_server(connect, sock=listener, backlog=512)).serve_forever()


@contextlib.contextmanager
def delayed(port: int, seconds: float) -> Iterator[int]:
    """Yields another port that reaches the same server."""
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [sys.executable, "-P", __file__, str(listener.fileno()), str(port), str(seconds)]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as relay:
            try:
                yield listener.getsockname()[1]
            finally:
                relay.kill()


if __name__ == "__main__":
    asyncio.run(_serve(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2]), float(sys.argv[3])))

"""Servers that run on threads of the test's own process, and proxies that break or delay connections."""

import contextlib
import select
import socket
import threading
import time
from queue import SimpleQueue
from typing import Self

from lab.process import LOOPBACK


class ThreadedServer:
    """Calls `_serve` on a new thread for each connection. Use it in `with`."""

    def __init__(self) -> None:
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port: int = self._listener.getsockname()[1]
        self.address = f"{LOOPBACK}:{self.port}"
        self.connections = 0
        self._open: set[socket.socket] = set()

    def _serve(self, client: socket.socket) -> None:
        raise NotImplementedError

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._run, args=(client,), daemon=True).start()

    def _run(self, client: socket.socket) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # The copy stays usable when TLS takes over the original.
        with client, client.dup() as handle, contextlib.suppress(OSError, EOFError):
            self._open.add(handle)
            try:
                self._serve(client)
            finally:
                self._open.discard(handle)

    def cut(self) -> None:
        """Closes the connections that are open now."""
        for client in self._open.copy():
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()


def connect_locally(port: int) -> socket.socket:
    server = socket.create_connection((LOOPBACK, port))
    server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return server


class TcpProxy(ThreadedServer):
    """Forwards to a port on loopback.

    A connection falls silent once the server has sent `silent_after` bytes on it, and is closed at `cut_after` bytes.
    """

    def __init__(self, target_port: int) -> None:
        super().__init__()
        self.silent_after: int | None = None
        self.cut_after: int | None = None
        self._target_port = target_port
        self._silenced: set[socket.socket] = set()
        self._clients: list[socket.socket] = []

    def silence(self) -> None:
        """The connections that are open now swallow everything from here on. New ones work."""
        self._silenced.update(self._clients)

    def _serve(self, client: socket.socket) -> None:
        self._clients.append(client)
        limit = self.cut_after or self.silent_after
        cuts, sent = self.cut_after is not None, 0
        with connect_locally(self._target_port) as server:
            while sent != limit:
                source = select.select([client, server], [], [])[0][0]
                data = source.recv(min(limit - sent, 1 << 16) if limit and source is server else 1 << 16)
                if client in self._silenced:
                    break
                if not data:
                    return
                (client if source is server else server).sendall(data)
                sent += len(data) if source is server else 0
            while not cuts and client.recv(1 << 16):
                pass


class DelayingProxy(ThreadedServer):
    """Puts a port on loopback `round_trip` seconds away. The link has no limit on its bandwidth."""

    def __init__(self, target_port: int, round_trip: float) -> None:
        super().__init__()
        self._target_port, self._round_trip = target_port, round_trip

    def _serve(self, client: socket.socket) -> None:
        time.sleep(self._round_trip)  # TCP's handshake.
        with connect_locally(self._target_port) as server:
            replies = threading.Thread(target=self._carry, args=(server, client), daemon=True)
            replies.start()
            self._carry(client, server)
            replies.join()

    def _carry(self, source: socket.socket, target: socket.socket) -> None:
        # Each piece has the time at which it arrives. An empty one is the end.
        under_way: SimpleQueue[tuple[float, bytes]] = SimpleQueue()

        def deliver() -> None:
            with contextlib.suppress(OSError):
                while (piece := under_way.get())[1]:
                    time.sleep(max(piece[0] - time.monotonic(), 0))
                    target.sendall(piece[1])
                target.shutdown(socket.SHUT_WR)

        deliverer = threading.Thread(target=deliver, daemon=True)
        deliverer.start()
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 20):
                under_way.put((time.monotonic() + self._round_trip / 2, data))
        under_way.put((0, b""))
        deliverer.join()

"""A TCP relay on loopback that plays a long, narrow or failing network."""

import contextlib
import queue
import socket
import threading
import time
from pathlib import Path


class Relay:
    """Forwards `self.port` to `target_port`. "up" is from the client to the server, "down" the way back.

    `delay` is the round trip in seconds and `bandwidth` is bytes a second each way. While `silent`, nothing
    passes and nothing closes; while `refusing`, new connections are closed at once. All may be set at any time.
    """

    def __init__(self, target_port, delay=0.0, bandwidth=None):
        self.target_port, self.delay, self.bandwidth = target_port, delay, bandwidth
        self.silent = self.refusing = False
        self.bytes = {"up": 0, "down": 0}
        self.connections = self.cuts = 0
        self._cut_at = {}
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._start(self._accept)

    def flags(self, sandbox, folder):
        """The options that take the bridge to `sandbox` through this relay. Writes two files in `folder`."""
        known_hosts, config = (Path(folder) / f"{name}-{self.port}" for name in ("known_hosts", "ssh_config"))
        known_hosts.write_text(sandbox.known_hosts.read_text().replace(f"]:{sandbox.port} ", f"]:{self.port} "))
        text = sandbox.ssh_config.read_text().replace(f"Port {sandbox.port}", f"Port {self.port}")
        config.write_text(text.replace(str(sandbox.known_hosts), str(known_hosts)))
        return ["--host", "login", "--ssh-config", str(config)]

    def cut(self):
        """Breaks every open connection."""
        sockets, self._sockets = self._sockets, []
        self.cuts += bool(sockets)
        for end in sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def cut_after(self, count, direction):
        """Cuts once, when `count` more bytes have passed "up" or "down"."""
        self._cut_at[direction] = self.bytes[direction] + count

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.cut()
        self.silent = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @staticmethod
    def _start(work, *arguments):
        def run():
            with contextlib.suppress(OSError):
                work(*arguments)

        threading.Thread(target=run, daemon=True).start()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            if self.refusing:
                client.close()
                continue
            server = socket.create_connection(("127.0.0.1", self.target_port))
            self.connections += 1
            self._sockets += [client, server]
            # On a real link the TCP handshake costs a round trip.
            opens_at = time.monotonic() + self.delay
            for source, sink, direction in ((client, server, "up"), (server, client, "down")):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                in_flight = queue.Queue(maxsize=256)
                self._start(self._receive, source, in_flight, opens_at)
                self._start(self._deliver, sink, in_flight, direction)

    def _receive(self, source, in_flight, free_at):
        while True:
            try:
                data = source.recv(65536)
            except OSError:
                data = b""
            free_at = max(free_at, time.monotonic()) + (len(data) / self.bandwidth if self.bandwidth else 0)
            in_flight.put((free_at + self.delay / 2, data))
            if not data:
                return
            # A link buffers little; without this a slow one would swallow megabytes.
            time.sleep(max(0, free_at - time.monotonic() - 0.05))

    def _deliver(self, sink, in_flight, direction):
        while True:
            due, data = in_flight.get()
            time.sleep(max(0, due - time.monotonic()))
            while self.silent:
                time.sleep(0.02)
            if not data:
                return sink.shutdown(socket.SHUT_WR)
            limit = self._cut_at.get(direction)
            if limit is not None:
                data = data[: max(0, limit - self.bytes[direction])]
            self.bytes[direction] += len(data)
            sink.sendall(data)
            if limit is not None and self.bytes[direction] >= limit:
                self._cut_at.pop(direction, None)
                return self.cut()

"""The binary in a pseudo-terminal, with an emulator that keeps what a user would see."""

import contextlib
import fcntl
import os
import pty
import select
import struct
import subprocess
import termios
import time

import pyte

from harness.bridge import BINARY


class Terminal:
    def __init__(self, runner, *arguments, columns=120, rows=24, env=None):
        self.master, self.slave = pty.openpty()
        self.screen = pyte.Screen(columns, rows)
        self.stream, self.output = pyte.ByteStream(self.screen), b""
        self.resize(columns, rows)
        self.first_settings = self.settings()
        # The Linux console's description has no sequence that the emulator lacks.
        variables = runner.env | {"TERM": "linux"} | (env or {})
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.slave)
        self.process = subprocess.Popen(
            ["setsid", "--ctty", BINARY, *arguments], cwd=runner.repo, env=variables, **streams
        )

    def settings(self):
        return termios.tcgetattr(self.slave)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def press(self, keys):
        os.write(self.master, keys.encode())

    def lines(self):
        while select.select([self.master], [], [], 0.03)[0]:
            data = os.read(self.master, 65536)
            self.output += data
            self.stream.feed(data)
        rows = (self.screen.buffer[row] for row in range(self.screen.lines))
        return ["".join(row[column].data for column in range(self.screen.columns)).rstrip() for row in rows]

    def wait_for(self, text, shown=True, timeout=30):
        deadline = time.monotonic() + timeout
        while (text in "\n".join(lines := self.lines())) != shown:
            assert time.monotonic() < deadline, f"waited for {text!r}, shown={shown}:\n" + "\n".join(lines)
        return lines

    def wait(self, timeout=10):
        """The exit code."""
        deadline = time.monotonic() + timeout
        while self.process.poll() is None:
            lines = self.lines()
            assert time.monotonic() < deadline, "still running:\n" + "\n".join(lines)
        self.lines()
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        for end in (self.master, self.slave):
            with contextlib.suppress(OSError):
                os.close(end)

"""Runs the binary as a user would: from a git checkout, with none of the test runner's environment."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("BRIDGE_BINARY", REPOSITORY / "build/dev/bin/slurm-bridge")).resolve()


def base_environment():
    kept = ("PATH", "ASAN_OPTIONS", "UBSAN_OPTIONS")
    return {name: os.environ[name] for name in kept if name in os.environ}


def as_root(*command):
    return command if os.geteuid() == 0 else ("sudo", "--preserve-env", *command)


def wait_until(condition, timeout=30, interval=0.05):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(interval)
    return value


def write_file(path, content, mode=None):
    """Text that starts with a shebang becomes executable."""
    data = content.encode() if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    path.chmod(mode or (0o755 if data.startswith(b"#!") else 0o644))
    return path


class Running:
    """A process whose output can be read at any time. It goes to files, so it never blocks."""

    def __init__(self, command, cwd, env, stdin=b"", slowness=1):
        self._slowness = slowness
        self._files = [tempfile.TemporaryFile() for _ in range(3)]
        self._files[0].write(stdin.encode() if isinstance(stdin, str) else stdin)
        self._files[0].seek(0)
        source, out, err = self._files
        self.process = subprocess.Popen(
            command, cwd=cwd, env=env, stdin=source, stdout=out, stderr=err, start_new_session=True
        )

    def _read(self, stream):
        fd = self._files[stream].fileno()
        return os.pread(fd, os.fstat(fd).st_size, 0)

    @property
    def stdout_bytes(self):
        return self._read(1)

    @property
    def stdout(self):
        return self._read(1).decode(errors="surrogateescape")

    @property
    def stderr(self):
        return self._read(2).decode(errors="surrogateescape")

    @property
    def returncode(self):
        return self.process.poll()

    def json(self):
        return json.loads(self.stdout)

    def signal(self, number):
        self.process.send_signal(number)

    def wait_for(self, text, timeout=30):
        """Waits until `text` is on stdout or stderr."""
        deadline = time.monotonic() + timeout * self._slowness
        while True:
            is_over = self.returncode is not None or time.monotonic() > deadline
            if text in self.stdout or text in self.stderr:
                return self
            assert not is_over, f"{text!r} did not appear\n{self}"
            time.sleep(0.02)

    def wait(self, expect=0, timeout=90):
        """Waits for the end and checks the exit code; `expect=None` takes any."""
        try:
            self.process.wait(timeout * self._slowness)
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"still running after {timeout} s\n{self}") from None
        assert expect is None or self.returncode == expect, f"expected exit {expect}\n{self}"
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __repr__(self):
        return (
            f"{self.process.args} -> {self.returncode}\n"
            f"--- stdout\n{self.stdout[-2000:]}\n--- stderr\n{self.stderr[-6000:]}"
        )


class Bridge:
    """A CI runner under `folder`: a home, a state folder and `repo`, a git repository with one commit."""

    def __init__(self, folder, sandbox=None):
        self.folder = Path(folder)
        self.repo, self.home, self.state = (self.folder / name for name in ("repo", "home", "state"))
        self.env = base_environment() | {"HOME": str(self.home), "SLURM_BRIDGE_STATE_DIR": str(self.state)}
        self._started = []
        self.slowness = 1
        # No test may fetch from the real GitHub.
        settings = '[user]\nname = CI\nemail = ci@example.org\n[protocol "https"]\nallow = never\n'
        write_file(self.home / ".gitconfig", settings)
        self.write("README", "a project\n")
        self.git("init", "--quiet", "--initial-branch=main")
        self.commit()
        if sandbox:
            self.use(sandbox)

    def use(self, sandbox):
        """Makes `sandbox` the site of later commands."""
        self.env |= {"SLURM_BRIDGE_SANDBOX_DIR": str(sandbox.folder), "SLURM_BRIDGE_SITE": "sandbox"}
        return self

    def spawn(self, *arguments, env=None, cwd=None, stdin=b""):
        """`env` adds variables; None as a value removes one."""
        variables = {name: str(value) for name, value in (self.env | (env or {})).items() if value is not None}
        return self.adopt(
            Running([str(BINARY), *map(str, arguments)], cwd or self.repo, variables, stdin, self.slowness)
        )

    def adopt(self, running):
        """Has `close` end the process."""
        self._started.append(running)
        return running

    def run(self, *arguments, expect=0, timeout=90, **options):
        return self.spawn(*arguments, **options).wait(expect, timeout)

    def write(self, name, content, mode=None):
        return write_file(self.repo / name, content, mode)

    def read(self, name):
        return (self.repo / name).read_text()

    def git(self, *arguments, cwd=None):
        return Running(["git", *map(str, arguments)], cwd or self.repo, self.env).wait().stdout.strip()

    def commit(self, message="A change"):
        """Commits everything and returns the hash."""
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def close(self):
        for running in self._started:
            running.kill()

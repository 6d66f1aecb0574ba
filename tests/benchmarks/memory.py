"""Peak memory and time, at one and at ten times the work."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

from harness import BINARY, Sandbox
from harness.measure import Setup, finish, show


def cost(setup, command, *arguments):
    """Peak megabytes, seconds, and the bridge's own processor seconds.

    The kernel's figure for memory at exit would count the interpreter that forked it.
    """
    start, peak, used = time.monotonic(), 0, sum(os.times()[2:4])
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [BINARY, command, *setup.site, *arguments], cwd=setup.runner.repo, env=setup.runner.env, **silent
    )
    while process.poll() is None:
        with contextlib.suppress(OSError, TypeError):
            peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
        time.sleep(0.005)
    assert process.returncode == 0, arguments
    elapsed, used = time.monotonic() - start, sum(os.times()[2:4]) - used
    setup.sandbox.reset()
    return peak * 1024 / 1e6, elapsed, used


def log_of(setup, megabytes):
    return cost(
        setup, "submit", "--wrap", f"yes 'a line of a long log, as a build would print it' | head -c {megabytes}MB"
    )


def result_of(setup, megabytes):
    return cost(
        setup,
        "submit",
        "--no-stage",
        "--fetch=big",
        "--fetch-to=../to",
        "--wrap",
        f"head -c {megabytes}MB /dev/zero >big",
    )


def jobs_of(setup, count):
    return cost(setup, "bench", *setup.suite(count, "true", "--mem=100M"))


def files_of(setup, count):
    tree = setup.folder / f"tree{count}"
    for index in range(count):
        (tree / str(index % 100)).mkdir(parents=True, exist_ok=True)
        (tree / f"{index % 100}/{index}").write_text(str(index))
    return cost(setup, "submit", "--stage", tree, "--detach", "--hold", "--", "true")


WORK = [
    ("MB of log", log_of, 1000, 64),
    ("MB of result", result_of, 2000, 64),
    ("jobs", jobs_of, 1000, None),
    ("files", files_of, 100_000, None),
]

with Sandbox() as sandbox, Setup(sandbox) as setup:
    for unit, run, amount, limit in WORK:
        (small_peak, small_time, small_used), (peak, elapsed, used) = run(setup, amount // 10), run(setup, amount)
        show(f"Peak MB with {amount} {unit}", "", peak, limit)
        show("  its memory against a tenth's", f"{small_peak:.0f} MB: ", peak / small_peak, 10)
        show("  its time against a tenth's", f"{elapsed:.1f} s against {small_time:.1f} s: ", elapsed / small_time, 10)
        show("  its processor time against a tenth's", f"{used:.1f} s against {small_used:.1f} s: ", used / small_used)
finish()

"""Edit, build, test in a large tree, beside `rsync -az` and `ssh sbatch`."""

import itertools
import os
import statistics
import tempfile
import time

from harness import Sandbox, wait_until
from harness.measure import LINKS, Setup, finish, in_turns, show_ratio, write_tree

SOURCES = [f"s{number}.c" for number in range(20)]
BUILDS = {
    "make": "make",
    "CMake and Ninja": "{ test -e build/build.ninja || cmake -B build -G Ninja; } && ninja -v -C build",
}


def one_edit(setup, link):
    runner, edits = setup.runner, itertools.count(1)
    for name in SOURCES:
        runner.write(name, f"int {name[:-2]}(void) {{ return 0; }}\n")
    objects = " ".join(name[:-1] + "o" for name in SOURCES)
    runner.write("Makefile", f"lib.a: {objects}\n\tar rc $@ $^\n")
    runner.write(
        "CMakeLists.txt", f"cmake_minimum_required(VERSION 3.20)\nproject(p C)\nadd_library(p {' '.join(SOURCES)})\n"
    )
    runner.commit()

    def edit(_):
        runner.write("s0.c", f"int s0(void) {{ return {next(edits)}; }}\n")

    for tool, command in BUILDS.items():
        logs = []

        def by_bridge(command=command, logs=logs):
            logs.append(setup.bridge("submit", "--workspace=w", "--wrap", command))

        def by_hand(command=command):
            setup.rsync("./", "login:tree")
            setup.ssh(f"cd tree && sbatch --wait -o log --wrap '{command}' && cat log")

        actions = {"bridge": by_bridge, "by hand": by_hand}
        in_turns(1, actions)
        times = in_turns(5, actions, edit, pause=1)
        assert [log.count(" -c ") for log in logs[1:]] == [1] * 5, logs
        show_ratio(f"One edit until the exit, {tool}, {link}", times["bridge"], times["by hand"], 0.5)


def until_start(setup, work, target, flags=(), before=None, runs=5):
    """Each job notes when its command starts. The work that follows is waited for, but not counted."""
    note = setup.sandbox.home / "started"
    command = "date +%s.%N >~/started"
    times = {"bridge": [], "by hand": []}
    phases = []

    def timed(name, action):
        note.unlink(missing_ok=True)
        start = time.time()
        action()
        times[name].append(float(wait_until(lambda: note.exists() and note.read_text())) - start)
        if name == "bridge":
            batch = max(setup.sandbox.root.glob("runs/*/batches/1"), key=os.path.getmtime)
            queued, claimed = ((batch / file).lstat().st_mtime - start for file in ("submission", "claim.0"))
            phases.append((queued, claimed - queued, times[name][-1] - claimed))

    def by_hand():
        setup.rsync("./", "login:tree")
        setup.ssh(f"cd tree && sbatch -o /dev/null --wrap '{command}'")

    actions = {
        "bridge": lambda: timed("bridge", lambda: setup.bridge("submit", *flags, "--wrap", command)),
        "by hand": lambda: timed("by hand", by_hand),
    }
    warm_ups = 0 if before else 1
    in_turns(warm_ups + runs, actions, before, pause=1)
    show_ratio(work, times["bridge"][warm_ups:], times["by hand"][warm_ups:], target)
    medians = map(statistics.median, zip(*phases[warm_ups:], strict=True))
    print("  until queued {:.2f} s, in the queue {:.2f} s, on the node {:.2f} s".format(*medians))


# In memory, as in staging.py.
tempfile.tempdir = "/dev/shm"
with Sandbox(parent=tempfile.tempdir) as sandbox:
    for link in LINKS:
        with Setup(sandbox, link) as setup:
            write_tree(setup.runner, 10_000)
            until_start(setup, f"A first stage until the start, {link}", 0.8, before=lambda _: sandbox.reset(), runs=3)
            one_edit(setup, link)
            until_start(setup, f"Nothing changed, until the start, {link}", 0.5, ["--workspace=w"])
        sandbox.reset()
    with Setup(sandbox, "slow link") as setup:
        write_tree(setup.runner, 100_000, longest=2000)
        until_start(setup, "The same at 100,000 files, slow link", 0.5, ["--workspace=w"], runs=3)
finish()

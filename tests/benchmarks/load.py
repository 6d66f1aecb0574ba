"""What the cluster notices: calls to the controller, logins, and the time to queue a large suite."""

import re
import signal
import time

from harness import Sandbox, wait_until
from harness.measure import Setup, finish, seconds, show, show_ratio

# What Slurm's daemons say to each other, and sdiag's own call.
NOT_FROM_USERS = re.compile("MESSAGE_|ACCOUNTING_|REQUEST_(COMPLETE_|STEP_COMPLETE|STATS_INFO|PERSIST|PING)")


def calls_during(sandbox, action):
    def counts():
        return {
            name: int(count)
            for name, count in re.findall(r"(\w+) +\( *\d+\) count:(\d+)", sandbox.slurm("sdiag").split("by user")[0])
        }

    before = counts()
    action()
    grown = {name: count - before.get(name, 0) for name, count in counts().items() if not NOT_FROM_USERS.match(name)}
    return {name: count for name, count in grown.items() if count}


def controller_calls(setup):
    calls = calls_during(setup.sandbox, lambda: setup.bridge("submit", "--", "sleep", "60"))
    by_hand = calls_during(setup.sandbox, lambda: setup.ssh("sbatch --wait --wrap 'sleep 60'"))
    show(
        "Controller calls for a one-minute job",
        f"{calls}, against {sum(by_hand.values())} of sbatch --wait: ",
        sum(calls.values()),
        8,
    )
    calls = calls_during(setup.sandbox, lambda: setup.bridge("bench", *setup.suite(100, "sleep 60", "--mem=100M")))
    show(
        "Controller calls for 100 such jobs, beyond submissions",
        f"{calls}: ",
        sum(calls.values()) - calls["REQUEST_SUBMIT_BATCH_JOB"],
        15,
    )


def logins(setup):
    commands = [["submit", "--run-id=r", "--fetch=out", "--", "touch", "out"]]
    commands += [[name, "r"] for name in ("status", "logs", "wait", "fetch", "cancel")]
    commands += [[name] for name in ("queue", "nodes", "bad-nodes", "gc")] + [["bench", *setup.suite(5, "true")]]
    counts = []
    for command in commands:
        before = setup.sandbox.logins()
        setup.bridge(*command)
        counts.append(setup.sandbox.logins() - before)
    show(f"The most logins of any of {len(commands)} commands", "", max(counts), 1)


def time_to_queue(setup, cells):
    suite = setup.suite(cells, "true", "--hold")
    start = time.monotonic()
    bench = setup.runner.spawn("bench", *setup.site, *suite)
    wait_until(
        lambda: len(setup.sandbox.slurm("squeue", "-hr", "-o", "%i").split()) == cells, timeout=120, interval=0.02
    )
    elapsed = time.monotonic() - start
    bench.signal(signal.SIGTERM)
    bench.wait(None)
    wait_until(lambda: not setup.sandbox.queue())
    return elapsed


def large_suite(setup):
    ours, loop, small = [], [], []
    for _ in range(3):
        small.append(time_to_queue(setup, 100))
        ours.append(time_to_queue(setup, 1000))
        loop.append(seconds(lambda: setup.ssh('for i in $(seq 1000); do sbatch -Q --hold --wrap "true $i"; done')))
        setup.sandbox.reset()
    show_ratio("A suite of 1,000 cells until all are queued", ours, loop, 0.1)
    show_ratio("The same against 100 cells", ours, small, 10)


with Sandbox() as sandbox, Setup(sandbox) as setup:
    logins(setup)
    controller_calls(setup)
    large_suite(setup)
finish()

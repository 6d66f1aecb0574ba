"""Seeded runs under every fault at once. CHAOS_RUNS and CHAOS_SEED set the size and the seed."""

import collections
import concurrent.futures
import hashlib
import os
import random
import threading
import time

from harness import Relay, wait_until

RUNS = int(os.environ.get("CHAOS_RUNS", 12))
SEED = int(os.environ.get("CHAOS_SEED", 1))
AT_ONCE = 6
LINES = 200_000

JOB = f"""#!/bin/bash
echo "$SLURM_JOB_ID" >>~/marks/$1
sleep "$2"
seq {LINES}
seq "$1" {LINES} >"result-$1"
sleep "$2"
exit "$3"
"""

# A job's name says what becomes of the reply to its first sbatch call.
SBATCH = """
name=$(grep -o 'job-name=[a-z0-9-]*' <<<"$*") name=${name#*=}
[[ $name == lost-* || $name == late-* ]] && mkdir ~/"$name" 2>/dev/null || exec $real "$@"
if [[ $name == lost-* ]]; then $real "$@" >/dev/null; else (sleep 1.5; $real "$@") &>/dev/null & fi
echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2
exit 1
"""


def numbers(first):
    return "".join(f"{number}\n" for number in range(first, LINES + 1))


def digest(text):
    return hashlib.sha256(text.encode()).digest()


def disturb_cluster(cluster, stop, faults):
    dice = random.Random(SEED)
    while not stop.wait(dice.uniform(0.5, 3)):
        busy = sorted({node for node in cluster.queue("%N") if node})
        if faults["failed nodes"] > 2 * faults["controller restarts"]:
            cluster.stop_controller()
            time.sleep(dice.uniform(0, 3))
            cluster.start_controller()
            faults["controller restarts"] += 1
        elif busy:
            node = dice.choice(busy)
            cluster.fail_node(node)
            time.sleep(1)
            cluster.resume_node(node)
            faults["failed nodes"] += 1


def troubled_run(runner, cluster, number):
    """Returns the faults that it met, and what came out wrong."""
    dice = random.Random(f"{SEED}/{number}")
    code, reply = dice.choice([0, 0, 1, 7]), dice.choice(["kept", "lost", "late"])
    counts = collections.Counter({"lost sbatch replies": int(reply != "kept")})
    with Relay(cluster.port) as link:
        command = ["submit", *link.flags(cluster, runner.folder), f"--key={number}", f"--job-name={reply}-{number}"]
        command += [
            "--retries=20",
            "--fetch=result-*",
            "--fetch-to=../results",
            "job.sh",
            number,
            dice.uniform(0.1, 1),
            code,
        ]
        job = runner.spawn(*command)
        for _ in range(dice.randrange(1, 4)):
            time.sleep(dice.uniform(0, 1.5))
            fault = dice.choice(["cut", "cut within a transfer", "kill"])
            if fault == "cut":
                link.cut()
            elif fault != "kill":
                link.cut_after(dice.randrange(2 << 20), "down")
            elif job.returncode is None:
                job.kill()
                job = runner.spawn(*command)
                counts["killed bridges"] += 1
        job.wait(None, timeout=300)
    counts["cut links"] = link.cuts
    result = runner.folder / f"results/result-{number}"
    counts["wrong verdicts"] = job.returncode != code
    # The log of an attempt that a failed node cut short comes before the whole one.
    has_log = job.stdout.endswith(numbers(1)) and ("attempts" in job.stderr or digest(job.stdout) == digest(numbers(1)))
    counts["damaged results"] = not (
        has_log and result.exists() and digest(result.read_text()) == digest(numbers(number))
    )
    if counts["wrong verdicts"] or counts["damaged results"]:
        print(f"run {number} should exit {code}, and gave {job.returncode}:\n{job.stderr}")
    return counts


def unasked_starts(cluster):
    """Starts of a command that follow one which Slurm itself does not report as a node failure."""
    states = dict(line.split() for line in cluster.slurm("squeue", "-h", "-t", "all", "-o", "%i %T").splitlines())
    marks = [file.read_text().split() for file in (cluster.home / "marks").glob("[0-9]*")]
    assert len(marks) == RUNS
    return sum(len(ids) - len(set(ids)) + sum(states[job] != "NODE_FAIL" for job in ids[:-1]) for ids in marks)


def test_chaos(make_sandbox, runner):
    cluster = make_sandbox(slurm_conf=["MinJobAge=100000", "MessageTimeout=3"])
    cluster.wrap("sbatch", SBATCH)
    cluster.write("marks/.keep", "")
    runner.use(cluster).write("job.sh", JOB)
    counts, stop = collections.Counter(), threading.Event()
    with concurrent.futures.ThreadPoolExecutor(AT_ONCE + 1) as pool:
        disturber = pool.submit(disturb_cluster, cluster, stop, counts)
        try:
            outcomes = list(pool.map(lambda number: troubled_run(runner, cluster, number), range(1, RUNS + 1)))
        finally:
            stop.set()
        disturber.result()
    for outcome in outcomes:
        counts.update(outcome)
    # A job that has ended may still be in Slurm's hands; one that waits or runs is an orphan.
    counts["jobs left in the queue"] = sum(state != "COMPLETING" for state in cluster.queue("%T"))
    wait_until(lambda: all(state == "COMPLETING" for state in cluster.queue("%T")))
    counts["unasked second starts"] = unasked_starts(cluster)
    print(f"\n{RUNS} runs, seed {SEED}: " + ", ".join(f"{int(count)} {name}" for name, count in counts.items()))

    failures = ["wrong verdicts", "unasked second starts", "jobs left in the queue", "damaged results"]
    assert {name: counts[name] for name in failures} == dict.fromkeys(failures, 0)
    assert all(counts[name] > 0 for name in ["cut links", "killed bridges", "lost sbatch replies", "failed nodes"])

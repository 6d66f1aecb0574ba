"""A compiled benchmark among busy neighbours: unchanged nights, and a planted slowdown beside `git bisect run`."""

import json
import random
import re
import subprocess
import time

from harness import Sandbox, wait_until
from harness.measure import Setup, finish, seconds, show

NODES = "".join(f'[nodes.n{number}]\npartitions = ["main"]\n' for number in range(8))
PROGRAM = r"""#include <stdio.h>
#include <time.h>
static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}
int main(void) {
  unsigned state = 1;
  puts("name,unit,value");
  for (int sample = 0; sample < 101; ++sample) {
    double start = now();
    for (int step = 0; step < STEPS; ++step) state = state * 1664525 + 1013904223 + (state >> 18);
    printf("walk,us,%.3f\n", now() - start);
  }
  return state == 0;
}
"""
# The sandbox's nodes share this machine's cores. Only work that waits, as for a GPU, leaves eight of them free.
WAITING_PROGRAM = r"""#include <stdio.h>
#include <time.h>
#include <unistd.h>
int main(void) {
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  usleep(STEPS * 30);
  clock_gettime(CLOCK_MONOTONIC, &end);
  printf("name,unit,value\nwalk,us,%.0f\n", (end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3);
}
"""
SUITE = 'build = "cc -O2 -o walk walk.c"\ncommand = "./walk >r.csv"\nresults = "r.csv"\n'
# What a person would write: one build, six runs, and a cut halfway between the two levels.
BY_HAND = """#!/bin/bash
rsync -az --exclude=.git -e "ssh -F $1" ./ login:work/ || exit 255
job='cc -O2 -o walk walk.c; for n in 1 2 3 4 5 6; do ./walk; done >r.csv'
ssh -F "$1" login "cd work && sbatch --wait --wrap '$job' >/dev/null
  grep walk r.csv | cut -d , -f 3 | sort -n" |
  awk -v cut="$2" '{ all[NR] = $1 } END { print all[int(NR / 2)] >"/dev/stderr"; exit all[int(NR / 2)] > cut }'
"""
NEIGHBOUR = "gzip </dev/urandom >/dev/null"


def commit(setup, number, steps=30000, program=PROGRAM):
    setup.runner.write("walk.c", f"// Change {number}\n#define STEPS {steps}\n{program}")
    return setup.runner.commit(f"Change {number}")


def neighbours(sandbox, count):
    for _ in range(count):
        sandbox.ssh(f"sbatch --job-name=neighbour --wrap '{NEIGHBOUR}'")
    wait_until(lambda: sandbox.queue("%T") == ["RUNNING"] * count)


def clear(sandbox):
    sandbox.slurm("scancel", "--name=neighbour")
    wait_until(lambda: not sandbox.queue())


def unchanged_nights(setup):
    dice, alerts, suspects, values = random.Random(1), 0, 0, []
    for night in range(21):
        commit(setup, night)
        neighbours(setup.sandbox, dice.choice([0, 0, 1, 3]))
        outcome = json.loads(setup.bridge("bench", "suite.toml", "--json"))
        clear(setup.sandbox)
        (row,) = outcome["benchmarks"]
        alerts += len(outcome["alerts"])
        suspects += bool(re.search("measured again|machine has changed|too noisy", row["note"]))
        values.append(row["new"])
    figures = f"from {min(values):.0f} to {max(values):.0f} us, {suspects} measured again; alerts: "
    show("20 unchanged nights", figures, alerts, 0)


def allocated_seconds(sandbox, first_job):
    rows = sandbox.slurm("squeue", "--states=all", "--noheader", "--format=%A %j %M").splitlines()
    spans = [row.split()[-1].split(":") for row in rows if int(row.split()[0]) >= first_job and "neighbour" not in row]
    return len(spans), sum(int(minutes) * 60 + int(rest) for minutes, rest in spans)


def next_job(sandbox):
    return int(sandbox.ssh("sbatch --parsable --wait --wrap true")) + 1


def plant(setup, program):
    return [commit(setup, number, 36000 if number >= 37 else 30000, program) for number in range(65)]


def bisect(setup, commits, title, busy=0):
    sandbox, first = setup.sandbox, next_job(setup.sandbox)
    neighbours(sandbox, busy)
    start = time.monotonic()
    found = json.loads(setup.bridge("bisect", "suite.toml", "--good", commits[0], "--bad", commits[64], "--json"))
    wall = time.monotonic() - start
    clear(sandbox)
    assert [each["commits"] for each in found["culprits"]] == [[commits[37]]], found
    figures = "{:.1f} s, {} allocations of {} s in all; rounds: ".format(wall, *allocated_seconds(sandbox, first))
    show(f"A 20% slowdown among 64 commits, {title}", figures, found["rounds"], 3)
    return wall


def beside_git(setup, commits, ours, target=None):
    script = setup.runner.write("../by_hand", BY_HAND)
    setup.runner.git("checkout", "--quiet", commits[0])
    level = subprocess.run([script, setup.config, "1e9"], cwd=setup.runner.repo, capture_output=True, text=True).stderr
    first = next_job(setup.sandbox)
    setup.runner.git("bisect", "start", commits[64], commits[0])
    wall = seconds(lambda: setup.call("git", "bisect", "run", script, setup.config, float(level) * 1.1))
    verdict = "right" if setup.runner.git("rev-parse", "refs/bisect/bad") == commits[37] else "wrong"
    figures = "{:.1f} s, {} rounds, {} s allocated".format(wall, *allocated_seconds(setup.sandbox, first))
    show("  git bisect run with sbatch --wait", f"{figures}, the {verdict} commit; ours over it: ", ours / wall, target)


def computing(setup):
    commits = plant(setup, PROGRAM)
    bisect(setup, commits, "busy neighbours", busy=2)
    beside_git(setup, commits, bisect(setup, commits, "no neighbours"))


def waiting(setup):
    commits = plant(setup, WAITING_PROGRAM)
    beside_git(setup, commits, bisect(setup, commits, "eight free nodes"), 0.5)


with Sandbox(nodes=NODES) as cluster:
    for measure in (unchanged_nights, computing, waiting):
        with Setup(cluster) as project:
            project.runner.write("suite.toml", SUITE)
            project.runner.write(".gitignore", "/bench-results\n")
            measure(project)
finish()

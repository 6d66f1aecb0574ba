"""`queue` with 10,000 queued jobs, beside `squeue` and `ssh squeue`. Exits 1 if it misses a target."""

import re
import statistics
import subprocess
import sys
import time

from harness import BINARY, Sandbox
from harness.bridge import REPOSITORY

JOBS, RUNS = 10_000, 21
header = (REPOSITORY / "schedulers/libslurm/module.hpp").read_text()
FIELDS = "".join(re.findall('"([^"]*)"', header.split("job_fields =")[1].split(";")[0])).replace(",", ":|,") + ":"

with Sandbox(slurm_conf=["MaxJobCount=20000"]) as sandbox:
    submit = "sbatch --quiet --hold --job-name=job-{} --gres=gpu:a100:1 --time=30 --wrap=true"
    subprocess.run(["ssh", "-F", sandbox.ssh_config, "login", f"seq {JOBS} | xargs -P 4 -I {{}} {submit}"], check=True)
    ssh = ["ssh", "-F", sandbox.ssh_config, "login"]
    commands = {
        "squeue": ["squeue"],
        "squeue, the same fields": ["squeue", f"--Format={FIELDS}"],
        "queue, libslurm": [BINARY, "queue", "--backend=libslurm"],
        "queue --json, libslurm": [BINARY, "queue", "--backend=libslurm", "--json"],
        "ssh squeue, the same fields": [*ssh, f"squeue '--Format={FIELDS}'"],
        "queue, over SSH": [BINARY, "queue", "--site=sandbox"],
        "queue --json, over SSH": [BINARY, "queue", "--site=sandbox", "--json"],
    }
    times = {name: [] for name in commands}
    for _ in range(RUNS):
        for name, command in commands.items():
            started = time.monotonic()
            printed = subprocess.run(command, env=sandbox.env, capture_output=True, check=True).stdout
            times[name].append(time.monotonic() - started)
            assert printed.count(b"\n") > JOBS, name

    median = {name: statistics.median(values) for name, values in times.items()}
    for name, seconds in median.items():
        print(f"{name}: {seconds * 1000:.0f} ms")
    local, remote = (
        median["queue, libslurm"] / median["squeue"],
        median["queue, over SSH"] / median["ssh squeue, the same fields"],
    )
    print(f"libslurm against squeue: {local:.2f} (target 1); over SSH against ssh squeue: {remote:.2f} (target 1.5)")
sys.exit(local > 1 or remote > 1.5)

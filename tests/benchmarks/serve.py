"""How soon `serve` submits a queued job, and what a pass with nothing new costs."""

import contextlib
import random
import time

from harness import Sandbox, buildkite, github_actions, wait_until
from harness.measure import Setup, finish, show, spread

POLL = 1
SERVICES = {
    "github": (github_actions.GitHubActions, github_actions.configure, "slurm:hold"),
    "buildkite": (buildkite.Buildkite, buildkite.configure, "slurm_hold=true"),
}


def measure(setup, name):
    make_service, configure, label = SERVICES[name]
    sandbox, dice = setup.sandbox, random.Random(1)
    for program in ("sbatch", "squeue", "sacct", "scancel", "scontrol", "sinfo"):
        sandbox.wrap(program, f'$real "$@"; status=$?; echo {program} >>~/calls; exit $status')
    calls = sandbox.write("calls", "")
    configure(setup.runner)

    def delay(submit):
        time.sleep(dice.uniform(0, POLL))
        before, start = calls.read_text().count("sbatch"), time.monotonic()
        submit()
        wait_until(lambda: calls.read_text().count("sbatch") > before, interval=0.005)
        return time.monotonic() - start

    with contextlib.closing(make_service()) as service:
        setup.runner.spawn("serve", name, *setup.site, env=service.env)
        time.sleep(3)
        quota, requests = getattr(service, "quota_used", 0), len(service.requests)
        time.sleep(10 * POLL)
        show(f"{name}: calls to Slurm in 10 idle passes", "", len(calls.read_text().split()), 0)
        show(f"{name}: requests in them", "", len(service.requests) - requests)
        if name == "github":
            show(f"{name}: those that cost quota", "", service.quota_used - quota, 0)
        ours = [delay(lambda: service.queue([label])) for _ in range(11)]
        bare = [delay(lambda: setup.ssh("sbatch --hold --wrap true")) for _ in range(11)]
        figures = f"{spread(ours)} against {spread(bare)} for ssh sbatch; the longest, in s: "
        show(f"{name}: from queued to submitted, polling every {POLL} s", figures, max(ours), POLL + 1)


for service_name in SERVICES:
    with Sandbox() as cluster, Setup(cluster, "slow link") as slow_link:
        measure(slow_link, service_name)
finish()

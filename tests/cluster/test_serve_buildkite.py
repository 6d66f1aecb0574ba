"""`serve buildkite` against real Slurm, and a stand-in for Buildkite and its agent."""

import contextlib

import pytest
from harness import wait_until
from harness.buildkite import AGENT, TOKEN, Buildkite, configure
from harness.service import files_with

HELD = ["queue=hendrix", "slurm_hold=true"]


@pytest.fixture
def buildkite(bridge, sandbox):
    with contextlib.closing(Buildkite()) as service:
        bridge.env |= service.env
        sandbox.write("bin/buildkite-agent", AGENT)
        configure(bridge)
        yield service


def once(bridge, **options):
    return bridge.run("serve", "buildkite", "--once", **options)


def test_jobs_get_gpus_with_an_agent_from_this_machine(bridge, sandbox, buildkite):
    (sandbox.home / "bin/buildkite-agent").unlink()
    bridge.write("agent", AGENT)
    configure(bridge, 'agent-file = "agent"')
    buildkite.page_size = 1
    foreign, plain = buildkite.queue(["queue=hendrix", "os=windows"]), buildkite.queue(["queue=hendrix"])
    ours = buildkite.queue(script="echo $SLURM_JOB_GPUS $SLURMD_NODENAME")
    serve = bridge.spawn("serve", "buildkite")
    wait_until(lambda: serve.stderr.count("succeeded") == 2)
    assert ours.output.startswith("0 a100-") and (plain.state, foreign.state) == ("finished", "scheduled")
    assert files_with(sandbox.folder, TOKEN) + files_with(bridge.state, TOKEN) == []


def test_a_waiting_job_is_told_why_and_leaves_the_queue_when_it_is_gone(bridge, sandbox, buildkite):
    configure(bridge, "max-jobs = 2")
    cancelled, taken, third = (buildkite.queue(HELD) for _ in range(3))
    for _ in range(3):
        once(bridge)
    assert len(sandbox.queue()) == 2 and "max-jobs" in buildkite.notifications[third.id][0]
    (notification,) = buildkite.notifications[taken.id]
    assert "waits" in notification and "held" in notification
    cancelled.state, taken.state, buildkite.is_paused = "canceled", "running", True
    once(bridge)
    once(bridge)
    assert sandbox.queue() == [] and files_with(sandbox.root, TOKEN) == []


def test_what_cannot_run_fails_with_its_reason(bridge, sandbox, buildkite):
    configure(bridge, 'allow-forks = ["grace"]')
    reasons = {
        buildkite.queue(["slurm_partition=nowhere"]).id: "partition",
        buildkite.queue(["slurm_time=$(reboot)"]).id: "$(reboot)",
        buildkite.queue(head="eve/kernels").id: "fork",
    }
    buildkite.queue().overrides = {"id": "../../register"}
    good = [buildkite.queue(head=head) for head in ("grace/kernels", "lab/kernels")]
    assert "malformed job" in once(bridge, expect=125).stderr
    buildkite.wait_for_output(*good)
    assert {job: reason for job, reason in reasons.items() if reason in buildkite.failures[job]} == reasons
    buildkite.token = "another"
    assert "revoked" in once(bridge, expect=125).stderr


def test_a_missing_agent_is_not_tried_for_ever(bridge, sandbox, buildkite):
    configure(bridge, 'agent = "~/nowhere/agent"\nretries = 0')
    job = buildkite.queue()
    bridge.spawn("serve", "buildkite")
    wait_until(lambda: job.id in buildkite.failures)
    assert "nowhere/agent" in buildkite.failures[job.id]

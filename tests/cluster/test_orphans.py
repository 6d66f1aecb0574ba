"""No job is left holding a GPU: leases, groups and queue timeouts."""

import signal
import time

import pytest
from harness import wait_until
from harness.jobs import GATED, IMPATIENT, QUICK, detach, starts


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_a_running_job_ends_itself_when_its_bridge_has_died(bridge, sandbox, number):
    job = bridge.spawn("submit", "--lease=2s", "--run-id=r", *GATED).wait_for("begun")
    job.signal(number)
    wait_until(lambda: not sandbox.queue())
    record = bridge.run("wait", "r", "--json", expect=143).json()
    assert (record["state"], record["reason_code"], len(starts(sandbox))) == ("cancelled", "lease_expired", 1)


def test_a_watched_job_outlives_its_lease(bridge):
    bridge.run("submit", "--lease=3s", "--", "sleep", "7")


@pytest.mark.parametrize("end", ["starts", "reaped"])
def test_a_pending_job_whose_lease_has_run_out_never_runs(bridge, sandbox, end):
    run = detach(bridge, "--lease=1s", "--hold", *QUICK)
    time.sleep(2.1)
    if end == "starts":
        sandbox.slurm("scontrol", "release", *sandbox.queue())
    else:
        bridge.run("submit", "--", "true")
    wait_until(lambda: not sandbox.queue())
    assert bridge.run("status", run, "--json").json()["reason_code"] == "lease_expired" and starts(sandbox) == []


def test_the_default_lease(runner):
    def lease(*flags, **variables):
        return (
            runner.run("submit", "--dry-run", *flags, "--", "true", env=variables)
            .stdout.split("SB_lease=")[1]
            .split()[0]
        )

    assert [lease(), lease(CI="true"), lease("--detach", CI="true"), lease("--lease=off", CI="true")] == [
        "0",
        "600",
        "0",
        "0",
    ]


@pytest.mark.sanitized
def test_a_group_cancels_its_projects_earlier_runs(bridge, sandbox):
    first = bridge.spawn("submit", "--json", "--group", "pr 1", *GATED).wait_for("begun")
    others = [
        detach(bridge, *flags, *GATED) for flags in (["--group", "pr 2"], ["--group", "pr 1", "--project", "other"])
    ]
    bridge.run("submit", "--group", "pr 1", *QUICK)
    assert first.wait(143).json()["reason_code"] == "superseded"
    sandbox.write("go", "")
    for run in others:
        bridge.run("wait", run)


def test_the_queue_timeout(bridge, sandbox):
    record = bridge.run("submit", "--json", "--queue-timeout=1s", "--hold", *QUICK, expect=124).json()
    assert (record["state"], record["reason_code"], sandbox.queue()) == ("timed_out", "queue_timeout", [])


def test_the_queue_timeout_spares_a_job_that_has_started(bridge):
    bridge.run("submit", "--queue-timeout=4s", "--", "sleep", "5")


def test_a_detached_job_minds_its_own_queue_timeout(bridge, sandbox):
    run = detach(bridge, "--queue-timeout=1s", "--hold", *QUICK)
    time.sleep(2.1)
    sandbox.slurm("scontrol", "release", *sandbox.queue())
    wait_until(lambda: not sandbox.queue())
    bridge.run("wait", run, expect=124)
    assert starts(sandbox) == []


def test_a_cancel_that_slurm_did_not_take_still_ends_the_job(bridge, sandbox):
    run = detach(bridge, *GATED)
    wait_until(lambda: starts(sandbox))
    sandbox.wrap("scancel", "echo 'scancel: error: Unable to contact slurm controller' >&2; exit 1")
    assert "not confirmed" in bridge.run("cancel", run, expect=125).stderr
    wait_until(lambda: not sandbox.queue())
    bridge.run("wait", run, env=IMPATIENT, expect=143)

"""Faults of the cluster are retried elsewhere and remembered; faults of the job never are."""

import pytest
from harness import wait_until
from harness.jobs import GATED, IMPATIENT, QUICK, detach, starts

A100 = "--gres=gpu:a100:1"
SICK_A100_1 = ["--health-check", 'test "$SLURMD_NODENAME" != a100-1']


def bad_nodes(bridge, *flags):
    return [(node["name"], node["scope"]) for node in bridge.run("bad-nodes", "--json", *flags).json()["nodes"]]


def node_of(bridge, *flags):
    return bridge.run("submit", "--json", *flags, *QUICK).json()["nodes"]


@pytest.mark.sanitized
def test_a_failed_node_is_left_remembered_and_forgotten(bridge, sandbox):
    program = "test ! -e dirty || exit 9; touch dirty; " + GATED[-1] + '; test "$S" = "$(echo terces a | rev)"'
    job = bridge.spawn("submit", "--json", A100, "--secret=S", *GATED[:-1], program, env=IMPATIENT | {"S": "a secret"})
    job.wait_for("begun")
    sandbox.fail_node("a100-1")
    wait_until(lambda: len(starts(sandbox)) == 2)
    sandbox.write("go", "")
    record = job.wait().json()
    assert (record["attempts"], record["nodes"]) == (2, ["a100-2"])

    sandbox.resume_node("a100-1")
    assert bad_nodes(bridge, "--project", "other") == [("a100-1", "site")]
    assert node_of(bridge, A100) == ["a100-2"]
    assert node_of(bridge, "-p", "gpu", "-x", "titanrtx-[1-3]") == ["a100-2"]
    for flags in (["--no-learnt-excludes", A100], ["-w", "a100-1"], [A100, "-x", "a100-2"]):
        assert node_of(bridge, *flags) == ["a100-1"]
    bridge.run("bad-nodes", "--clear", "a100-1")
    assert bad_nodes(bridge) == [] and node_of(bridge, A100) == ["a100-1"]


def test_a_learnt_node_is_used_when_the_others_are_down_and_forgotten_after_a_day(bridge, sandbox):
    sandbox.write(".slurm-bridge/bad-nodes/a100-1", "failed")
    sandbox.write(".slurm-bridge/bad-nodes/retired", "failed")
    sandbox.fail_node("a100-2")
    assert node_of(bridge, A100) == ["a100-1"]
    sandbox.ssh("touch -d '25 hours ago' .slurm-bridge/bad-nodes/*")
    assert bad_nodes(bridge) == []


def test_without_retries_a_node_failure_is_the_clusters_fault(bridge, sandbox):
    job = bridge.spawn("submit", "--json", "--retries=0", *GATED, env=IMPATIENT).wait_for("begun")
    sandbox.fail_node(starts(sandbox)[0])
    assert job.wait(125).json()["state"] == "cluster_fault" and len(starts(sandbox)) == 1


def test_two_watchers_of_a_detached_run_retry_it_once(bridge, sandbox):
    run = detach(bridge, A100, *GATED)
    wait_until(lambda: starts(sandbox))
    sandbox.fail_node("a100-1")
    watchers = [bridge.spawn("wait", run, env=IMPATIENT) for _ in range(2)]
    wait_until(lambda: len(starts(sandbox)) == 2)
    sandbox.write("go", "")
    for watcher in watchers:
        watcher.wait()
    assert starts(sandbox) == ["a100-1", "a100-2"]


def test_only_the_tasks_that_met_a_fault_run_again(bridge, sandbox):
    program = "echo $SLURM_ARRAY_TASK_ID >>~/starts"
    record = bridge.run(
        "submit",
        "--json",
        "--array=0-1",
        "--gres=gpu:a100:2",
        "--health-check",
        'sleep 1; test "$SLURMD_NODENAME" != a100-1',
        "--",
        "sh",
        "-c",
        program,
    ).json()
    assert sorted(task["attempts"] for task in record["tasks"]) == [1, 2] and sorted(starts(sandbox)) == ["0", "1"]


def test_a_health_check_teaches_its_own_project(bridge, sandbox):
    assert node_of(bridge, A100, *SICK_A100_1) == starts(sandbox) == ["a100-2"]
    assert bad_nodes(bridge) == [("a100-1", "project")] and bad_nodes(bridge, "--project", "other") == []


def test_a_check_that_fails_everywhere_teaches_nothing(bridge, sandbox):
    record = bridge.run("submit", "--json", A100, "--health-check", "false", *QUICK, expect=125).json()
    assert (record["reason_code"], record["attempts"]) == ("health_check_failed", 3)
    assert bad_nodes(bridge) == [] and starts(sandbox) == []


def test_a_job_that_fails_before_it_has_a_node_teaches_nothing(bridge, sandbox):
    run = detach(bridge, "--retries=0", "--hold", *QUICK)
    sandbox.slurm("scancel", *sandbox.queue())
    sandbox.wrap("squeue", "$real \"$@\" | sed 's/CANCELLED/NODE_FAIL/; s/\\x1f\\x1f/\\x1fNone assigned\\x1f/'")
    assert bridge.run("wait", run, "--json", expect=125).json()["nodes"] == [] and bad_nodes(bridge) == []


def test_a_preempted_job_is_retried(make_sandbox, runner):
    cluster = make_sandbox(
        nodes='[nodes.n1]\npartitions = ["low", "high"]',
        slurm_conf=["PreemptType=preempt/partition_prio", "PreemptMode=CANCEL"],
    )
    cluster.slurm("scontrol", "update", "partition=high", "PriorityTier=10")
    job = runner.use(cluster).spawn("submit", "--json", "-p", "low", "-c", "16", *GATED).wait_for("begun")
    cluster.ssh("sbatch -p high -c 16 --wrap 'touch ~/go'")
    assert job.wait().json()["attempts"] == 2 and "preempted" in job.stderr and bad_nodes(runner) == []

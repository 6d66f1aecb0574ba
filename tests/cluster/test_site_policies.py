"""Limits, plugins and federations: a job is refused only if it can never start, and is followed wherever it runs."""

import re

import pytest
from harness import wait_until
from harness.jobs import GATED, IMPATIENT, QUICK, detach, starts


def test_a_job_that_fits_one_of_the_partitions_that_a_plugin_gave_it_waits(make_sandbox, runner):
    nodes = """
    [nodes.n1]
    partitions = ["long", "short"]
    [partitions.main]
    max-time = "10"
    [partitions.short]
    max-time = "10"
    """
    cluster = make_sandbox(nodes=nodes, slurm_conf=["JobSubmitPlugins=all_partitions"])
    # Slurm gives the reason of one partition only, and which one depends on the release.
    cluster.wrap("squeue", "$real \"$@\" | sed -E '/PENDING/s/Resources|Priority|None/PartitionTimeLimit/'")
    cluster.ssh("sbatch -p long --exclusive --wrap 'until [ -e go ]; do sleep 0.1; done'")
    job = runner.use(cluster).spawn("submit", "--json", "--time=60", *QUICK, env=IMPATIENT).wait_for("waits")
    with pytest.raises(AssertionError):
        wait_until(lambda: job.returncode, timeout=3)
    cluster.write("go", "")
    assert job.wait().json()["nodes"] == ["n1"]


def test_a_job_that_breaks_a_limit_of_its_qos_by_itself_is_rejected(make_sandbox, runner):
    cluster = make_sandbox(nodes="[nodes.n1]", accounting=True, slurm_conf=["AccountingStorageEnforce=limits,qos"])
    for change in ("add account ci", "add user ci account=ci", "modify qos normal set MinTRES=cpu=2 MaxTRES=mem=4G"):
        cluster.ssh(f"sacctmgr -i {change}")
    runner.use(cluster).env |= IMPATIENT
    wait_until(lambda: "MinTRESPJ=cpu=2" in cluster.ssh("scontrol show assoc_mgr flags=qos"))
    for flags, limit in ((["-c1"], "MinTRES cpu=2"), (["-c2", "--mem=8G"], "MaxTRES mem=4G")):
        record = runner.run("submit", "--json", *flags, *QUICK, expect=125).json()
        assert record["state"] == "rejected" and limit in record["reason"]
    runner.run("submit", "-c2", *QUICK)


@pytest.mark.parametrize(
    "words",
    [
        "Rate limit exceeded, please retry later",
        "Rate limit exceeded, please retry momentarily",
        "MaxJobCount limit reached",
    ],
)
def test_a_controller_that_is_too_busy_is_waited_for(bridge, sandbox, words):
    refusal = f"echo 'sbatch: error: Batch job submission failed: {words}' >&2; exit 1"
    sandbox.wrap("sbatch", f'echo >>~/calls; (($(wc -l <~/calls) > 2)) && exec $real "$@"; {refusal}')
    bridge.run("submit", *QUICK, env={"SLURM_BRIDGE_RECONNECT_LIMIT": "0s"})
    assert len(starts(sandbox)) == 1


def test_slurms_commands_get_the_socket_of_its_own_authentication(bridge, sandbox):
    sandbox.write(".bash_profile", "export SLURM_SACK_SOCKET=/run/sack\n")
    for program in ("sbatch", "squeue"):
        sandbox.wrap(program, '[[ $SLURM_SACK_SOCKET ]] && exec $real "$@"')
    assert bridge.run("submit", "--json", *QUICK).json()["decided_by"] == "slurm"


def federate(cluster):
    """Starts a second cluster, with the node `far`, and joins the two. The first one's node takes no job."""
    text = cluster.slurm_conf.read_text().replace("ClusterName=sandbox", "ClusterName=sibling")
    text = re.sub(r"(?<!Storage)Port=(\d+)", lambda port: f"Port={int(port[1]) + 6000}", text)
    text = re.sub(r"(StateSaveLocation|PidFile|SpoolDir)=\S*/", rf"\1={cluster.home}/sibling/", text)
    cluster.write("sibling/slurm.conf", text.replace("near", "far").replace("NodeHostname=far", "NodeHostname=sandbox"))
    cluster.ssh(f"cp {cluster.slurm_conf.parent}/cgroup.conf sibling; sacctmgr -i add cluster sibling")
    cluster.ssh("export SLURM_CONF=~/sibling/slurm.conf; mkdir sibling/{state,far}; slurmctld && slurmd -N far")
    wait_until(lambda: "idle" in cluster.ssh("sinfo -M sibling", None))
    cluster.ssh("sacctmgr -i add federation both clusters=sandbox,sibling")
    wait_until(lambda: "sibling" in cluster.ssh("scontrol show federation"))
    cluster.fail_node("near")


def test_a_job_is_followed_and_cancelled_on_another_cluster_of_its_federation(make_sandbox, runner):
    cluster = make_sandbox(nodes="[nodes.near]", accounting=True)
    federate(cluster)
    record = runner.use(cluster).run("submit", "--json", "--wrap", "exit 4", expect=4).json()
    assert (record["nodes"], record["decided_by"]) == (["far"], "slurm")
    run = detach(runner, *GATED)
    wait_until(lambda: starts(cluster))
    assert runner.run("cancel", "--json", run).json()["state"] == "cancelled"

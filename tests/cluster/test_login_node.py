"""Accounts as sites set them up, and disks that fill."""

import hashlib
import os
import resource
import shutil
import subprocess

import pytest
from harness import BINARY
from harness.jobs import IMPATIENT, QUICK, detach, starts

NOISE = {
    "tcsh": (".tcshrc", "echo welcome\nprintf 'no newline'\n"),
    "zsh": (".zshenv", "echo welcome; echo warning >&2; printf 'no newline'\n"),
    "fish": (".config/fish/config.fish", "echo welcome; printf 'no newline'\n"),
    "bash": (".bashrc", "echo welcome; printf 'no newline'\n"),
}


@pytest.mark.parametrize("shell", NOISE)
def test_any_login_shell_with_noisy_rc_files_and_a_strict_sshd(make_sandbox, runner, shell):
    cluster = make_sandbox(nodes="[nodes.n1]", shell=shell, sshd_config=["MaxSessions 2", "Subsystem sftp /bin/false"])
    cluster.write(*NOISE[shell])
    cluster.write(".bash_profile", NOISE["bash"][1])
    job = runner.use(cluster).run("submit", "--fetch", "out", "--", "sh", "-c", "echo 'a!b' | tee out")
    assert job.stdout == runner.read("out") == "a!b\n"


def test_slurm_on_the_path_of_a_login_shell_only(bridge, sandbox):
    sandbox.write("slurm/sbatch", f'#!/bin/sh\ntouch ~/found; exec {shutil.which("sbatch")} "$@"\n')
    sandbox.write(".bash_profile", "PATH=~/slurm:$PATH\n")
    bridge.run("submit", *QUICK)
    assert (sandbox.home / "found").exists()


def test_a_host_without_slurm_is_named_as_such(bridge, sandbox):
    sandbox.wrap("sbatch", "exec no-sbatch-here")
    assert "check that this host is a login node" in bridge.run("submit", *QUICK, expect=125).stderr


def test_a_profile_that_changes_slurms_commands_has_no_effect(bridge, sandbox):
    settings = (
        "export SQUEUE_FORMAT=%j SQUEUE_FORMAT2=name SQUEUE_STATES=PD SQUEUE_PARTITION=npu SACCT_FORMAT=user\n"
        "export SCANCEL_INTERACTIVE=true SBATCH_WAIT=1\nshopt -s expand_aliases\nalias squeue=false\n"
        "scancel() { false; }; export -f scancel\n"
    )
    sandbox.write(".bash_profile", settings)
    sandbox.write(".bashrc", settings)
    assert bridge.run("submit", "--json", *QUICK).json()["decided_by"] == "slurm"
    bridge.run("cancel", detach(bridge, "--hold", *QUICK))
    assert sandbox.queue() == []


def test_an_enclosing_job_leaks_nothing(bridge, sandbox):
    sandbox.write("slurm-bridge", BINARY.read_bytes(), 0o755)
    inner = 'echo "$SLURM_JOB_ID ${SLURM_MEM_PER_NODE:-none} ${SLURM_CPU_BIND:-none} ${CUDA_VISIBLE_DEVICES:-none}"'
    inner += "; srun true"
    outer = "echo $SLURM_JOB_ID; export SLURM_CPU_BIND=mask_cpu:0xff\n"
    outer += '~/slurm-bridge submit -Q --transport local --mem-per-cpu=100 -- sh -c "$1"'
    outer_id, inner_id, *rest = bridge.run(
        "submit", "--mem=2G", "--gres=gpu:1", "--", "sh", "-c", outer, "-", inner
    ).stdout.split()
    assert inner_id != outer_id and rest == ["none"] * 3


@pytest.mark.parametrize(("megabytes", "piece"), [(3, 1), (3, 2), (3, 3), (16, 2)])
def test_a_full_disk_while_staging_is_named(bridge, sandbox, megabytes, piece):
    """Only one piece finds the disk full, so those after it could leave a file of the right size."""
    is_that_piece = f"[[ $* == *of=packs* ]] && echo >>~/pieces && (($(wc -l <~/pieces) == {piece}))"
    sandbox.wrap("dd", f'{is_that_piece} && exec $real of=/dev/full; exec $real "$@"')
    bridge.write("data", os.urandom(megabytes << 20))
    job = bridge.run("submit", *QUICK, expect=125)
    assert "No space left" in job.stderr and "slurm-bridge gc" in job.stderr and starts(sandbox) == []
    assert sandbox.ssh("find .slurm-bridge -name '*.tar.gz*'") == ""


@pytest.mark.parametrize("full", ["log", "events", "probe"])
def test_a_full_disk_under_the_job_is_named_and_not_green(bridge, sandbox, full):
    faults = {
        "events": "chmod a-w ../../../batches/1/events.0",
        "probe": "ln -s /dev/full ../probe.0",
        "log": "true",
    }
    run = detach(bridge, "--hold", "--", "sh", "-c", faults[full])
    if full == "log":
        sandbox.ssh("chmod a-w .slurm-bridge/runs/*/batches/1/log.0")
    sandbox.slurm("scontrol", "release", *sandbox.queue())
    record = bridge.run("wait", run, "--json", env=IMPATIENT, expect=125).json()
    assert (record["state"], record["reason_code"]) == ("cluster_fault", "storage") and "quota" in record["hint"]


def test_a_full_local_disk_loses_no_result(bridge):
    bridge.write("out", "old")
    command = [BINARY, "submit", "--run-id=r", "--fetch", "out", "--", "sh", "-c", "seq 300000 >out"]
    job = subprocess.run(
        ["bash", "-c", 'trap "" XFSZ; exec "$@"', "-", *command],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
        cwd=bridge.repo,
        env=bridge.env,
        capture_output=True,
        text=True,
    )
    assert job.returncode == 125 and "slurm-bridge fetch r" in job.stderr and bridge.read("out") == "old"
    bridge.run("fetch", "r")
    assert bridge.read("out").endswith("\n300000\n")
    assert bridge.run("status", "r", "--json").json()["exit_code"] == 0


def test_a_stage_is_whole_where_no_thread_can_be_started(bridge):
    def make_stacks_too_large():
        resource.setrlimit(resource.RLIMIT_STACK, (4 << 30, 4 << 30))
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    for size in (7 << 20, 6 << 20):
        data = os.urandom(size)
        bridge.write("data", data)
        command = [BINARY, "submit", "--", "sha256sum", "data"]
        printed = subprocess.check_output(command, preexec_fn=make_stacks_too_large, cwd=bridge.repo, env=bridge.env)
        assert printed.split()[0].decode() == hashlib.sha256(data).hexdigest()

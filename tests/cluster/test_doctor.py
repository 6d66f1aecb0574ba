"""`doctor` on a sound site, and on one with each fault."""

import subprocess

import pytest


def checks(bridge, *flags, expect):
    return {check["name"]: check for check in bridge.run("doctor", "--json", *flags, expect=expect).json()["checks"]}


def failed(found):
    return {
        name: check["detail"] + "\n" + check["fix"]
        for name, check in found.items()
        if check["result"] == "failed" and check["fix"]
    }


def test_a_sound_site_passes_with_a_job_and_a_results_server(bridge, sandbox):
    found = checks(bridge, "--job", "--to=login:www", "--ssh-config", sandbox.ssh_config, expect=0)
    sound = {name for name, check in found.items() if check["result"] == "ok"}
    assert sound >= {
        "host key",
        "ssh",
        "shell",
        "slurm",
        "controller",
        "root",
        "free space",
        "options",
        "results server",
        "job",
    }
    assert found["accounting"]["result"] == "note" and found["gpu types"]["detail"] == "4 a100, 6 titanrtx"
    assert "ok       ssh" in bridge.run("doctor").stdout


def test_an_unknown_host_key_and_a_refused_key_are_told_apart(bridge):
    assert "SHA256:" in failed(checks(bridge, "--known-hosts", bridge.write("none", ""), expect=1))["host key"]
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", bridge.folder / "key"], check=True)
    found = checks(bridge, "--identity", bridge.folder / "key", expect=1)
    assert list(failed(found)) == ["ssh"] and found["slurm"]["result"] == "skipped"


@pytest.mark.parametrize(
    ("config", "check", "words"),
    [
        ('root = "$NOWHERE/x"', "root", "NOWHERE"),
        ('root = "/usr/x"', "root", "Permission denied"),
        ('slurm-options = "-p gpus"', "options", "the partitions are"),
        ('[labels.big]\nslurm-options = "--gres=gpu:A100:1"', "options", "case-sensitive"),
    ],
)
def test_a_fault_of_the_config_gets_its_fix(bridge, config, check, words):
    bridge.write("slurm-bridge.toml", f"[sites.sandbox]\n{config}\n")
    found = failed(checks(bridge, expect=1))
    assert list(found) == [check] and words in found[check]


@pytest.mark.parametrize(
    ("program", "body", "check"),
    [
        ("sbatch", "echo slurm 19.05.5", "slurm"),
        ("scontrol", "echo Unable to contact slurm controller >&2; exit 1", "controller"),
        ("stat", '[[ $1 == -f ]] || exec $real "$@"; echo nfs 10 4096 0 0', "free space"),
        ("find", "exit 1", "shell"),
        ("cp", '[[ -z $SLURM_JOB_ID ]] && exec $real "$@"', "job"),
    ],
)
def test_a_fault_of_the_site_fails_its_own_check(bridge, sandbox, program, body, check):
    sandbox.wrap(program, body)
    assert list(failed(checks(bridge, *["--job"] * (check == "job"), expect=1))) == [check]


def test_a_results_server_that_cannot_be_written_fails(bridge, sandbox):
    bridge.write("suite.toml", f'[publish]\nto = "login:/usr/www"\nssh-config = "{sandbox.ssh_config}"\n')
    assert list(failed(checks(bridge, "--suite=suite.toml", expect=1))) == ["results server"]

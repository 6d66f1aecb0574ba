"""A secret reaches the job, and nothing else."""

import contextlib
import signal
from pathlib import Path

import pytest
from harness import wait_until
from harness.jobs import IMPATIENT
from harness.pipelines import write_pipeline

SECRET = "s3cr3t/V@lue.*[x]$& 'q'"
KEY = "-----BEGIN-----\nfirst-line-of-key\nsecond-line-of-key\n-----END-----\n"
WITH_SECRETS = {"TOKEN": SECRET, "KEY": KEY}
FLAGS = ["--secret", "TOKEN", "--secret", "KEY"]


def holders(paths):
    found = []
    for path in paths:
        with contextlib.suppress(OSError):
            if path.is_file() and any(text in path.read_bytes() for text in (b"s3cr3t/V", b"first-line-of-key")):
                found.append(path)
    return found


def files_with_secrets(*folders):
    return holders(path for folder in folders for path in folder.rglob("*"))


@pytest.mark.sanitized
def test_a_secret_reaches_the_job_and_stays_nowhere(bridge, sandbox):
    bridge.write(
        "job.sh",
        'printf %s "$TOKEN$KEY" | wc -c; echo "a $TOKEN b"; echo "$KEY" >&2; printf %s "${TOKEN:0:5}"; sleep 0.2\n'
        'echo "${TOKEN:5}"; echo begun; until [[ -e ~/go ]]; do sleep 0.05; done; printf %s "$TOKEN"\n',
    )
    job = bridge.spawn(
        "submit", *FLAGS, "--verbose", "-o", "copy.log", "--result", "record.json", "job.sh", env=WITH_SECRETS
    )
    job.wait_for("begun")
    assert holders(Path("/proc").glob("[0-9]*/cmdline")) == []
    assert files_with_secrets(sandbox.folder) == []
    sandbox.write("go", "")
    job.wait()
    assert job.stdout == f"{len(SECRET + KEY)}\na *** b\n***\n***\n***\n***\n\n***\nbegun\n***"
    assert bridge.read("copy.log") == job.stdout
    assert "s3cr3t" not in job.stderr
    assert files_with_secrets(sandbox.folder, bridge.folder) == []


@pytest.mark.parametrize("end", ["signal", "cancel", "scancel"])
def test_the_secret_of_a_job_that_never_ran_is_removed(bridge, sandbox, end):
    job = bridge.spawn("submit", *FLAGS, "--hold", "--run-id", "held", "--", "true", env=WITH_SECRETS).wait_for(
        "submitted"
    )
    (stored,) = files_with_secrets(sandbox.folder)
    assert stored.stat().st_mode & 0o077 == 0
    if end == "signal":
        job.signal(signal.SIGTERM)
    elif end == "cancel":
        job.kill()
        bridge.run("cancel", "held")
    else:
        sandbox.slurm("scancel", *sandbox.queue())
    wait_until(lambda: job.returncode is not None)
    assert files_with_secrets(sandbox.folder, bridge.folder) == []


@pytest.mark.parametrize(
    "flags, code", [(["-p", "none"], 125), (["--array=0-2"], 0), (["--prepare", 'echo "$TOKEN"; false'], 125)]
)
def test_no_secret_stays_after_other_ends(bridge, sandbox, flags, code):
    job = bridge.run("submit", *FLAGS, *flags, "--", "printenv", "TOKEN", env=WITH_SECRETS, expect=code)
    assert "s3cr3t" not in job.stdout + job.stderr
    assert files_with_secrets(sandbox.folder, bridge.folder) == []


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--secret", f"TOKEN={SECRET}"], "takes a name only"),
        (["--secret", "TOKEN", "--env", f"URL=https://{SECRET}@host"], "stands in the job's command"),
        (["--secret", "UNSET"], "not set"),
        (["--env", "SLURM_BRIDGE_STATE_DIR"], "never reach a job"),
    ],
)
def test_a_request_that_would_leak_is_refused(runner, arguments, message):
    job = runner.run("submit", "--dry-run", *arguments, "--", "true", env=WITH_SECRETS, expect=125)
    assert message in job.stderr and "s3cr3t" not in job.stderr + job.stdout


SUITE = 'command = "ls >~/listing; echo 1 >r.txt"\nresults = "r.txt"\n'
WORKFLOW = """
on: push
jobs:
  list:
    runs-on: cpu
    steps:
      - uses: actions/checkout@v4
      - run: ls >~/listing
"""


@pytest.mark.parametrize("named_by", ["flag", "SSH config"])
@pytest.mark.parametrize("command", ["submit", "bench", "ci run"])
def test_a_key_in_the_checkout_is_not_staged(runner, sandbox, command, named_by):
    operands = {
        "submit": ["--wrap", "ls >~/listing"],
        "bench": [runner.write("suite.toml", SUITE)],
        "ci run": [write_pipeline(runner, WORKFLOW)],
    }
    key = runner.write("key[1]", sandbox.identity.read_text(), 0o600)
    runner.write("key1", "not a key")
    config = runner.write("ssh_config", sandbox.ssh_config.read_text().replace(str(sandbox.identity), str(key)))
    flags = (
        ["--ssh-config", config]
        if named_by == "SSH config"
        else ["--ssh-config", sandbox.ssh_config, "--identity", key.name]
    )
    runner.run(*command.split(), "--host=login", *flags, *operands[command])
    assert [name for name in (sandbox.home / "listing").read_text().split() if "key" in name] == ["key1"]


def test_no_command_hands_the_bridges_own_variables_to_a_job(bridge, sandbox):
    own = "SLURM_BRIDGE_STATE_DIR"
    for command in (
        ["submit", "--secret", own, "--", "true"],
        ["bench", bridge.write("suite.toml", f'{SUITE}secrets = ["{own}"]')],
        ["ci", "run", "--secret", own, write_pipeline(bridge, WORKFLOW)],
    ):
        assert "never reach a job" in bridge.run(*command, expect=125).stderr
    assert not sandbox.root.exists()


def test_wait_retries_with_the_secrets_that_its_user_names_and_no_others(bridge, sandbox):
    program = 'echo "$TOKEN" >>~/seen; test "$SLURMD_NODENAME" = a100-2 || sleep 600'
    run = bridge.run(
        "submit", "--detach", "--gres=gpu:a100:1", "--secret=TOKEN", "--wrap", program, env=WITH_SECRETS
    ).stdout.strip()
    wait_until((sandbox.home / "seen").exists)
    sandbox.fail_node("a100-1")
    # The names stand in a file that the job could have written.
    assert "each --secret" in bridge.run("wait", run, env=IMPATIENT | {"TOKEN": "not for the job"}, expect=125).stderr
    bridge.run("wait", run, "--secret=TOKEN", env=IMPATIENT | {"TOKEN": "named again"})
    assert (sandbox.home / "seen").read_text() == f"{SECRET}\nnamed again\n"


def test_no_variable_reaches_the_job_unasked(bridge):
    job = bridge.run("submit", "--env", "ASKED", "--", "env", env={"ASKED": "yes", "UNASKED": "no"})
    assert "ASKED=yes\n" in job.stdout and "UNASKED" not in job.stdout and "SLURM_BRIDGE_" not in job.stdout

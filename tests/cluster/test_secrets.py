"""A secret reaches the job, and nothing else."""

import contextlib
import signal
from pathlib import Path

import pytest
from harness import wait_until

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


def test_a_key_in_the_checkout_is_not_staged(bridge, sandbox):
    bridge.write("deploy-key", sandbox.identity.read_text(), 0o600)
    assert bridge.run("submit", "--identity", "deploy-key", "--", "ls").stdout == "README\n"


def test_no_variable_reaches_the_job_unasked(bridge):
    job = bridge.run("submit", "--env", "ASKED", "--", "env", env={"ASKED": "yes", "UNASKED": "no"})
    assert "ASKED=yes\n" in job.stdout and "UNASKED" not in job.stdout and "SLURM_BRIDGE_" not in job.stdout

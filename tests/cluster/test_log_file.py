"""--log-file keeps the bridge's own messages, for cron."""

import re

STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d \[\d+\] "


def test_a_quiet_run_appends_its_messages_but_not_the_jobs_log(bridge):
    bridge.write("bridge.log", "earlier\n")
    job = bridge.run("submit", "--quiet", "--log-file=bridge.log", "--", "echo", "from-the-job")
    assert (job.stdout, job.stderr) == ("from-the-job\n", "")
    log = bridge.read("bridge.log")
    assert re.fullmatch(f"earlier\n({STAMP}slurm-bridge: .*\n)+", log)
    assert "started on" in log and "from-the-job" not in log


def test_an_error_and_its_hint_are_masked(runner):
    flags = ["--log-file=bridge.log", "--secret=TOKEN"]
    job = runner.run("submit", *flags, "s3cr3t-value.sh", env={"TOKEN": "s3cr3t-value"}, expect=125)
    log = runner.read("bridge.log")
    assert re.fullmatch(f"{STAMP}error: there is no script \\*\\*\\*.sh\n{STAMP}  hint: .*\n", log)
    assert re.sub(STAMP, "", log) == job.stderr and "s3cr3t" not in log


def test_a_file_that_cannot_be_opened_is_an_error(runner):
    stderr = runner.run("history", "--log-file=missing/bridge.log", expect=125).stderr
    assert "cannot open the log file missing/bridge.log: No such file" in stderr and "hint: give --log-file" in stderr


def test_a_full_disk_is_reported_once_and_hides_no_message(runner):
    stderr = runner.run("submit", "--log-file=/dev/full", "missing.sh", expect=125).stderr
    assert stderr.count("cannot write the log file /dev/full") == 1
    assert "there is no script missing.sh" in stderr and "hint: check the path" in stderr

"""Coming back to a run: by any of its names, with `rerun`, and with more memory."""

import pytest
from harness import Bridge, wait_until
from harness.jobs import detach
from harness.plain_jobs import queue_jobs

# Takes memory until it is killed, unless it has been given this many mebibytes.
HOG = """test $SLURM_MEM_PER_NODE -ge {} || exec python3 -c 'import time; x = b"x" * (400 << 20); time.sleep(60)'"""


def test_a_rerun_has_the_stage_of_then_on_a_machine_with_no_checkout(bridge, sandbox, tmp_path):
    bridge.env["TOKEN"] = "the-secret-value"
    program = 'cat README >out; echo "$SLURM_MEM_PER_NODE $MODE $TOKEN"; test $SLURM_MEM_PER_NODE = 2048'
    flags = ["--json", "--mem=1G", "--begin=now+1", "--env=MODE=m", "--secret=TOKEN", "--fetch=out"]
    first = bridge.run("submit", *flags, "--wrap", program, expect=1).json()
    other = Bridge(tmp_path / "other", sandbox)
    assert "--secret TOKEN" in other.run("rerun", first["job_id"], expect=125).stderr
    again = other.run("rerun", first["job_id"], "--mem=2G", "--secret=TOKEN", env=bridge.env, cwd=other.home)
    assert again.stdout == "2048 m ***\n"
    assert (other.home / "out").read_text() == "a project\n"
    assert bridge.run("status", first["run_id"], "--json").json()["state"] == "failed"


def test_what_cannot_be_rerun_says_why(bridge, sandbox):
    live = detach(bridge, "--hold", "--", "true")
    assert "has not ended" in bridge.run("rerun", live, expect=125).stderr
    ended = bridge.run("submit", "--json", "--", "false", expect=1).json()
    run = ended["run_id"]
    assert "cannot change --output" in bridge.run("rerun", run, "-o", "x", expect=125).stderr
    assert "no array" in bridge.run("rerun", run, "--array=1", expect=125).stderr
    sandbox.ssh(f"rm .slurm-bridge/runs/{run}/packs/*")
    assert "are gone" in bridge.run("rerun", run, expect=125).stderr
    bridge.run("gc", "--older-than=0s")
    for command in ("rerun", "shell"):
        assert "gc removes" in bridge.run(command, run, expect=125).stderr
    assert "has been removed" in bridge.run("shell", ended["job_id"], expect=125).stderr
    (plain,) = queue_jobs(sandbox, "--hold")
    assert "not submitted by the bridge" in bridge.run("cancel", plain, expect=125).stderr
    assert "no job with that id" in bridge.run("status", "987654", expect=125).stderr
    # The sandbox has one account only.
    sandbox.wrap("squeue", "echo alice /home/alice")
    assert "belongs to the account alice" in bridge.run("shell", "987654", expect=125).stderr


def test_job_ids_run_ids_and_last_name_the_same_run(bridge, sandbox, tmp_path):
    assert "has no run" in bridge.run("status", "last", expect=125).stderr
    bridge.git("remote", "add", "origin", "https://example.org/team/kernels")
    run = detach(bridge, "--hold", "--array=1-2", "--", "true")
    job = sandbox.queue("%F")[0]
    detach(bridge, "--hold", "--project=another", "--run-id=77777", "--", "true")
    other = Bridge(tmp_path / "other", sandbox)
    other.git("remote", "add", "origin", "https://example.org/team/kernels")
    for machine, name in ((bridge, "last"), (other, "last"), (bridge, job), (other, f"{job}_2"), (other, "77777")):
        assert machine.run("status", name, "--json").json()["run_id"] == (name if name == "77777" else run)
    assert bridge.run("why", run, "--json").json()["cause"] == "held"
    bridge.run("cancel", job)
    wait_until(lambda: job not in sandbox.queue("%F"))


def test_history_names_what_ran_and_filters(bridge):
    bridge.run("submit", "--", "echo", "one two")
    bridge.run("submit", "--wrap", "exit 4", expect=4)

    def titles(*flags):
        return [run["title"] for run in bridge.run("history", "--json", *flags).json()["runs"]]

    assert (
        titles("--since=1h") == titles("--since=2020-01-31", "--until=2999-01-01T00:00Z") == ["exit 4", "echo one two"]
    )
    assert titles("--state=failed,timed-out") == ["exit 4"]
    assert titles("--until=1h") == []
    assert "echo one two" in bridge.run("history").stdout
    for flag in ("--state=broken", "--since=2026-02-30", "--since=yesterday", "--until=2026-01-01T25:00"):
        bridge.run("history", flag, expect=125)


@pytest.mark.parametrize(
    "flags, needed, code, last",
    [
        (["--retries=0"], 200, 0, 200),
        (["--retry-memory-limit=80M"], 200, 137, 80),
    ],
)
def test_memory_grows_after_an_out_of_memory_end_up_to_the_limit(bridge, flags, needed, code, last):
    flags = [*flags, "--json", "--mem=50M", "--retry-memory=2"]
    record = bridge.run("submit", *flags, "--wrap", HOG.format(needed), expect=code).json()
    assert (record["requested_memory_bytes"] >> 20, record["attempts"]) == (last, 3 if code == 0 else 2)


def test_more_memory_is_not_for_other_failures_and_needs_a_start(bridge):
    failed = bridge.run("submit", "--json", "--mem=50M", "--retry-memory=2", "--", "false", expect=1)
    assert failed.json()["attempts"] == 1
    for flags in (["--retry-memory=2"], ["--mem=1G", "--retry-memory=nan"], ["--mem=1G", "--retry-memory-limit=2G"]):
        assert "memory" in bridge.run("submit", "--dry-run", *flags, "--", "true", expect=125).stderr


def test_a_suites_cell_gets_more_memory(bridge):
    bridge.write("run.sh", HOG.format(100) + "\necho 1 >out")
    suite = 'command = "sh run.sh"\nresults = "out"\nslurm-options = "--mem=50M"\nretry-memory = 2.5\n'
    cell = bridge.run("bench", bridge.write("suite.toml", suite), "--json").json()["cells"][0]
    assert cell["requested_memory_bytes"] == 125 << 20


def test_the_summary_tells_the_use_of_cpus_and_an_idle_gpu(bridge, sandbox):
    # No GPU is here, so this stands in for the driver's tool.
    sandbox.wrap("nvidia-smi", "[[ $* == *--id=0,1*utilization* ]] && printf '90, 2048\\n0, 1\\n' && echo >>~/samples")
    spin = "python3 -c 'import time\nwhile time.process_time() < 1: pass'"
    program = f': >~/samples; {spin}; until [ "$(wc -l <~/samples)" -ge 4 ]; do sleep 1; done'
    job = bridge.run("submit", "--json", "--gres=gpu:2", "-c4", "--wrap", program)
    assert 1 <= job.json()["cpu_seconds"] < 4
    assert [(gpu["busy_percent"], gpu["peak_memory_bytes"] >> 20) for gpu in job.json()["gpu_use"]] == [
        (90, 2048),
        (0, 1),
    ]
    assert "% of 4 CPUs, GPUs 90% 0% busy" in job.stderr and "GPU 1 of job" in job.stderr
    # What a step uses is not the script's, and this cluster has no cgroups to tell it.
    assert bridge.run("submit", "--json", "--", "srun", "sleep", "5").json()["cpu_seconds"] is None

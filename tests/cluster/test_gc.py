"""`gc`, by hand and by itself."""

import os
import time

from harness import wait_until
from harness.pipelines import write_pipeline

DAY = 86_400


def age(folder, days):
    then = time.time() - days * DAY
    for path in [folder, *folder.rglob("*")]:
        os.utime(path, (then, then), follow_symlinks=False)


def runs(sandbox):
    return sorted(path.name for path in sandbox.root.glob("runs/[!.]*"))


def tree(folder):
    return {path for path in folder.rglob("*") if path.name != "clock"}


def test_live_runs_and_unfetched_results_stay(bridge, sandbox):
    bridge.run("submit", "--run-id=fetched", "--cache=c", "--fetch=r", "--", "touch", "r")
    bridge.run("submit", "--run-id=unfetched", "--detach", "--fetch=kept", "--", "touch", "kept")
    bridge.run("submit", "--run-id=fruitless", "--detach", "--", "true")
    wait_until(lambda: not sandbox.queue())
    bridge.run("submit", "--run-id=held", "--detach", "--hold", "--", "cat", "README")
    assert bridge.run("gc", "--json").json()["removed"] == []

    age(sandbox.root, 20)
    before = tree(sandbox.root)
    planned = bridge.run("gc", "--dry-run", "--json").json()
    assert tree(sandbox.root) == before and planned["freed_bytes"] > 0
    done = bridge.run("gc", "--json").json()
    assert [item["path"] for item in done["removed"]] == [item["path"] for item in planned["removed"]]
    assert {item["path"]: item["reason"] for item in done["kept"]} == {
        "runs/held": "live",
        "runs/unfetched": "unfetched",
    }
    assert not list(sandbox.root.glob("packs/*")) and not list(sandbox.root.glob("projects/*/caches/*"))

    assert "freed" in bridge.run("gc", "--force", "--older-than=0s").stdout and runs(sandbox) == ["held"]
    sandbox.slurm("scontrol", "release", *sandbox.queue())
    assert "a project" in bridge.run("wait", "held").stdout + bridge.run("logs", "held").stdout


def test_nothing_foreign_goes_and_no_link_is_followed(bridge, sandbox):
    precious = sandbox.write("outside/" + "a" * 32 + "-x86_64.sif", "precious")
    bridge.run(
        "submit", "--run-id=linked", "--", "sh", "-c", "ln -s ~/outside link; mkdir -m 500 locked; false", expect=1
    )
    foreign = [
        sandbox.write(f".slurm-bridge/{name}", "mine")
        for name in ("runs/thesis/run.json", "packs/notes", "projects/p/caches/x")
    ]
    newer = sandbox.write(".slurm-bridge/runs/newer/run.json", '{\n"creator": "",\n"format_version": 12,\n}')
    (sandbox.root / "images").symlink_to(precious.parent)
    age(sandbox.home, 20)
    bridge.run("gc", "--force")
    assert runs(sandbox) == ["newer", "thesis"] and all(path.exists() for path in [precious, newer, *foreign])


def test_the_keys_that_a_killed_pipeline_has_left_go_at_once_and_a_jobs_own_files_stay(bridge, sandbox):
    bridge.run("submit", "--run-id=own", "--", "sh", "-c", "mkdir private; false", expect=1)
    workflow = write_pipeline(
        bridge, "on: push\njobs:\n  a:\n    runs-on: cpu\n    steps: [run: echo begun; sleep 600]"
    )
    bridge.spawn("ci", "run", workflow).wait_for("begun").kill()
    sandbox.ssh("scancel --me --full --signal=KILL")
    wait_until(lambda: not sandbox.queue())
    sandbox.ssh("mkdir -p $(echo .slurm-bridge/runs/2*/jobs/*/work)/private/ssh")
    age(sandbox.root, 1)
    bridge.run("gc")
    assert [path.parents[3].name for path in sandbox.root.glob("runs/*/jobs/*/work/private")] == ["own"]


def test_nothing_goes_while_slurm_cannot_say_what_is_live(bridge, sandbox):
    bridge.run("submit", "--run-id=old", "--", "true")
    sandbox.wrap("squeue", "echo Unable to contact slurm controller >&2; exit 1")
    assert "Unable to contact" in bridge.run("gc", "--older-than=0s", expect=125).stderr
    assert runs(sandbox) == ["old"]


def test_the_first_run_of_a_day_frees_space_by_itself(bridge, sandbox):
    for name, days in (("ancient", 15), ("failed", 4)):
        bridge.run("submit", f"--run-id={name}", "--", "sh", "-c", "echo said; false", expect=1)
        age(sandbox.root / "runs" / name, days)
    assert list(sandbox.root.glob("runs/failed/jobs/*/work/README"))
    age(sandbox.root / "collected", 2)
    bridge.run("submit", "--run-id=today", "--", "true")
    wait_until(lambda: runs(sandbox) == ["failed", "today"] and not list(sandbox.root.glob("runs/failed/jobs/*/work")))
    assert "said" in bridge.run("logs", "failed").stdout

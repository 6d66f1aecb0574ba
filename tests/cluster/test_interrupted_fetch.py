"""A kill or a full disk at each write of `fetch` and `wait` loses no result, and spoils no history."""

import pytest
from harness import wait_until
from harness.interrupt import FAULTS, at_every_write
from harness.jobs import detach


@pytest.mark.parametrize("fault", FAULTS)
def test_each_result_is_the_old_one_or_the_new_one(bridge, sandbox, fault):
    run = detach(bridge, "--fetch=out", "--wrap", "mkdir -p out/deep; echo new >out/a; echo new >out/deep/b")
    wait_until(lambda: not sandbox.queue())
    bridge.write("out/a", "old\n")
    for done in at_every_write(bridge, ["wait", run], [bridge.repo / "out"], fault):
        assert done.returncode != 0 and bridge.read("out/a") in ("old\n", "new\n")
        bridge.run("wait", run)
        assert bridge.read("out/a") == bridge.read("out/deep/b") == "new\n"


@pytest.mark.parametrize("fault", FAULTS)
def test_the_history_keeps_its_runs(bridge, fault):
    runs = [bridge.run("submit", "--json", "--", "true").json()["run_id"], detach(bridge, "--", "true")]
    for done in at_every_write(bridge, ["wait", runs[1]], [bridge.state], fault):
        assert fault == "kill" or done.returncode == 0
        assert {run["run_id"] for run in bridge.run("history", "--json").json()["runs"]} == set(runs)

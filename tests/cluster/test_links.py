"""A link that drops or falls silent, at any moment."""

import hashlib
import os

import pytest
from harness import wait_until
from harness.jobs import GATED, QUICK, starts


@pytest.fixture
def site(relay, sandbox, tmp_path):
    return relay.flags(sandbox, tmp_path)


@pytest.mark.sanitized
@pytest.mark.parametrize("transport", ["libssh", "openssh"])
def test_cuts_while_staging_following_and_fetching(bridge, sandbox, relay, site, transport):
    data = os.urandom(10 << 20)
    bridge.write("data", data)
    relay.cut_after(5 << 20, "up")
    program = "seq 1500000; until [ -e ~/go ]; do sleep 0.05; done; cp data out"
    job = bridge.spawn("submit", *site, "--transport", transport, "--fetch", "out", "--", "sh", "-c", program)
    relay.cut_after(6 << 20, "down")
    job.wait_for("\n1500000\n")
    relay.cut_after(6 << 20, "down")
    sandbox.write("go", "")
    job.wait()
    assert relay.cuts == 3
    assert (
        hashlib.sha256(job.stdout_bytes).digest()
        == hashlib.sha256("".join(f"{n}\n" for n in range(1, 1_500_001)).encode()).digest()
    )
    assert (bridge.repo / "out").read_bytes() == data
    assert sorted(path.name for path in bridge.repo.iterdir()) == [".git", "README", "data", "out"]


def test_a_cut_that_loses_the_replies_to_a_whole_stage(bridge, sandbox, relay, site):
    sandbox.wrap("dd", '[[ $* != *of=packs* ]] || echo "$*" >>~/pieces; exec $real "$@"')
    sandbox.wrap("mv", '$real "$@" && { [[ $* != *.tar.gz.part* ]] || touch ~/stored; }')
    data = os.urandom(3 << 20)
    bridge.write("data", data)
    relay.delay = 1
    job = bridge.spawn("submit", *site, "--", "sha256sum", "data")
    wait_until((sandbox.home / "stored").exists)
    relay.delay = 0
    relay.cut()
    assert job.wait().stdout.split()[0] == hashlib.sha256(data).hexdigest()
    pieces = (sandbox.home / "pieces").read_text().splitlines()
    assert len(pieces) > len(set(pieces))


def test_a_cut_at_any_point_of_the_login(bridge, relay, site):
    for count in range(1, 3200, 150):
        relay.cut_after(count, "down")
        bridge.run("cancel", *site, "--if-exists", "nothing")


@pytest.mark.parametrize("count", [4000, 12_000, 25_000, 35_000])
def test_a_cut_within_the_first_flight(bridge, sandbox, relay, site, count):
    relay.cut_after(count, "up")
    assert bridge.run("submit", *site, *QUICK).stdout == "ran\n"
    assert relay.cuts == 1 and len(starts(sandbox)) == 1


def test_a_silent_link_is_noticed(bridge, sandbox, relay, site):
    job = bridge.spawn("submit", *site, *GATED, env={"SLURM_BRIDGE_SILENCE_LIMIT": "2s"}).wait_for("begun")
    relay.silent = True
    sandbox.write("go", "")
    job.wait_for("silent")
    relay.silent = False
    assert job.wait().stdout == "begun\nended\n"


def test_a_shell_that_dies_without_a_status_is_not_success(bridge, sandbox):
    job = bridge.spawn("submit", *GATED[:-1], GATED[-1] + "; exit 6").wait_for("begun")
    sandbox.wrap("wc", 'mkdir ~/once 2>/dev/null && kill -KILL 0; exec $real "$@"')
    job.wait_for("reconnecting")
    sandbox.write("go", "")
    job.wait(6)


def test_giving_up_says_what_still_runs_and_the_way_back(bridge, sandbox, relay, site):
    job = bridge.spawn("submit", *site, "--json", *GATED, env={"SLURM_BRIDGE_RECONNECT_LIMIT": "1s"}).wait_for("begun")
    relay.refusing = True
    relay.cut()
    record = job.wait(125).json()
    assert (
        f"job {sandbox.queue()[0]} may still" in job.stderr and f"'slurm-bridge wait {record['run_id']}'" in job.stderr
    )
    assert (record["state"], record["exit_code"]) == ("running", 125)
    relay.refusing = False
    sandbox.write("go", "")
    bridge.run("wait", record["run_id"], env={"SLURM_BRIDGE_SITE": None})


def test_a_dropped_login_is_tried_again(bridge, relay, site):
    relay.refusing = True
    job = bridge.spawn("submit", "--verbose", *site, *QUICK).wait_for("127.0.0.1")
    relay.refusing = False
    job.wait()

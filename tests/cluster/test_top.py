"""`top` in a pseudo-terminal."""

import os
import signal

import pytest
from harness import wait_until
from harness.plain_jobs import await_state, on_login_node, queue_jobs
from harness.terminal import Terminal

DOWN, ESCAPE = "\x1b[B", "\x1b"


def test_jobs_details_the_log_the_filter_and_a_cancel_over_one_login(bridge, sandbox):
    options = ["-J train --gres=gpu:a100:2", ["--hold", "--array=0-8:2", "-J", "漢\x1b[2Jx"]]
    train, held = queue_jobs(sandbox, *options, command="echo epoch one; sleep 600")
    await_state(sandbox, "RUNNING", train)
    logins = sandbox.logins()
    with Terminal(bridge, "top", "--interval=1s") as top:
        top.wait_for("a100 2 used, 2 free of 4")
        top.wait_for("漢\\x1b[2Jx")
        top.press("l")
        top.wait_for("epoch one")
        top.press("\t" + DOWN + "\n")
        top.wait_for(f"scontrol release {held}")
        top.press("\t\t")
        top.wait_for("titanrtx-3")
        top.press("\t/trai\n")
        top.wait_for("[trai,")
        top.wait_for("PENDING", shown=False)
        top.press("c")
        top.wait_for(f"cancel job {train} (train")
        top.press("n" + ESCAPE)
        top.wait_for("PENDING")
        top.press(DOWN + "cy")
        top.wait_for("1 running, 0 pending")
        top.press("q")
        assert top.wait() == 0 and top.settings() == top.first_settings
    assert sandbox.queue() == [train] and sandbox.logins() == logins + 1


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_it_follows_a_resize_and_a_signal_restores_the_terminal(bridge, sandbox, number, status):
    queue_jobs(sandbox, "--hold -J " + "long" * 8)
    with Terminal(bridge, "top") as top:
        top.wait_for("long" * 8)
        assert top.settings() != top.first_settings
        for columns, rows in ((3, 2), (70, 10)):
            top.resize(columns, rows)
        wait_until(lambda: "…" in top.lines()[3] and "q quit" in top.lines()[9])
        top.process.send_signal(number)
        assert top.wait() == status and top.settings() == top.first_settings and not top.screen.cursor.hidden


def test_a_lost_link_is_shown_and_mended_and_never_holds_up_the_keys(bridge, sandbox, relay):
    queue_jobs(sandbox, "--hold -J before")
    with Terminal(
        bridge, "top", "--interval=1s", *relay.flags(sandbox, bridge.folder), env={"SLURM_BRIDGE_SILENCE_LIMIT": "3s"}
    ) as top:
        top.wait_for("before")
        queue_jobs(sandbox, "--hold -J after")
        relay.cut()
        assert "before" in "".join(top.wait_for("the link is lost"))
        top.wait_for("the link is lost", shown=False)
        top.wait_for("after")
        relay.silent = True
        top.wait_for("the link is lost")
        top.press("q")
        assert top.wait() == 0 and top.settings() == top.first_settings


def test_it_ends_when_its_terminal_goes(bridge):
    with Terminal(bridge, "top") as top:
        top.wait_for("0 running")
        os.close(top.master)
        assert top.process.wait(10) != 0
        top.master = -1


def test_it_polls_every_five_seconds_and_libslurm_asks_only_for_changes(runner, sandbox):
    with Terminal(runner, "top", "--verbose", "--backend=libslurm", env=on_login_node(sandbox)) as top:
        wait_until(lambda: top.lines() and b"topic p: unchanged" in top.output)
        times = [int(line.split(b" ms]")[0].split(b"[")[-1]) for line in top.output.splitlines() if b"topic p" in line]
        assert times[1] - times[0] >= 5000


def test_it_needs_a_terminal(runner):
    assert "needs a terminal" in runner.run("top", expect=125).stderr

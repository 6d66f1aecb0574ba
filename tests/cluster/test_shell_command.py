"""`shell`, through a real terminal and without one."""

import json
import re
import signal

import pytest
from harness import wait_until
from harness.jobs import GATED, detach
from harness.pipelines import write_pipeline
from harness.suites import PAIR, bench, project
from harness.terminal import Terminal

TRANSPORTS = pytest.mark.parametrize("transport", ["--transport=libssh", "--transport=openssh"])
PROMPT = "(job) "


def fail(bridge, *flags, program="echo evidence >core; exit 3", **options):
    return bridge.run("submit", "--run-id=r", *flags, "--wrap", program, expect=3, **options)


@TRANSPORTS
def test_a_terminal_has_its_size_ctrl_c_and_an_exit_code(bridge, sandbox, transport):
    fail(bridge, "--gres=gpu:a100:2")
    with Terminal(bridge, "shell", "r", transport, columns=101, rows=31) as shell:
        shell.wait_for(PROMPT)
        shell.press("cat core; stty size; echo gpus=$CUDA_VISIBLE_DEVICES\r")
        lines = shell.wait_for("gpus=0,1")
        assert "evidence" in lines and "31 101" in lines
        shell.press("until [[ $(stty size) = '40 90' ]]; do sleep 0.1; done; echo re$((1))sized\r")
        shell.resize(90, 40)
        shell.wait_for("re1sized")
        shell.press("sh -c 'echo a$((1))sleep; exec sleep 300'\r")
        shell.wait_for("a1sleep")
        shell.press("\x03")
        shell.wait_for("^C")
        shell.press("echo status=$?\r")
        shell.wait_for("status=130")
        shell.press("exit 7\r")
        assert shell.wait(60) == 7
        assert shell.settings() == shell.first_settings
    assert sandbox.queue() == []
    assert not list(sandbox.root.glob("runs/r/batches/1/shell.*"))


@TRANSPORTS
def test_a_cut_link_frees_the_allocation(bridge, sandbox, relay, tmp_path, transport):
    fail(bridge)
    with Terminal(bridge, "shell", "r", transport, *relay.flags(sandbox, tmp_path)) as shell:
        shell.wait_for(PROMPT)
        relay.refusing = True
        relay.cut()
        assert shell.wait(60) == 125
        assert shell.settings() == shell.first_settings
    wait_until(lambda: not sandbox.queue())


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_bridge_that_is_ended_leaves_no_allocation(bridge, sandbox, number):
    fail(bridge)
    bridge.spawn("shell", "r", "--", "sh", "-c", "echo inside; sleep 300").wait_for("inside").signal(number)
    wait_until(lambda: not sandbox.queue())


@pytest.mark.sanitized
def test_a_command_has_the_jobs_environment_and_secrets_only_if_given_again(bridge, sandbox):
    bridge.env["TOKEN"] = "the-secret-value"
    bridge.write("sub/file", "")
    fail(bridge, "--env=MODE=quick", "--setup=export MADE=yes", "--secret=TOKEN", "-c2", cwd=bridge.repo / "sub")
    program = (
        'echo "${PWD##*/} $MODE $MADE $SLURM_CPUS_PER_TASK [$TOKEN] $1 $(cat)"; echo "$TOKEN" >&2; srun true; exit 9'
    )
    command = ["--", "sh", "-c", program, "-", "a 'b"]
    assert bridge.run("shell", "last", *command, stdin="in", expect=9).stdout == "sub quick yes 2 [] a 'b in\n"
    again = bridge.run("shell", "last", "--secret=TOKEN", *command, expect=9)
    assert "[***]" in again.stdout and "secret-value" not in again.stdout + again.stderr
    assert sandbox.ssh("grep -rl secret-value . || true") == ""


def test_srun_in_the_shell_starts_as_many_tasks_as_in_the_job(bridge):
    program = "echo $SLURM_MEM_PER_NODE $SLURM_CPUS_ON_NODE; srun printenv SLURM_PROCID | sort; exit 3"
    in_job = fail(bridge, "-n3", "--mem=1G", program=program).stdout
    assert bridge.run("shell", "r", "--", "sh", "-c", program, expect=3).stdout == in_job == "1024 3\n0\n1\n2\n"


def test_a_running_job_is_entered_in_its_own_allocation_and_goes_on(bridge, sandbox):
    run = detach(bridge, "--array=4,6", "--gres=gpu:1", *GATED)
    wait_until(lambda: sandbox.queue("%T") == ["RUNNING"] * 2)
    job = sandbox.queue("%F")[0]
    program = "echo $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_JOB_ID ${CUDA_VISIBLE_DEVICES:+gpu}; squeue -h | wc -l; exit 1"
    assert bridge.run("shell", f"{job}_6", "--", "sh", "-c", program, expect=1).stdout == f"6 {job} gpu\n2\n"
    sandbox.write("go", "")
    bridge.run("wait", run)


def test_a_workspace_and_a_removed_folder_are_staged_again(bridge):
    fail(bridge, "--workspace=w")
    bridge.write("README", "newer\n")
    bridge.run("submit", "--workspace=w", "--", "true")
    assert bridge.run("shell", "r", "--", "cat", "core", "README").stdout == "evidence\na project\n"
    bridge.run("submit", "--run-id=good", "--", "true")
    assert bridge.run("shell", "good", "--", "cat", "README").stdout == "newer\n"


def test_a_cell_is_entered_by_the_command_in_its_failure(bridge, sandbox):
    project(bridge, PAIR)
    sandbox.write("break-b", "")
    run, cell = re.search(r"'slurm-bridge shell (\S+) --job (\S+)'", bench(bridge, expect=1).stderr).groups()
    assert bridge.run("shell", run, "--job", cell, "--", "cat", "level").stdout == "100"
    assert "no such job" in bridge.run("shell", run, "--job=c", expect=125).stderr
    sandbox.ssh("rm break-b")
    assert [job["name"] for job in bridge.run("rerun", run, "--json").json()["jobs"]] == ["b"]


def test_a_job_that_waits_or_a_request_that_is_refused(bridge):
    assert "has not started" in bridge.run("shell", detach(bridge, "--hold", "--", "true"), expect=125).stderr
    fail(bridge)
    assert "no allocation" in bridge.run("shell", "r", "--slurm-options=-p nowhere", expect=125).stderr


def test_from_the_message_of_a_crash_to_gdb_and_more_memory(bridge, sandbox):
    bridge.write("crash.c", "int main(void) { return *(volatile int *)0; }\n")
    program = "cc -g -o crash crash.c && test $SLURM_MEM_PER_NODE -gt 1024 || ./crash"
    said = bridge.run("submit", "--gres=gpu:1", "--mem=1G", "--wrap", program, expect=139).stderr
    assert sandbox.ssh("ls " + re.search("its folder is kept: (.*)", said)[1]).count("crash") == 2
    shell, rerun = (command.split() for command in re.findall("'slurm-bridge ([^']*)'", said))
    with Terminal(bridge, *shell) as terminal:
        terminal.wait_for(PROMPT)
        terminal.press("gdb -q -batch -ex run ./crash; exit\r")
        terminal.wait_for("at crash.c:1", timeout=90)
        terminal.wait(60)
    bridge.run(*rerun, "--mem=2G", cwd=bridge.home)


def test_a_pipelines_job_is_entered_where_its_step_failed(bridge, sandbox):
    steps = [
        {"run": "mkdir sub; echo evidence >sub/core; echo MODE=fast >>$GITHUB_ENV"},
        {"run": "exit 3", "working-directory": "sub", "env": {"OWN": "it's mine", "KEY": "${{ secrets.KEY }}"}},
        {"run": "true", "if": "always()", "env": {"OWN": "later"}},
    ]
    name = write_pipeline(bridge, json.dumps({"on": "push", "jobs": {"test": {"runs-on": "cpu", "steps": steps}}}))
    failed = bridge.run("ci", "run", name, "--run-id=r", "--secret=KEY", env={"KEY": "hidden-value"}, expect=1)
    assert "'slurm-bridge shell r --job test' opens a shell there" in failed.stderr
    shown = bridge.run("shell", "r", "--job=test", "--", "sh", "-c", 'echo "$(cat core) $MODE $OWN ${KEY-none} $CI"')
    assert shown.stdout == "evidence fast it's mine none true\n"
    assert not [note for note in sandbox.root.rglob("last-step") if "hidden-value" in note.read_text()]
    assert f"ci run {name}" in bridge.run("history").stdout

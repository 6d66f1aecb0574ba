"""`queue` and `nodes`, through libslurm and through Slurm's commands."""

import csv
import os
import re
import shutil
import subprocess
import unicodedata

import pytest
from harness import REPOSITORY, Sandbox, wait_until
from harness.plain_jobs import await_state, on_login_node, queue_jobs
from harness.terminal import Terminal

HOSTILE = ["a|b", "two\n999|forged|root|RUNNING", "漢字の名前", "\x1b[2J\x1b]0;x\x07", "=1+1", '"q",\x1f;', " spaced "]

# The options, the state, and the GPUs by type.
JOBS = {
    "gres": ("--gres=gpu:a100:1 -w a100-1", "RUNNING", 1, "a100"),
    "gpus": ("--gpus=3 -N2 -w titanrtx-[1-2]", "RUNNING", 3, "titanrtx"),
    "hog": ("-c16 -w a100-2", "RUNNING", 0, ""),
    "per-node": ("--gpus-per-node=a100:2 -N2 -t 30", "PENDING", 4, "a100"),
    "per-task": ("--gpus-per-task=1 -n3 --hold", "PENDING", 3, ""),
}


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "accounting"])
def busy(request):
    """Slurm itself counts a job's GPUs only with accounting."""
    with Sandbox(accounting=request.param) as cluster:
        cluster.slurm("scontrol", "update", "node=titanrtx-3", "state=drain", "reason=fan | broken Comment=x")
        running = queue_jobs(cluster, *(f"-J {name} {job[0]}" for name, job in JOBS.items() if job[1] == "RUNNING"))
        queue_jobs(cluster, "-J array -p cpu --array=0-200:2%2")
        await_state(cluster, "RUNNING", *running)
        wait_until(lambda: cluster.queue("%j %T").count("array RUNNING") == 2)
        queue_jobs(cluster, *(f"-J {name} {job[0]}" for name, job in JOBS.items() if job[1] == "PENDING"))
        queue_jobs(cluster, *(["--hold", "-J", name] for name in HOSTILE))
        wait_until(lambda: "PENDING None" not in cluster.queue("%T %r"))
        yield cluster


def jobs(runner, *flags, **options):
    return runner.run("queue", "--json", *flags, **options).json()["jobs"]


def names(runner, *flags):
    return [job["name"] for job in jobs(runner, *flags)]


def test_both_back_ends_give_the_same_json(runner, busy):
    for view in (["queue"], ["nodes"], ["why", "4_0"]):

        def answer(backend, view=view):
            return runner.run(*view, "--json", "--backend", backend, env=on_login_node(busy)).json()

        # The scheduler may revise a reason or an expected start between two looks.
        wait_until(lambda answer=answer: answer("libslurm") == answer("cli"), timeout=5)


def test_jobs_agree_with_scontrol(runner, busy):
    listed = {job["name"]: job for job in jobs(runner.use(busy))}
    for name, (_, state, gpus, gpu_type) in JOBS.items():
        job = listed[name]
        shown = dict(re.findall(r"(\w+)=(\S*)", busy.slurm("scontrol", "show", "job", job["job_id"])))
        nodes = busy.slurm("scontrol", "show", "hostnames", shown["NodeList"]).split() if state == "RUNNING" else []
        assert (job["state"], job["partition"], job["nodes"]) == (shown["JobState"], shown["Partition"], nodes)
        assert (job["state"], job["gpus"], job["gpu_type"], job["user"]) == (state, gpus, gpu_type, "ci")
    assert listed["per-task"]["reason_text"] == "it is held by its owner"


def test_a_gpu_is_free_only_where_a_job_could_start(runner, busy):
    view = runner.use(busy).run("nodes", "--json", "--partition=gpu").json()
    counts = {node["name"]: (node["gpus_total"], node["gpus_used"], node["gpus_free"]) for node in view["nodes"]}
    assert (counts["a100-1"], counts["a100-2"], counts["titanrtx-3"]) == ((2, 1, 1), (2, 0, 0), (2, 0, 0))
    assert view["gpu_types"][1] == {"type": "titanrtx", "total": 6, "used": 3, "free": 1}
    for node in view["nodes"]:
        assert f"State={node['state']} " in busy.slurm("scontrol", "show", "node", node["name"])
    table = runner.run("nodes").stdout
    assert "drained: fan | broken Comment=x\n" in table and "no free CPU" in table


def test_arrays_fold_and_filters_and_sorting_choose(runner, busy):
    runner.use(busy)
    assert {job["job_id"]: job["tasks"] for job in jobs(runner, "--name=array")} == {
        "4_0": 1,
        "4_2": 1,
        "4_[4-200:2]": 99,
    }
    assert len(jobs(runner, "--name=arr*", "--array")) == 101
    assert [line.split()[0] for line in runner.run("queue", "--partition=cpu", "--state=R").stdout.splitlines()] == [
        "JOB",
        "4_[0,2]",
    ]
    assert names(runner, "--gpu-type=A100,titanrtx", "--sort=-gpus") == ["per-node", "gpus", "gres"]
    assert names(runner, "--me", "--state=pending", "--name=per-") == ["per-node", "per-task"]
    assert names(runner, "--user=nobody-else") == []
    assert "choose from" in runner.run("queue", "--state=waiting", expect=125).stderr


def cells(text):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in text)


def test_names_forge_no_row_and_break_no_table_terminal_or_spreadsheet(runner, busy):
    listed = names(runner.use(busy))
    assert listed[-len(HOSTILE) :] == HOSTILE and len(listed) == len(JOBS) + 3 + len(HOSTILE)
    rows = list(csv.DictReader(runner.run("queue", "--csv").stdout.splitlines()))
    assert len(rows) == len(listed) and rows[-3]["name"] == "'=1+1"
    lines = runner.run("queue").stdout.splitlines()
    assert len(lines) == len(listed) and all(line.isprintable() for line in lines)
    assert len({cells(line[: line.index(" ci ")]) for line in lines[1:]}) == 1
    with Terminal(runner, "queue", columns=70, rows=40) as terminal:
        assert terminal.wait() == 0
        assert len(list(filter(None, terminal.lines()))) == len(lines) and b"\x1b" not in terminal.output


def test_libslurm_needs_no_command_and_commands_stand_in_where_it_cannot_work(runner, sandbox):
    (held,) = queue_jobs(sandbox, "--hold")
    here = on_login_node(sandbox)
    broken = runner.write("bin/squeue", "#!/bin/sh\nexit 1\n").parent
    assert jobs(runner, env=here | {"PATH": f"{broken}:{runner.env['PATH']}"})[0]["job_id"] == held

    newer = runner.write("newer.conf", sandbox.slurm_conf.read_text() + "KeyOfALaterRelease=1\n")
    real = os.path.dirname(shutil.which("squeue"))
    runner.write("bin/squeue", f'#!/bin/sh\nSLURM_CONF={sandbox.slurm_conf} exec {real}/$(basename "$0") "$@"\n')
    os.link(broken / "squeue", broken / "scontrol")
    for fault, cause in (
        ({"SLURM_BRIDGE_LIBSLURM_MODULE": runner.repo / "README"}, "README"),
        ({"SLURM_CONF": newer, "PATH": f"{broken}:{runner.env['PATH']}"}, "KeyOfALaterRelease"),
    ):
        assert jobs(runner, env=here | fault)[0]["job_id"] == held
        assert cause in runner.run("queue", "--backend=libslurm", env=here | fault, expect=125).stderr


def test_a_site_can_build_the_module_alone(runner, sandbox):
    source, build = (
        shutil.copytree(REPOSITORY / "schedulers/libslurm", runner.folder / "source"),
        runner.folder / "build",
    )
    for command in (["cmake", "-G", "Ninja", "-S", source, "-B", build], ["cmake", "--build", build]):
        subprocess.run(command, check=True)
    (held,) = queue_jobs(sandbox, "--hold")
    module = {"SLURM_BRIDGE_LIBSLURM_MODULE": build / "lib/slurm-bridge/libslurm-module.so"}
    assert jobs(runner, "--backend=libslurm", env=on_login_node(sandbox) | module)[0]["job_id"] == held


def test_a_bridge_job_shows_its_origin_and_is_an_orphan_once_its_watcher_is_gone(bridge, sandbox):
    github = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_REPOSITORY": "org/repo",
        "GITHUB_SHA": "abcdef12" * 5,
        "GITHUB_RUN_ID": "7",
    }
    watcher = bridge.spawn("submit", "--", "sleep", "600", env=github).wait_for("started")
    queue_jobs(sandbox, "--hold")
    assert re.search(
        "github.com/org/repo abcdef1 +https://github.com/org/repo/actions/runs/7\n", bridge.run("queue").stdout
    )
    assert jobs(bridge, "--orphans") == []
    watcher.kill()

    def orphans():
        os.utime(next(sandbox.root.glob("runs/*/lease")), (0, 0))
        return jobs(bridge, "--orphans")

    assert [job["bridge"]["commit"] for job in wait_until(orphans)] == [github["GITHUB_SHA"]]


def test_nodes_shows_what_the_bridge_has_learnt_to_avoid(bridge, sandbox):
    running = bridge.spawn("submit", "--retries=0", "-w", "npu-1", "--", "sleep", "600").wait_for("started")
    sandbox.fail_node("npu-1")
    running.wait(125)
    (row,) = (line for line in bridge.run("nodes").stdout.splitlines() if line.startswith("npu-1"))
    assert "avoided by the bridge" in row and "its node failed" in row

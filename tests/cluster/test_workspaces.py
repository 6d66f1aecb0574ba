"""Workspaces: a kept folder whose staged files equal the stage, and in which builds are incremental."""

import os
import random
import shutil
import signal
import subprocess
import tempfile

import pytest
from harness import wait_until

MAKEFILE = """\
objects = $(patsubst %.src,build/%.o,$(sort $(wildcard *.src */*.src)))
build/app: $(objects) FORCE
\tcat $(objects) </dev/null >$@
build/%.o: %.src common.h
\t@mkdir -p $(@D); echo compiling $<; cat common.h $< >$@
FORCE:
"""


def in_workspace(bridge, program, *flags, **options):
    return bridge.run("submit", "--workspace=w", *flags, "--", "bash", "-c", program, **options).stdout


def compiled(output):
    return sorted(line.split()[1] for line in output.splitlines() if line.startswith("compiling"))


def folders(sandbox):
    return sorted(sandbox.home.glob(".slurm-bridge/projects/*/workspaces/*/[0-9]*"))


@pytest.fixture
def project(bridge):
    for name in ("a.src", "b.src", "lib/c.src", "common.h"):
        bridge.write(name, f"{name}\n")
    bridge.write("Makefile", MAKEFILE)
    bridge.write(".gitignore", "build\n")
    bridge.commit()
    return bridge


@pytest.mark.sanitized
def test_only_what_changed_is_built_also_when_it_goes_back(project):
    assert compiled(in_workspace(project, "make")) == ["a.src", "b.src", "lib/c.src"]
    project.write("a.src", "edited\n")
    assert compiled(in_workspace(project, "make")) == ["a.src"]
    project.write("a.src", "a.src\n")
    os.utime(project.repo / "a.src", (1, 1))
    assert compiled(in_workspace(project, "make")) == ["a.src"]
    assert compiled(in_workspace(project, "make", "--fresh-workspace")) == ["a.src", "b.src", "lib/c.src"]


def test_a_fetch_brings_only_this_jobs_files_and_can_be_repeated(bridge, tmp_path):
    in_workspace(bridge, "mkdir out; echo 1 >out/old; echo 1 >out/both", "--fetch=out", "--run-id=first")
    in_workspace(bridge, "echo 2 >out/both", "--fetch=out", f"--fetch-to={tmp_path}/second", "--no-stage")
    assert [path.name for path in (tmp_path / "second/out").iterdir()] == ["both"]
    bridge.run("fetch", "first", f"--fetch-to={tmp_path}/first")
    assert (tmp_path / "first/out/both").read_text() == "1\n"


def test_a_second_job_gets_its_own_folder_and_gc_spares_a_held_one(bridge, sandbox):
    first = bridge.spawn("submit", "--workspace=w", "--wrap", "pwd; until test -e ~/go; do sleep 0.1; done; ls README")
    first.wait_for("/work")
    assert in_workspace(bridge, "pwd") != first.stdout
    assert "2 kept, 1 in use" in bridge.run("doctor", expect=None).stdout
    removed = bridge.run("gc", "--older-than=0s", "--json").json()["removed"]
    assert [item["path"][-2:] for item in removed if item["kind"] == "workspace"] == ["/2"]
    sandbox.write("go", "")
    assert first.wait().stdout == in_workspace(bridge, "pwd; ls README")


def test_files_from_a_fast_clock_do_not_hide_a_change(project):
    in_workspace(project, "make; touch -d '+1 hour' build/*.o; touch -d '+2 hours' later")
    project.write("a.src", "edited\n")
    assert compiled(in_workspace(project, "test later -nt build/b.o -a a.src -nt later && make")) == ["a.src"]


def test_a_link_in_place_of_a_folder_is_not_followed(project, sandbox):
    in_workspace(project, "mv lib ~/outside; echo mine >~/outside/c.src; ln -s ~/outside lib")
    assert in_workspace(project, "cat lib/c.src ~/outside/c.src") == "lib/c.src\nmine\n"


def test_a_killed_job_leaves_no_half_written_file_and_keeps_its_results(bridge):
    bridge.env["SLURM_BRIDGE_PATIENCE"] = "2s"
    program = "echo x >half; pwd; sleep 1; kill -KILL 0"
    job = bridge.run("submit", "--workspace=w", "--fetch=half", "--run-id=k", "--wrap", program, expect=137)
    (bridge.repo / "half").unlink()
    assert in_workspace(bridge, "pwd; ls | grep -v ^slurm-") == job.stdout + "README\n"
    bridge.run("fetch", "k")
    assert bridge.read("half") == "x\n"


def test_an_array_and_a_preparation_use_the_same_folder(bridge, tmp_path):
    flags = ["--fetch=task*", f"--fetch-to={tmp_path}/out"]
    in_workspace(bridge, "pwd >task$SLURM_ARRAY_TASK_ID", "--array=1-3", *flags)
    assert len(list((tmp_path / "out").iterdir())) == 3
    in_workspace(bridge, "true", "--prepare=false", expect=125)
    listed = in_workspace(bridge, "pwd; ls | grep -v ^slurm-$SLURM_JOB_ID", "--prepare=touch ready")
    assert listed == (tmp_path / "out/task1").read_text() + "README\nready\ntask1\ntask2\ntask3\n"


def test_each_cell_of_a_suite_keeps_its_own_build(bridge):
    suite = (
        'workspace = "w"\ncommand = "echo {{n}} >>runs; cp runs out{{n}}"\nresults = ["out*"]\n[matrix]\nn = [1, 2]\n'
    )
    bridge.write("suite.toml", suite)
    for night in ("one", "two"):
        bridge.commit()
        bridge.run("bench", "suite.toml", "--out", bridge.folder / night)
    assert sorted(path.read_text() for path in (bridge.folder / "two").rglob("out?")) == ["1\n1\n", "2\n2\n"]


def test_bad_input(bridge):
    assert "--workspace NAME" in bridge.run("submit", "--fresh-workspace", "--", "true", expect=125).stderr
    bridge.write("a\1b", "")
    assert "control character" in bridge.run("submit", "--workspace=w", "--", "true", expect=125).stderr


NAMES = ["a.src", "b.src", "lib/c.src", "lib/d.src", "odd/-x y*\\", "odd/line\nbreak", "swap", "swap/in", "deep/er/e"]
SPOILS = [
    "true",
    "echo junk >>common.h; make",
    "cp -p common.h ~/h; tr a-z A-Z <~/h >common.h; make; touch -r ~/h common.h",
    "rm -rf lib odd Makefile",
    "chmod 0 common.h lib deep .",
    "rm -rf lib; ln -s ~ lib",
    "rm common.h; mkdir -p common.h/in",
    "touch -d '+1 day' build/*.o *.src",
    "echo half >build/a.o; kill -KILL $$",
]
# What a clean checkout and a workspace must agree on.
SURVEY = r"""
make -s >/dev/null && cat build/app && find . -path ./build -prune -o -name .git -prune -o \
  ! -type d ! -name 'slurm-*.out' -printf '%p %y %m %l ' \( -type f -exec cksum {} \; -o -print \) | LC_ALL=C sort
"""


def change(bridge, dice, past):
    name = dice.choice(NAMES)
    path = bridge.repo / name
    kind = dice.choice(["edit", "edit", "revert", "delete", "rename", "mode", "link"])
    if kind == "mode" and path.is_file() and not path.is_symlink():
        return path.chmod(path.stat().st_mode ^ 0o100)
    if not path.parent.is_dir():
        path.parent.unlink(missing_ok=True)
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    other = bridge.repo / dice.choice(NAMES)
    if kind == "rename" and other.is_file() and not other.is_symlink():
        other.rename(path)
    elif kind == "link" and not name.endswith(".src"):
        path.symlink_to("nowhere")
    elif kind != "delete":
        versions = past.setdefault(name, ["first\n"])
        versions.append(dice.choice(versions) if kind == "revert" else f"{dice.random():.6f}\n")
        bridge.write(name, versions[-1])


def clean_build(bridge):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(bridge.repo, f"{folder}/copy", symlinks=True)
        return subprocess.check_output(["bash", "-c", "mkdir build;" + SURVEY], cwd=f"{folder}/copy", text=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("WORKSPACE_SEEDS", "2"))))
def test_the_build_always_equals_a_clean_one(project, sandbox, seed):
    dice, past = random.Random(seed), {}
    # A stage of this size is sent as changes to earlier packs.
    if seed % 2:
        project.write("ballast", dice.randbytes(100_000))
    for turn in range(10):
        for _ in range(dice.randrange(4)):
            change(project, dice, past)
        spoil = dice.choice(SPOILS)
        program = f"mkdir -p build; {SURVEY} echo surveyed; exec >/dev/null 2>&1; {spoil}"
        job = project.spawn("submit", "--workspace=w", "--", "bash", "-c", program)
        job.wait_for("surveyed\n")
        if dice.random() < 0.25:
            job.signal(signal.SIGKILL)
        job.wait(None)
        assert job.stdout == clean_build(project) + "surveyed\n", (turn, job)
        wait_until(lambda: not sandbox.queue())
        if dice.random() < 0.15:
            for folder in folders(sandbox):
                files = subprocess.run(["find", folder, "-type", "f", "-print0"], capture_output=True).stdout
                for file in sorted(files.split(b"\0")[:-1]):
                    if dice.random() < 0.5:
                        os.unlink(file)

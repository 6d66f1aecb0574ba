"""What git gives a stage: Git LFS files, a partial clone's history, and paths below symbolic links."""

import os
import random
import shutil
import time

import pytest
from harness import Relay
from harness.pipelines import run_pipeline, write_pipeline
from harness.suites import bench

CHECKOUT = """
    on: push
    jobs:
      a:
        runs-on: here
        steps: [{uses: actions/checkout@v4, with: {%s}}, run: 'echo "> $(head -c 7 "data/big file.bin")"']
    """

SUITE = """
command = '''echo "> $(head -c 7 data/*.bin)"; printf 'name,unit,value\\nload,ms,1\\n' >r.csv'''
results = "r.csv"
rounds = 2
"""


def clone(runner, *options):
    """Makes the runner's repository a clone of what it was, and returns the origin."""
    origin = runner.repo.rename(runner.folder / "origin")
    runner.git("config", "uploadpack.allowFilter", "true", cwd=origin)
    runner.git("clone", "--quiet", *options, f"file://{origin}", runner.repo, cwd=runner.folder)
    return origin


@pytest.fixture
def origin(runner):
    """The runner's clone has only a pointer for a file whose content the origin has."""
    runner.git("lfs", "install", "--skip-repo")
    runner.git("lfs", "track", "*.bin")
    runner.write("data/big file.bin", "weights" * 1000)
    runner.commit()
    runner.git("tag", "old")
    runner.env["GIT_LFS_SKIP_SMUDGE"] = "1"
    folder = clone(runner)
    del runner.env["GIT_LFS_SKIP_SMUDGE"]
    return folder


def test_submit_names_a_pointer_and_sends_content_that_has_been_fetched(bridge, origin):
    show = ["submit", "--", "head", "-c", "7", "data/big file.bin"]
    assert "Git LFS pointer in place of data/big file.bin" in bridge.run(*show).stderr
    bridge.git("lfs", "fetch")
    job = bridge.run(*show)
    assert job.stdout == "weights" and "LFS" not in job.stderr


@pytest.mark.parametrize(
    "inputs, start", [("lfs: true", "weights"), ("lfs: true, ref: old", "weights"), ("ref: old", "version")]
)
def test_a_checkout_has_the_content_if_it_asks(runner, origin, inputs, start):
    assert run_pipeline(runner, CHECKOUT % inputs).said("a") == [start]


def test_a_checkout_whose_content_cannot_be_had_names_the_file(runner, origin):
    shutil.rmtree(origin)
    job = runner.run("ci", "run", write_pipeline(runner, CHECKOUT % "lfs: true"), expect=125)
    assert "data/big file.bin is a Git LFS pointer" in job.stderr


def test_bench_gives_the_other_commit_its_content(bridge, origin):
    bridge.write("data/big file.bin", "changed" * 1000)
    bridge.write("suite.toml", SUITE)
    bridge.commit()
    bench(bridge, "--against=old")
    (log,) = bridge.repo.glob("bench-results/logs/*/*.log")
    assert "> weights" in log.read_text() and "> changed" in log.read_text()


@pytest.mark.parametrize("left_out, depth", [("blob:none", 3), ("tree:0", 0)])
def test_a_partial_clone_gives_its_history(bridge, left_out, depth):
    for number in range(4):
        bridge.write("sub/file", f"version {number}\n")
        bridge.commit()
    clone(bridge, f"--filter={left_out}")
    job = bridge.run("submit", f"--git-depth={depth}", "--", "git", "show", "HEAD~2:sub/file")
    assert job.stdout == "version 1\n"


def test_a_partial_clone_without_its_origin_says_so(runner):
    runner.write("README", "changed\n")
    runner.commit()
    shutil.rmtree(clone(runner, "--filter=blob:none"))
    job = runner.run("submit", "--host=127.0.0.1:1", "--git-depth=2", "--", "true", expect=125)
    assert "is a partial clone" in job.stderr


@pytest.mark.parametrize("glob", ["data/set/a.bin", "data/set", "data/**/*.bin", "data/*", "data/"])
@pytest.mark.parametrize("target", ["../outside", "ignored"])
def test_include_sends_what_lies_below_a_link(bridge, target, glob):
    bridge.write(".gitignore", "ignored\n")
    bridge.write(f"{target}/set/a.bin", "content")
    (bridge.repo / "data").symlink_to(target)
    bridge.commit()
    assert bridge.run("submit", "--include", glob, "--", "cat", "data/set/a.bin").stdout == "content"


def test_a_link_does_not_lead_the_bridges_key_into_the_stage(bridge, sandbox):
    key = bridge.write("../keys/key", sandbox.identity.read_bytes(), 0o600)
    bridge.write("../keys/other", "")
    (bridge.repo / "keys").symlink_to("../keys")
    assert bridge.run("submit", "--identity", key, "--include=keys/*", "--", "ls", "keys/").stdout == "other\n"


@pytest.mark.parametrize("flags", [["--git-depth=0"], ["--git-depth=1", "--workspace=w"]])
def test_history_travels_as_what_is_new(bridge, sandbox, flags):
    dice = random.Random(1)
    for index in range(200):
        bridge.write(f"data/{index}", dice.randbytes(20_000))
    sent = []
    for edit in ("first", "second"):
        bridge.write("data/7", edit)
        commit = bridge.commit()
        with Relay(sandbox.port) as counter:
            program = "git fsck --strict && git rev-parse HEAD && git show HEAD:data/7"
            done = bridge.run("submit", *counter.flags(sandbox, bridge.folder), *flags, "--wrap", program)
            sent.append(sum(counter.bytes.values()))
        assert done.stdout == f"{commit}\n{edit}"
    assert sent[1] < sent[0] / 10


def test_a_remembered_digest_does_not_hide_an_edit_that_keeps_size_and_time(bridge):
    bridge.write("ballast", random.Random(1).randbytes(100_000))
    file = bridge.write("file", "old")
    # Only files that have rested are remembered.
    time.sleep(3.1)
    assert bridge.run("submit", "--", "cat", "file").stdout == "old"
    bridge.run("submit", "--", "true")
    assert any(path.stat().st_size for path in (bridge.state / "digests").iterdir())
    before = file.stat()
    file.write_text("new")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert bridge.run("submit", "--", "cat", "file").stdout == "new"

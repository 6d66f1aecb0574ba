"""What git gives a stage: Git LFS files, a partial clone's history, and paths below symbolic links."""

import shutil

import pytest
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

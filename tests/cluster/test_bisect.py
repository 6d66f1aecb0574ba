"""`bisect`, backfill, and the builds that they share."""

import json

from harness import wait_until
from harness.suites import SINGLE, bench, entries, project, starts

# The build turns `source` into `out/level`, and notes where it ran.
BUILT = """rounds = 4
build = "echo $CI_COMMIT $SLURMD_NODENAME >>~/builds; grep -q . source; mkdir out; cp source out/level"
build-slurm-options = "-p cpu"
build-outputs = ["out/*"]
command = "cp out/level .; ./measure {{n}} r.json"
slurm-options = "-p gpu"
results = "r.json"
[matrix]
n = ["a", "b"]
"""


def history(bridge, suite, sources):
    """A commit for each text of `source`; an empty one does not build."""
    commits = []
    for source in sources:
        bridge.write("source", str(source))
        commits.append(project(bridge, suite))
    return commits


def builds(sandbox):
    return [line.split() for line in (sandbox.home / "builds").read_text().splitlines()]


def bisect(bridge, good, bad, *flags, **options):
    return bridge.run("bisect", "suite.toml", "--good", good, "--bad", bad, *flags, **options)


def test_it_finds_two_culprits_past_commits_that_do_not_build(bridge, sandbox):
    commits = history(bridge, BUILT, [100, 100, 130, "", 130, "", 180, 180, 180])
    bridge.write("source", "an edit")
    before = bridge.git("status", "--porcelain"), bridge.git("reflog")
    found = bisect(bridge, commits[0], "HEAD", "--only=n=a", "--width=3", "--json").json()
    assert [
        (each["commits"], each["benchmark"], each["cell"], round(each["ratio"], 1)) for each in found["culprits"]
    ] == [
        ([commits[2]], "sort", {"n": "a"}, 1.3),
        (commits[5:7], "sort", {"n": "a"}, 1.4),
    ]
    assert (bridge.git("status", "--porcelain"), bridge.git("reflog")) == before
    sound = [commit for commit, _ in builds(sandbox) if commit not in (commits[3], commits[5])]
    assert len(sound) == len(set(sound)) and {node for _, node in builds(sandbox)} == {"cpu-1"}


def test_it_enters_a_merged_branch_and_goes_on_after_a_crash(bridge, sandbox):
    suite = "rounds = 4\n" + SINGLE
    good = project(bridge, suite)
    bridge.git("switch", "--quiet", "--create", "branch")
    culprit = project(bridge, suite, level=140)
    bridge.commit()
    bridge.git("switch", "--quiet", "main")
    bridge.commit("On main")
    bridge.git("merge", "--quiet", "--no-edit", "branch")
    hold = sandbox.write("hold", "")
    first = bridge.spawn("bisect", "suite.toml", "--good", good, "--bad=main")
    wait_until(lambda: len(starts(sandbox)) == 2)
    first.kill()
    hold.unlink()
    found = bisect(bridge, good, "main", "--json").json()
    assert [each["commits"] for each in found["culprits"]] == [[culprit]]
    assert len(starts(sandbox)) == 8 * found["allocations"] and found["rounds"] == 2


def test_a_trial_fits_into_a_partitions_time_limit(bridge, sandbox):
    sandbox.wrap(
        "sbatch", '[[ $* != *--time=20* ]] || { echo "sbatch: error: time limit" >&2; exit 1; }; exec $real "$@"'
    )
    suite = 'slurm-options = "--time=10"\n' + SINGLE
    good, bad = project(bridge, suite), project(bridge, suite, level=140)
    assert bad[:12] in bisect(bridge, good, bad).stdout


def test_ranges_without_an_answer_get_a_clear_message(bridge, sandbox):
    first, second, broken = history(bridge, BUILT, [100, 101, ""])
    third = history(bridge, BUILT, [100])[0]
    assert "ends do not differ" in bisect(bridge, first, second, "--only=n=a", expect=1).stderr
    assert "ends do not differ" in bisect(bridge, first, first, expect=1).stderr
    for good, bad, flags, message in [
        ("0" * 40, second, [], "there is no commit"),
        (second, first, [], "swap them"),
        (broken, third, [], "does not build"),
        (first, second, ["--benchmark=fft*"], "no benchmark that fits"),
        (first, second, ["--width=0"], "--width cannot be"),
        (first, second, ["--slurm-options=-p nowhere"], "nothing could be measured"),
    ]:
        assert message in bisect(bridge, good, bad, "--only=n=a", *flags, expect=125).stderr
    assert sandbox.queue() == []


def test_backfill_and_against_build_each_commit_once(bridge, sandbox):
    commits = history(bridge, BUILT, [100, 101, 102, "", 104])
    bench(bridge, "--commits", f"{commits[0]}..main", "--every=2")
    assert sorted(builds(sandbox)) == sorted([commit, "cpu-1"] for commit in commits[2::2])
    done = bench(bridge, "--commits", f"{commits[0]}..", expect=1)
    assert "its build failed" in done.stderr and len(builds(sandbox)) == 4
    out = bridge.repo / "bench-results"
    levels = [(e["commit"], json.loads((out / e["file"]).read_text())[0]["value"]) for e in entries(out) if "file" in e]
    assert levels == [(commits[n], 100 + n) for n in (1, 2, 4) for _ in "ab"]
    assert all(node.startswith(("a100", "titanrtx")) for _, node, _ in starts(sandbox))

    rows = bench(bridge, "--against", commits[1], "--json").json()["benchmarks"]
    assert [(row["base"], row["new"]) for row in rows] == [(101.45, 104.45)] * 2 and len(builds(sandbox)) == 4
    bridge.write("source", "300")
    assert bench(bridge, "--json").json()["benchmarks"][0]["new"] == 300.45
    for flags, message in [
        (["--commits=main"], "a range"),
        (["--commits=main..main"], "no commit"),
        (["--every=2"], "A..B"),
    ]:
        assert message in bench(bridge, *flags, expect=125).stderr


def test_each_cell_runs_on_its_own_site(bridge, sandbox):
    site = f'host = "login"\nssh-config = "{sandbox.ssh_config}"\n'
    sites = "".join(
        f"[sites.{name}]\n{site}setup = 'echo {level} >level'\n" for name, level in (("north", 1), ("south", 2))
    )
    bridge.write("slurm-bridge.toml", sites)
    project(bridge, SINGLE + '[matrix]\nn = ["a", "b"]\n[when.n.a]\nsite = "north"\n[when.n.b]\nsite = "south"\n')
    done = bench(bridge, "--json").json()
    assert {row["system"]: row["new"] for row in done["benchmarks"]} == {"a": 1.45, "b": 2.45}
    assert {entry["system"]: entry["site"] for entry in entries(bridge.repo / "bench-results")} == {
        "a": "north",
        "b": "south",
    }
    assert bench(bridge, "--if-changed", "--json").json()["skipped"]

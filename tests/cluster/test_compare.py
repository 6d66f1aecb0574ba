"""`compare` on files and folders: verdicts, formats and bad input."""

import csv
import gzip
import json
import random

import pytest
from harness.results import SCENARIOS, result_text, simulate, write_history


def around(level, count=10, noise=0.01, seed=0):
    rng = random.Random(f"{level} {seed}")
    return [level * rng.gauss(1, noise) for _ in range(count)]


def compare(runner, base, new, *flags, expect=0):
    files = runner.write("base.json", result_text(base)), runner.write("new.json", result_text(new))
    return runner.run("compare", *files, *flags, expect=expect)


def verdicts(done):
    return {row["name"]: row["verdict"] for row in done.json()["benchmarks"]}


def test_each_verdict(runner):
    base = dict.fromkeys(["regressed", "improved", "unchanged", "removed", "failed"], around(100))
    new = {"regressed": around(110), "improved": around(80), "unchanged": around(102), "added": [1], "failed": [None]}
    base["inconclusive"], new["inconclusive"] = [80, 100, 125], [85, 108, 130]
    done = compare(runner, base, new, "--json", expect=1)
    assert verdicts(done) == {name: name for name in base | new}
    first = done.json()["benchmarks"][0]
    assert (first["name"], first["unit"], first["test"]) == ("regressed", "ms", "mann-whitney")
    assert first["ratio"] == pytest.approx(first["new"] / first["base"]) == pytest.approx(1.1, abs=0.02)


def test_threshold_and_direction_can_be_set(runner):
    base, new = {"a": around(100)}, {"a": around(110)}
    assert verdicts(compare(runner, base, new, "--json", "--threshold=20%")) == {"a": "unchanged"}
    assert verdicts(compare(runner, base, new, "--json", "--higher-is-better=*")) == {"a": "improved"}
    assert "write 5%" in compare(runner, base, new, "--threshold=0.05", expect=125).stderr


def test_units_are_converted_and_a_falling_rate_regresses(runner):
    for name, time, rate in (("base.csv", ("s", 1), ("GB/s", 2)), ("new.csv", ("ms", 1000), ("MB/s", 1500))):
        rows = [f"{row},{unit},{value}" for row, (unit, level) in (("t", time), ("r", rate)) for value in around(level)]
        runner.write(name, "name,unit,value\n" + "\n".join(rows))
    done = runner.run("compare", "base.csv", "new.csv", "--json", expect=1)
    assert verdicts(done) == {"t": "unchanged", "r": "regressed"}


def test_one_value_a_side_allows_no_verdict_on_a_change_that_noise_could_make(runner):
    assert verdicts(compare(runner, {"a": [1]}, {"a": [2]}, "--json")) == {"a": "inconclusive"}


@pytest.mark.parametrize(("tonight", "verdict"), [(107, "inconclusive"), (130, "regressed")])
def test_the_nightly_verdict_takes_its_noise_from_history(runner, tonight, verdict):
    levels = [*around(100, count=20, noise=0.04), tonight]
    write_history(runner.repo / "history", [{"gpu": {"a": around(level, noise=0.001)}} for level in levels])
    assert verdicts(runner.run("compare", "history", "--json", expect=None)) == {"a": verdict}


def test_other_hardware_is_warned_of(runner):
    for name in ("Xeon", "EPYC"):
        benchmark = {"fullname": "a", "stats": {"mean": 1, "rounds": 3, "data": [1, 1, 1]}}
        runner.write(name, json.dumps({"machine_info": {"cpu": {"brand_raw": name}}, "benchmarks": [benchmark]}))
    assert "Xeon before, EPYC now" in runner.run("compare", "Xeon", "EPYC").stderr


def test_names_stay_text_in_every_format(runner):
    samples = dict.fromkeys(["<script>", "a|b", "=1+1", "@team `x`\n\x1b[2J"], around(1))
    markdown = compare(runner, samples, samples, "--format=markdown").stdout
    assert "| &lt;script&gt; |" in markdown and "| a\\|b |" in markdown and "@team" not in markdown
    rows = list(csv.reader(compare(runner, samples, samples, "--format=csv").stdout.splitlines()))
    assert [row[0] for row in rows[1:4]] == ["<script>", "a|b", "'=1+1"]
    text = compare(runner, samples, samples).stdout
    assert "\x1b" not in text and len(text.splitlines()) == 7


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'[{"name": "a", "unit": "s", "val', "truncated"),
        (gzip.compress(result_text({"a": around(1)}).encode())[:-20], "truncated"),
        (b'<Catch><BenchmarkResults name="a"', "truncated"),
        (b'{"hello": 1}', "format is not known"),
        (b"", "empty"),
        (b"name,value\na,1\n", "no column 'unit'"),
    ],
    ids=["json", "gzip", "xml", "unknown", "empty", "csv"],
)
def test_a_bad_file_is_named_with_its_fault(runner, content, cause):
    good = runner.write("good.json", result_text({"a": [1]}))
    done = runner.run("compare", good, runner.write("bad.dat", content), expect=125)
    assert "bad.dat" in done.stderr and cause in done.stderr


@pytest.mark.parametrize(("title", "scenario", "target"), SCENARIOS, ids=[row[1].__name__ for row in SCENARIOS])
def test_a_short_simulation_meets_its_targets(title, scenario, target):
    caught, false_alarms, _, _ = simulate(scenario, trials=4)
    assert caught >= target and false_alarms == 0, title

"""Every sample in ../shared/results reads with the values that it holds."""

import csv
import gzip
import json
import xml.etree.ElementTree as xml
from statistics import median

import pytest
from harness import REPOSITORY

RESULTS = REPOSITORY.parent / "shared/results"
FILES = sorted(path.name for path in RESULTS.iterdir() if path.suffix != ".md")


def google_value(rows):
    if rows[0].get("error_occurred"):
        return None
    samples = [row["real_time"] for row in rows if row["run_type"] == "iteration"]
    return median(samples or [row["real_time"] for row in rows if row["aggregate_name"] == "median"])


def google(text):
    rows = json.loads(text)["benchmarks"]
    return [
        google_value([row for row in rows if row["run_name"] == name]) for name in {row["run_name"] for row in rows}
    ]


def iree(text):
    return [google_value(entry["results"]) for entry in json.loads(text)["benchmarks"]]


def hyperfine(text):
    if not text.startswith("{"):
        return [float(row["median"]) for row in csv.DictReader(text.splitlines())]
    return [None if any(run["exit_codes"]) else run["median"] for run in json.loads(text)["results"]]


def futhark(text):
    outcomes = [outcome for program in json.loads(text).values() for outcome in program["datasets"].values()]
    return [None if isinstance(outcome, str) else median(outcome["runtimes"]) for outcome in outcomes]


def catch2(text):
    means = [benchmark.find("mean") for benchmark in xml.fromstring(text).iter("BenchmarkResults")]
    return [None if mean is None else float(mean.get("value")) for mean in means]


EXPECTED = {
    "google": google,
    "iree": iree,
    "hyperfine": hyperfine,
    "futhark": futhark,
    "catch2": catch2,
    "pytest": lambda text: [benchmark["stats"]["median"] for benchmark in json.loads(text)["benchmarks"]],
    "custom": lambda text: [item["value"] for item in json.loads(text)],
}


@pytest.mark.parametrize("name", FILES)
def test_values_plain_and_gzipped(runner, name):
    path = RESULTS / name
    expected = EXPECTED[path.stem.split("-")[0]](path.read_text())
    rows = runner.run("compare", path, runner.write("packed", gzip.compress(path.read_bytes())), "--json").json()
    own = [row for row in rows["benchmarks"] if not row["name"].endswith("_per_second]")]
    assert sum(row["verdict"] == "failed" for row in own) == expected.count(None)
    values = sorted(value for value in expected if value is not None)
    for side in ("base", "new"):
        assert sorted(row[side] for row in own if row["verdict"] != "failed") == pytest.approx(values)


@pytest.mark.parametrize("name", FILES)
def test_a_truncated_file_is_an_error_that_names_it(runner, name):
    content = (RESULTS / name).read_bytes()
    cut = runner.write("cut-short", content[: len(content) * 3 // 5])
    assert "cut-short" in runner.run("compare", RESULTS / name, cut, expect=125).stderr


def test_the_one_futhark_regression_is_found(runner):
    done = runner.run("compare", RESULTS / "futhark-older.json", RESULTS / "futhark-newer.json", "--json", expect=1)
    regressed = [row["name"] for row in done.json()["benchmarks"] if row["verdict"] == "regressed"]
    assert regressed == ["benchmarks/blur.fut data/large.in"]

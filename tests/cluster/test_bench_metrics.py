"""A suite's `[[metrics]]`, and results that are a tool's printed text."""

import pytest
from harness.suites import bench, entries, project

SPEED = """
[[metrics]]
pattern = 'Performance: +(?<value>[\\d.]+)'
name = "speed"
unit = "ns/day"
"""


def values(bridge):
    rows = bridge.run("results", "export", "bench-results", "--format=json").json()
    return sorted((row["benchmark"], row["value"], row["unit"]) for row in rows)


def test_numbers_come_from_the_log_and_from_files(bridge):
    command = r"""command = "echo 'Performance:   12.5'; printf 'fft 3 s\\r\\nfft 4 s\\r\\nio 1e-2 s\\r\\n' >md.log" """
    parts = "[[metrics]]\npattern = '^(?<name>\\w+) (?<value>\\S+) s$'\nunit = 's'\nfrom = '*.log'\n"
    project(bridge, command + SPEED + parts)
    bench(bridge)
    assert values(bridge) == [("fft", 3, "s"), ("fft", 4, "s"), ("io", 0.01, "s"), ("speed", 12.5, "ns/day")]


def test_a_pattern_that_matches_nothing_fails_its_cell_by_name(bridge):
    project(bridge, 'command = "echo {{word}}: 5"\n[matrix]\nword = ["Performance", "Crash"]\n' + SPEED)
    assert "the metric 'speed' matches nothing in the job's log" in bench(bridge, expect=1).stderr
    assert values(bridge) == [("speed", 5, "ns/day")]
    (failed,) = [entry for entry in entries(bridge.repo / "bench-results") if entry.get("failure")]
    assert "Crash: 5" in failed["log_end"]


def test_against_takes_each_rounds_numbers(bridge):
    project(bridge, 'command = "echo Performance: $(<level).$RANDOM"\n' + SPEED)
    bridge.write("level", "50")
    bridge.commit()
    assert "regressed" in bench(bridge, "--against=HEAD~", "--fail-on-regression", expect=1).stdout


def test_a_result_named_like_a_log_is_read_if_a_known_tool_wrote_it(bridge):
    text = "goos: linux\\\\nBenchmarkSort-8 100 25.5 ns/op\\\\nPASS\\\\n"
    project(bridge, f'command = "printf \'{text}\' >go.txt; echo hello >notes.txt"\nresults = "*.txt"\n')
    bench(bridge)
    assert [value for _, value, _ in values(bridge)] == [25.5]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("pattern = 'a(b'\nname = 'x'", "suite.toml:3"),
        ("pattern = 'Time'\nname = 'x'", "value"),
        ("pattern = '(?<value>\\d+)'", "has no name"),
        ("name = 'x'", "needs a pattern"),
        ("pattern = '(?<value>\\d+)'\nname = 'x'\nbetter = 'more'", "higher or lower"),
        ("pattern = '(?<value>\\d+)'\nname = 'x'\nfrom = '../x'", "outside the working folder"),
    ],
)
def test_a_mistaken_metric_is_refused_before_any_job(bridge, table, message):
    project(bridge, f'command = "true"\n[[metrics]]\n{table}\n')
    assert message in bench(bridge, "--dry-run", expect=125).stderr

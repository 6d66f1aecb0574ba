"""Made-up benchmark results, and the seeded simulation that measures the verdicts of `compare`."""

import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

from harness.bridge import BINARY, write_file

BENCHMARKS = [f"b{number}" for number in range(200)]
SLOWED = set(BENCHMARKS[::40])


def result_text(samples):
    """Milliseconds by benchmark, as a JSON list."""
    return json.dumps([{"name": name, "unit": "ms", "value": value} for name in samples for value in samples[name]])


def write_history(folder, runs, repository="github.com/example/project"):
    """A folder as `bench` leaves it. `runs` gives, for each commit, the samples by system and benchmark."""
    index = {"format_version": 1, "commits": [], "results": []}
    for number, systems in enumerate(runs):
        commit, time = f"{random.Random(number).getrandbits(160):040x}", 1_780_000_000 + number * 86_400
        index["commits"].append({"id": commit, "time": time, "subject": f"Change {number}", "repository": repository})
        for system, samples in systems.items():
            name = f"{system}-{commit}.json"
            write_file(folder / name, result_text(samples))
            index["results"].append(
                {"file": name, "commit": commit, "suite": "s", "system": system, "measured_at": time}
            )
    write_file(folder / "slurm-bridge-index.json", json.dumps(index))
    return [commit["id"] for commit in index["commits"]]


def measure(rng, slowed, noise=0.02, samples=10, outliers=0.0, shifts=None):
    def sample(name):
        level = 100 * (1.1 if name in slowed else 1) * (shifts[name] if shifts else 1)
        return round(level * rng.gauss(1, noise) * (1.5 if rng.random() < outliers else 1), 4)

    return {name: [sample(name) for _ in range(samples)] for name in BENCHMARKS}


def night(rng):
    """Each benchmark's own shift for one night."""
    return {name: rng.gauss(1, 0.03) for name in BENCHMARKS}


def quiet(rng, slowed):
    return [measure(rng, ())], [measure(rng, slowed)], []


def spiky(rng, slowed):
    base, new = (measure(rng, side, noise=0.05, samples=30, outliers=0.05) for side in ((), slowed))
    return [base], [new], []


def nights(rng, slowed):
    base = [measure(rng, (), shifts=night(rng)) for _ in range(20)]
    return base, [measure(rng, slowed, shifts=night(rng)) for _ in range(3)], []


def against(rng, slowed):
    """Six rounds, as `bench --against` runs them. The shift is drawn anew for each, and both sides share it."""
    rounds = [night(rng) for _ in range(6)]
    base, new = ([measure(rng, side, shifts=shifts) for shifts in rounds] for side in ((), slowed))
    return base, new, ["--paired"]


# The title, the scenario, and the share of slowdowns that must be caught.
SCENARIOS = [
    ("2%, 10 samples", quiet, 0.99),
    ("5%, with one sample in 20 at 1.5 x, 30 samples", spiky, 0.95),
    ("2%, plus a 3% shift per night; 20 nights of history, three new", nights, 0.80),
    ("The same shift, with --against", against, 0.95),
]


def regressions(*arguments):
    done = subprocess.run([BINARY, "compare", "--json", *arguments], capture_output=True, check=False)
    return {row["name"] for row in json.loads(done.stdout)["benchmarks"] if row["verdict"] == "regressed"}


def alarms(base, new, flags, as_history=False):
    """What `compare` calls regressed. `as_history` judges each new night against all before it, as `bench` does."""
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch)] if as_history else [Path(scratch, "base"), Path(scratch, "new")]
        raised = set()
        for number, run in enumerate(base + new):
            write_file(folders[0 if number < len(base) else -1] / f"night-{number}.json", result_text(run))
            if run is new[-1] or (as_history and number >= len(base)):
                raised |= regressions(*flags, *folders)
        return raised


def plain_alarms(base, new):
    """A plain threshold: the newest run's median is 5% above that of the last run of the base."""
    return {name for name in BENCHMARKS if statistics.median(new[-1][name]) > 1.05 * statistics.median(base[-1][name])}


def simulate(scenario, trials, as_history=False):
    """The shares of slowdowns caught and of unchanged comparisons with an alarm: ours, then a plain threshold's."""
    rng = random.Random(1)
    totals = [0, 0, 0, 0]
    for _ in range(trials):
        for slowed in (SLOWED, set()):
            base, new, flags = scenario(rng, slowed)
            for column, raised in ((0, alarms(base, new, flags, as_history)), (2, plain_alarms(base, new))):
                totals[column] += len(raised & slowed) / len(SLOWED)
                totals[column + 1] += bool(raised and not slowed)
    return [total / trials for total in totals]

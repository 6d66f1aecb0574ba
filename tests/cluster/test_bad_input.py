"""Whatever is wrong with an option or a file, the bridge says so and never crashes. No site is ever reached."""

import copy
import json
import os
import random
import shutil
import tomllib

import pytest
import yaml
from harness import REPOSITORY
from harness.manual import options_by_command

# How many of these each place in a file gets. MISTAKES=8 tries them all.
MISTAKES = int(os.environ.get("MISTAKES", 2))
WRONG_VALUES = ["", "not = valid ${{ {{", -1, 1.5, True, [], [[7]], {"odd": {}}]

CONFIG = """
default-site = "s"
labels.l = {slurm-options = "-p gpu", local = false}
actions."a/b" = {skip = false, run = "true"}
images.i = "/i.sif"
[sites.s]
host = "login.invalid"
root = "~/r"
slurm-options = "-p gpu"
setup = "true"
health-check = "true"
keep = "7d"
transport = "libssh"
identity = "README"
"""
SUITE = """
name = "n"
command = "run {{k}}"
build = "make"
results = ["r.json"]
slurm-options = "-p gpu"
env = {A = "a"}
secrets = ["HOME"]
include = ["README"]
cache = ["c"]
retries = 1
rounds = 2
max-parallel = 2
queue-timeout = "1h"
matrix = {k = ["a", "b"], exclude = [{k = "b"}]}
when.k.a = {modules = ["m"]}
publish = {to = "www", via = "sftp", gzip = true, latest = true, dashboard = true, identity = "README"}
compare = {threshold = "5%", better = "lower", counters = true, benchmarks = {"f*" = {threshold = "9%"}}}
"""


def places_in(value, path=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, member in members:
        yield (*path, key)
        yield from places_in(member, (*path, key))


def with_mistakes(document):
    """Copies of the document, each with one value replaced."""
    dice = random.Random(1)
    for path, wrong in [(path, wrong) for path in places_in(document) for wrong in dice.sample(WRONG_VALUES, MISTAKES)]:
        changed = parent = copy.deepcopy(document)
        for key in path[:-1]:
            parent = parent[key]
        parent[path[-1]] = wrong
        yield changed


def as_toml(value, top=True):
    if not isinstance(value, dict):
        return (
            f"[{', '.join(as_toml(item, False) for item in value)}]" if isinstance(value, list) else json.dumps(value)
        )
    pairs = [f"{json.dumps(key)} = {as_toml(item, False)}" for key, item in value.items()]
    return "\n".join(pairs) if top else f"{{{', '.join(pairs)}}}"


def is_refused(runner, *arguments, about=""):
    done = runner.run(*arguments, expect=None)
    assert done.returncode in (0, 1, 125) and "Sanitizer" not in done.stderr, f"{about}\n{done}"
    assert done.returncode == 0 or "error: " in done.stderr, f"{about}\n{done}"
    # The standard library's own words say neither where nor what to do.
    assert not any(sign in done.stderr for sign in ("json.exception", "::at", "bad_", "bad optional")), (
        f"{about}\n{done}"
    )
    return done.returncode != 0


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("slurm-bridge.toml", CONFIG, ["submit", "--dry-run", "--", "true"]),
        ("suite.toml", SUITE, ["bench", "--dry-run", "suite.toml"]),
        (".github/workflows/benchmark.yml", None, ["ci", "check", ".github/workflows/benchmark.yml"]),
        (".github/actions/measure/action.yml", None, ["ci", "check", ".github/workflows/benchmark.yml"]),
        (".buildkite/pipeline.yml", None, ["ci", "check", ".buildkite/pipeline.yml"]),
    ],
    ids=["config", "suite", "workflow", "action", "buildkite"],
)
def test_a_wrong_value_anywhere_in_a_file(runner, name, text, command):
    if text:
        document, dump = tomllib.loads(text), as_toml
    else:
        shutil.copytree(REPOSITORY / "examples/pipelines", runner.repo, dirs_exist_ok=True)
        config = runner.read("slurm-bridge.toml")
        runner.write("slurm-bridge.toml", config.replace('default-site = "sandbox"', ""))
        document, dump = yaml.load(runner.read(name), yaml.BaseLoader), yaml.safe_dump
    runner.write(name, dump(document))
    assert not is_refused(runner, *command)
    refusals = 0
    for changed in with_mistakes(document):
        runner.write(name, dump(changed))
        refusals += is_refused(runner, *command, about=dump(changed))
    assert refusals > 5


def test_a_wrong_value_for_any_option(runner):
    results = runner.write("r.json", '[{"name": "a", "unit": "s", "value": 1}]')
    operands = {
        "submit": ["--", "true"],
        "bench": [runner.write("suite.toml", SUITE)],
        "publish": ["--to=www", results],
        "compare": [results, results],
        "report": [runner.repo],
        "why": ["1"],
    }
    operands |= dict.fromkeys(["ci run", "ci check", "ci convert"], [runner.write("p.yml", "steps: [command: x]")])
    operands |= dict.fromkeys(["status", "logs", "wait", "fetch", "cancel"], ["run"])
    # Without a site, the views would look at a cluster that this machine belongs to.
    runner.env["SLURM_BRIDGE_SITE"] = "none"
    for command, options in options_by_command(runner).items():
        for option in [] if command.startswith("sandbox") else filter(options.get, options):
            is_refused(runner, *command.split(), f"{option}=not valid", *operands.get(command, []))

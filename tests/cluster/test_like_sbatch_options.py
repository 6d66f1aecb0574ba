"""The option grammar against the real sbatch, with generated command lines.

A line goes to sbatch as it is, and once more as the bridge has rewritten it. Both must be refused, or give the same
job. The options that may differ are those in the table of docs/jobs.md.
"""

import random
import re
import shlex

import pytest
from harness import REPOSITORY, Running

SWITCHES = ["contiguous", "exclusive", "oversubscribe", "overcommit", "no-kill", "spread-job", "use-min-nodes"]
SWITCHES += ["no-requeue", "ignore-pbs", "nice", "propagate"]
VALUES = {
    "account": ["ci", "a b", "-x"],
    "comment": ["", "a=b", "it's", 'say "x"', "#1", "a\\b", "--mem=1", " padded "],
    "constraint": ["none", ""],
    "cpus-per-task": ["1", "2", "0", "x", "+2"],
    "cpus-per-gpu": ["1"],
    "distribution": ["cyclic", "block:block", "round"],
    "exclude": ["a100-1", "titanrtx-[1-2]", "a100-[1,2],cpu-1", "a100-1,,a100-2,", "a100-1 a100-2", "", "a100-[2-1]"]
    + ["./nodes", "lists/nodes", "./missing", "./empty", "a100-["],
    "exclusive": ["user", "mcs", "nobody"],
    "gpus": ["1", "a100:1", "x"],
    "gres": ["gpu", "gpu:1", "gpu:a100:1", "gpu:0", "none", "gpu:1,", "gres:gpu:1", "", "gpu:a:b:c"],
    "job-name": ["name", "010", "a b", "%j", "", "é"],
    "mem": ["100", "1G", "1g", "2048K", "1500K", "1GB", "0", "", "G", "-1", "1X", "010", "+5", " 5", "1.5G", "1GiB"],
    "output": ["log"],
    "chdir": ["/"],
    "export": ["ALL", "HOME"],
    "input": ["/dev/zero"],
    "mem-per-cpu": ["100", "1G"],
    "nice": ["5", "x"],
    "nodefile": ["nodes", "./nodes", "missing"],
    "nodelist": ["a100-1", "titanrtx-[1-2]", "./nodes", "./missing"],
    "nodes": ["1", "1-2", "2", "2-1", "x"],
    "ntasks": ["1", "2", "0"],
    "ntasks-per-node": ["1", "2"],
    "ntasks-per-tres": ["1"],
    "partition": ["gpu", "cpu", "gpu,cpu", "none"],
    "signal": ["B:USR1@60", "10", "NONE"],
    "time": ["5", "5:30", "1:02:03", "1-2", "1-2:3", "0-0:0:1", "0", "UNLIMITED", "infinite", "-1", "90:90", "007"]
    + ["", "1h", "1:2:3:4", "1-", ":30", "5:", "1-2-3", "1.5"],
    "time-min": ["1", "0:30"],
    "tmp": ["0", "1T"],
    "array": ["1-3", "1-3,", ",1,,5", "0-8:3", "0-8:3,20", "1-9%2", "1-3%2,7", "[1-3]", "1-3%", "3-1", "1:2", "1-4:0"]
    + ["", "x", "1, 2", "+4", "007", "-1", "1,1"],
}
LETTERS = {"account": "A", "array": "a", "constraint": "C", "cpus-per-task": "c", "distribution": "m", "exclude": "x"}
LETTERS |= {"gpus": "G", "job-name": "J", "nodefile": "F", "nodelist": "w", "nodes": "N", "ntasks": "n", "time": "t"}
LETTERS |= {"partition": "p", "oversubscribe": "s", "overcommit": "O"}
# These differ from one submission to the next.
OF_THE_MOMENT = {"JobId", "ArrayJobId", "SubmitTime", "LastSchedEval", "StdOut", "StdErr", "AllocNode:Sid"}


def documented_differences():
    """The options in the first column of the table under "sbatch's options"."""
    section = (REPOSITORY / "docs/jobs.md").read_text().split("## sbatch's options")[1].split("\n## ")[0]
    cells = [line.split("|")[1] for line in section.splitlines() if line.startswith("| ")]
    return {word for cell in cells for word in re.findall(r"`(--[^`]+)`", cell)}


def spell(name, value, chance, may_shorten):
    """One of the ways that getopt takes an option."""
    long = "--" + (name[:-1] if may_shorten and chance.random() < 0.2 else name)
    if value is None:
        return [chance.choice([long, "-" + LETTERS[name]]) if name in LETTERS else long]
    forms = [[f"{long}={value}"]] + [[long, value]] * (name not in SWITCHES)
    if name in LETTERS and value:
        forms += [["-" + LETTERS[name], value], ["-" + LETTERS[name] + value], ["-O" + LETTERS[name], value]]
    return chance.choice(forms)


@pytest.fixture
def compare(runner, sandbox):
    """Takes options as (name, value), and returns what is wrong with the bridge's reading of them, if anything."""
    for name, text in {
        "nodes": "a100-1 # bad\n\ntitanrtx-[1-2]\n",
        "lists/nodes": "a100-2*2,cpu-1",
        "empty": "",
    }.items():
        runner.write(name, text)
    script = sandbox.write("job.sh", "#!/bin/sh\n")

    def job_from(words, folder):
        command = ["sbatch", "--hold", "--parsable", "--chdir=/tmp", *words, str(script)]
        if Running([*command[:1], "--test-only", *command[2:]], folder, sandbox.env).wait(None).returncode != 0:
            return "refused"
        job = Running(command, folder, sandbox.env).wait().stdout.strip()
        shown = sandbox.slurm("scontrol", "show", "job", "--oneliner", job)
        sandbox.slurm("scancel", job)
        fields = dict(re.findall(r"([A-Z][\w/:]*)=(.*?)(?= +[A-Z][\w/:]*=| *$)", shown.strip()))
        excluded = sandbox.slurm("scontrol", "show", "hostnames", fields["ExcNodeList"] or "(null)")
        fields["ExcNodeList"] = sorted(set(excluded.split()))
        return {key: value for key, value in fields.items() if key not in OF_THE_MOMENT}

    def difference(options, chance):
        way = chance.choice(["direct", "string", "script"])
        may_shorten = way != "direct" and len(options) > 1
        words = [word for name, value in options for word in spell(name, value, chance, may_shorten)]
        runner.write("job.sh", f"#!/bin/sh\n#SBATCH {shlex.join(words) if way == 'script' else ''}\n")
        flags = {"direct": words, "string": ["--slurm-options=" + shlex.join(words)], "script": []}[way]
        dry = runner.run("submit", "--dry-run", "--json", *flags, "job.sh", expect=None)
        assert dry.returncode in (0, 125), dry
        # The bridge's own defaults.
        expected = job_from(["--no-requeue", *words], runner.repo)
        got = job_from(dry.json()["slurm_options"], "/") if dry.returncode == 0 else "refused"
        if isinstance(got, dict) and isinstance(expected, dict):
            unlike = {key for key in got | expected if got.get(key) != expected.get(key)}
            got, expected = ({key: side.get(key) for key in unlike} for side in (got, expected))
        return None if got == expected else f"{way} {words}: sbatch {str(expected)[:200]}, the bridge {str(got)[:200]}"

    return difference


def all_options():
    return [(name, None) for name in SWITCHES] + [(name, value) for name in VALUES for value in VALUES[name]]


def may_differ(option):
    return bool({f"--{option[0]}", "--{}={}".format(*option)} & documented_differences())


def test_each_value_means_what_it_does_to_sbatch_unless_the_docs_say_otherwise(compare):
    chance = random.Random(1)
    problems = {option: problem for option in all_options() if (problem := compare([option], chance))}
    assert [problem for option, problem in problems.items() if not may_differ(option)] == []
    assert {("mem", "1.5G"), ("output", "log")} & set(problems)


def test_rival_options_are_settled_as_sbatch_does(compare):
    chance = random.Random(2)
    pairs = [
        [("oversubscribe", None), ("exclusive", None)],
        [("requeue", None), ("no-requeue", None)],
        [("nodelist", "a100-2"), ("nodefile", "nodes")],
        [("mem", "1G"), ("mem-per-cpu", "100")],
        [("cpus-per-task", "1"), ("cpus-per-gpu", "1"), ("gpus", "1")],
        [("array", "1-3"), ("array", "")],
    ]
    assert [problem for pair in pairs for line in (pair, pair[::-1]) if (problem := compare(line, chance))] == []


def test_generated_command_lines(compare):
    chance = random.Random(3)
    options = [option for option in all_options() if not may_differ(option)]
    lines = [dict(chance.sample(options, chance.randint(2, 4))).items() for _ in range(120)]
    assert [problem for line in lines if (problem := compare(line, chance))] == []


def test_every_option_of_the_installed_sbatch_is_known_or_in_the_table(runner, sandbox):
    listed = set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", sandbox.slurm("sbatch", "--help"), re.M))
    assert len(listed) > 80
    own = {"--help", "--usage", "--version"} | documented_differences()
    for option in sorted((listed | {"--ntasks-per-tres", "--external", "--context"}) - own):
        job = runner.run("submit", "--dry-run", option, "1", "--", "true", expect=None)
        assert "has no option" not in job.stderr


def test_a_file_of_excluded_nodes_may_lie_on_the_cluster(bridge, sandbox):
    bridge.write("bad", "a100-[1-2]\n")
    file = sandbox.write("bad", "titanrtx-1\ntitanrtx-3 # slow\nretired7\n")
    job = bridge.run("submit", "--json", "-p", "gpu", "--exclude=./bad", f"--exclude={file}", "--", "true")
    assert job.json()["nodes"] == ["titanrtx-2"]
    assert "/missing" in bridge.run("submit", "--exclude=/missing", "--", "true", expect=125).stderr

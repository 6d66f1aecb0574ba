"""What a pipeline costs beside its commands: a step, the check, and a chain of jobs."""

import statistics

from harness import Sandbox
from harness.measure import LINKS, Setup, finish, in_turns, show, show_ratio
from harness.pipelines import write_pipeline


def workflow(setup, jobs):
    return write_pipeline(
        setup.runner, "on: push\njobs:\n" + "".join(f"  {name}: {job}\n" for name, job in jobs.items())
    )


def job(commands, label="here", **keys):
    return {"runs-on": label, "steps": [{"run": command} for command in commands], **keys}


def median_seconds(setup, command, jobs):
    name = workflow(setup, jobs)
    return statistics.median(in_turns(5, {"ci": lambda: setup.runner.run("ci", command, name)})["ci"])


def local_costs(setup):
    one = median_seconds(setup, "run", {"a": job(["true"])})
    show("A local job of one step, in s", "", one)
    show("Each further step, in ms", "", (median_seconds(setup, "run", {"a": job(["true"] * 101)}) - one) * 10)
    matrix = {"matrix": {"n": list(range(256))}}
    large = {"a": job(["echo ${{ matrix.n }}"] * 20, strategy=matrix)}
    show("ci check of 256 jobs of 20 steps, in s", "", median_seconds(setup, "check", large), 1)


def chain(setup, link):
    name = workflow(setup, {f"j{n}": job(["true"], "cpu", needs=[f"j{n - 1}"] * (n > 0)) for n in range(3)})

    def by_hand():
        for _ in range(3):
            setup.ssh("sbatch --wait -p cpu --wrap true")

    times = in_turns(
        7, {"bridge": lambda: setup.runner.run("ci", "run", name, *setup.site), "by hand": by_hand}, pause=1
    )
    show_ratio(f"Three jobs in a row, {link}", times["bridge"], times["by hand"], 1)


with Sandbox() as sandbox:
    with Setup(sandbox) as setup:
        local_costs(setup)
    for link in LINKS:
        with Setup(sandbox, link) as setup:
            chain(setup, link)
finish()

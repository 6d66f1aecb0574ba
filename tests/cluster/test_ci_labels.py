"""A label that asks for something is honoured or refused, never dropped."""

import pytest
from harness.pipelines import run_pipeline, slurm_job, write_pipeline


def job_of(sandbox, run, name):
    return slurm_job(sandbox, run.jobs[name]["allocations"][0]["job_id"])


def test_slurm_tags_are_laid_over_the_other_options_and_modules_are_loaded(bridge, sandbox):
    sandbox.write(".bash_profile", "source /usr/share/lmod/lmod/init/bash; module use ~/modules\n")
    for name in ("cuda/12", "mpi"):
        sandbox.write(f"modules/{name}.lua", "")
    text = """
        agents: {slurm_time: "7", modules: cuda/12 mpi}
        steps:
          - {label: a, command: 'echo "> $$CUDA_VISIBLE_DEVICES $$LOADEDMODULES"', agents: {slurm_gpus: 1}}
          - {label: b, command: "true", agents: {queue: cpu, slurm_cpus_per_task: 2, slurm_contiguous: true}}
          - {label: c, command: "true", agents: {queue: other, slurm_time: 9, slurm_contiguous: false}}
        """
    run = run_pipeline(bridge, text, "--slurm-options=-p gpu --time=3 --contiguous")
    assert run.said("a") == ["0 cuda/12:mpi"]
    fields = ("Partition", "TimeLimit", "CPUs/Task", "Contiguous")
    assert [[job_of(sandbox, run, name)[field] for field in fields] for name in "abc"] == [
        ["gpu", "00:07:00", "1", "1"],
        ["cpu", "00:07:00", "2", "1"],
        ["gpu", "00:09:00", "1", "0"],
    ]


def test_a_slurm_label_needs_no_mapping(bridge, sandbox):
    labels = "[self-hosted, 'slurm:partition=gpu', 'slurm:gres=gpu:titanrtx:1']"
    run = run_pipeline(bridge, f"on: push\njobs:\n  a: {{runs-on: {labels}, steps: [run: 'true']}}")
    assert job_of(sandbox, run, "a")["NodeList"].startswith("titanrtx")


def test_a_converted_script_has_the_tags_options_and_modules(runner):
    file = write_pipeline(runner, "steps: [{key: a, command: 'true', agents: {slurm_mem: 1.5G, modules: cuda}}]")
    runner.run("ci", "convert", file)
    assert "#SBATCH --mem=1536M\n" in runner.read("ci-scripts/a.sh") and "module load cuda" in runner.read(
        "ci-scripts/a.sh"
    )


@pytest.mark.parametrize(
    "text, message",
    [
        ("jobs: {a: {runs-on: windows-latest, steps: [run: x]}}", "windows-latest asks for another system"),
        ("jobs: {a: {runs-on: [self-hosted, macOS, cpu], steps: [run: x]}}", "macOS asks for another system"),
        (
            "jobs: {a: {strategy: {matrix: {os: [cpu, macos-14]}}, runs-on: '${{ matrix.os }}', steps: [run: x]}}",
            "macos-14 asks for another system",
        ),
        ("steps: [{command: x, agents: {os: windows}}]", "os=windows asks for another system"),
        ("steps: [{command: x, agents: {slurm_mem: lots}}]", "slurm_mem=lots"),
        ("steps: [{command: x, agents: {queue: default, slurm_gpus: 1}}]", "queue=default is local"),
    ],
)
def test_a_label_that_cannot_be_met_is_refused_before_any_login(runner, text, message):
    file = write_pipeline(runner, "on: push\n" + text if text.startswith("jobs") else text)
    job = runner.run("ci", "run", file, "--slurm-options=-p cpu", "--host=127.0.0.1:1", expect=125)
    assert f"{file}:" in job.stderr and message in job.stderr


def test_a_mapped_windows_label_runs(runner):
    text = "on: push\njobs: {a: {runs-on: windows-latest, steps: [run: 'true']}}"
    assert run_pipeline(runner, text, config="[labels.windows-latest]\nlocal = true").results == {"a": "success"}

"""What cannot run is refused with file and line, before anything is submitted."""

import pytest
from harness.pipelines import run_pipeline, write_pipeline, write_yaml

# Each case follows a job that is fine, from line 4 on.
WORKFLOW_START = "on: push\njobs:\n  fine: {runs-on: cpu, steps: [run: 'true']}\n"
PIPELINE_START = "agents: {queue: cpu}\nsteps:\n  - command: 'true'\n"
JOB = "  a:\n    runs-on: cpu\n"
STEPS = "    steps: [run: 'true']\n"
TEN = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]"
BOMB = "x0: &x0 [boom]\n" + "".join(f"x{n}: &x{n} [{', '.join([f'*x{n - 1}'] * 10)}]\n" for n in range(1, 30))

WORKFLOWS = {
    "cycle": (JOB + "    needs: b\n" + STEPS + "  b: {runs-on: cpu, needs: a}\n", 6, "cycle: a -> b -> a"),
    "missing need": (JOB + "    needs: fien\n" + STEPS, 6, "did you mean 'fine'"),
    "unknown key": (JOB + "    timeout-minute: 5\n" + STEPS, 6, "did you mean 'timeout-minutes'"),
    "unknown key in a skipped job": (
        JOB + "    if: false\n    steps:\n      - {run: x, wth: y}\n",
        8,
        "unknown key 'wth'",
    ),
    "bad condition": (JOB + "    if: github.ref = 'x'\n" + STEPS, 6, "bad expression"),
    "bad expression": (
        JOB + "    steps:\n      - run: |\n          true\n          echo ${{ env. }}\n",
        9,
        "bad expression",
    ),
    "context out of place": (JOB + "    if: env.X\n" + STEPS, 6, "'env' is no context"),
    "alias bomb": (BOMB, 10, "aliases"),
    "large matrix": (
        JOB + f"    strategy:\n      matrix: {{a: {TEN}, b: {TEN}, c: [1, 2, 3]}}\n" + STEPS,
        7,
        "300 jobs",
    ),
    "huge matrix": (
        JOB + f"    strategy:\n      matrix: {{{', '.join(f'{k}: {TEN}' for k in 'abcdefghi')}}}\n",
        7,
        "limit is 256",
    ),
    "label": ("  a:\n    runs-on: [gpu, self-hosted, big]\n" + STEPS, 5, '    [labels."big"]\n    slurm-options = '),
    "action": (JOB + "    steps:\n      - uses: ./thing\n", 7, '    [actions."./thing"]\n    skip = true'),
    "action without a ref": (JOB + "    steps:\n      - uses: some/thing\n", 7, "OWNER/REPO@REF"),
    "wait for no step": (JOB + "    steps:\n      - run: x\n      - wait: x\n", 8, "no earlier background step"),
    "options": (
        JOB + "    steps:\n      - {uses: actions/checkout@v4, with: {slurm-options: --mem=much}}\n",
        7,
        "--mem",
    ),
    "services": (JOB + "    services: {db: {image: postgres}}\n" + STEPS, 6, "need Docker"),
    "workflow outside": ("  a:\n    uses: org/repo/../x.yml@v1\n", 5, "leads out of its repository"),
}
PIPELINES = {
    "step cycle": ("  - {key: a, command: x, depends_on: b}\n  - {key: b, command: x, depends_on: a}\n", 4, "cycle"),
    "step key": ("  - {comand: x}\n", 4, "did you mean 'command'"),
    "step condition": ("  - command: x\n    if: build.brnch == 'a'\n", 5, "did you mean build.branch"),
    "interpolation": ("  - command: echo ${FILE%.c}\n", 4, "write $$"),
    "step matrix": (f"  - command: x\n    matrix:\n      setup: {{a: {TEN}, b: {TEN}}}\n", 5, "50 jobs"),
    "tag": ("  - {command: x, agents: [soc=z1]}\n", 4, '[labels."soc=z1"]'),
    "plugin": ("  - command: x\n    plugins:\n      - docker#v5: {image: x}\n", 6, '[actions."docker"]'),
    "trigger": ("  - trigger: deploy\n", 4, "another pipeline"),
}


@pytest.mark.parametrize("case", WORKFLOWS | PIPELINES)
def test_a_fault_is_refused_with_its_line_before_any_login(bridge, sandbox, case):
    text, line, words = (WORKFLOWS | PIPELINES)[case]
    name = write_pipeline(bridge, (WORKFLOW_START if case in WORKFLOWS else PIPELINE_START) + text)
    logins = sandbox.logins()
    for command, code in [("run", 125), ("convert", 125), ("check", 1)]:
        message = bridge.run("ci", command, name, expect=code).stderr
        assert f"error: {name}:{line}: " in message and words in message, message
    assert sandbox.logins() == logins
    assert not (bridge.repo / "ci-scripts").exists()


def test_an_action_that_uses_itself_is_refused(runner):
    write_yaml(runner, "loop/action.yml", "runs:\n  using: composite\n  steps:\n    - uses: ./loop\n")
    name = write_pipeline(runner, WORKFLOW_START + JOB + "    steps: [uses: ./loop]\n")
    assert "loop/action.yml:4: loop uses itself" in runner.run("ci", "check", name, expect=1).stderr


def test_check_lists_every_problem_and_only_warns_of_docker(runner):
    name = write_pipeline(
        runner,
        WORKFLOW_START + "  a: {runs-on: one, steps: [uses: ./y]}\n  b: {runs-on: cpu, steps: [run: docker run x]}\n",
    )
    [report] = runner.run("ci", "check", "--json", name, expect=1).json()["files"]
    assert [finding["level"] for finding in report["findings"]] == ["error", "error", "warning"]
    assert "apptainer exec" in report["findings"][2]["hint"]
    assert "ok, 1 job(s)" in runner.run("ci", "check", name, "--job=b").stdout


def test_the_printed_lines_can_be_pasted_into_the_config(runner):
    jobs = "".join(f"  {job}: {{runs-on: [shared, {job}.x], steps: [uses: ./y]}}\n" for job in "ab")
    name = write_pipeline(runner, WORKFLOW_START + jobs)
    lines = [line for line in runner.run("ci", "check", name, expect=1).stderr.splitlines() if line.startswith("    ")]
    runner.write("slurm-bridge.toml", runner.read("slurm-bridge.toml") + "\n".join(lines))
    assert "ok, 3 job(s)" in runner.run("ci", "check", name).stdout


def test_a_matrix_that_an_earlier_job_makes_too_large_fails_the_run(runner):
    run = run_pipeline(
        runner,
        """
        on: push
        jobs:
          plan:
            runs-on: here
            outputs: {all: "${{ steps.s.outputs.all }}"}
            steps: [{id: s, run: 'echo "all=[$(seq -s, 257)]" >>$GITHUB_OUTPUT'}]
          many:
            needs: plan
            runs-on: here
            strategy: {matrix: {n: "${{ fromJSON(needs.plan.outputs.all) }}"}}
            steps: [run: "true"]
        """,
        expect=125,
    )
    assert run.results == {"plan": "success", "many": "failure"}
    assert "ci.yml:10: the matrix makes 257 jobs" in run.jobs["many"]["reason"]

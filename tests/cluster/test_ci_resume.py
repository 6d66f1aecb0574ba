"""A pipeline outlives its bridge."""

import os
import random
import shutil
import signal
import time

from harness import Bridge
from harness.bridge import wait_until
from harness.pipelines import Outcome, run_pipeline, write_pipeline, write_yaml

# Each job notes its runs in the account's home.
CHAIN = """
    on: push
    concurrency: chain
    jobs:
      build:
        runs-on: cpu
        outputs: {sizes: "${{ steps.s.outputs.sizes }}"}
        steps:
          - {id: s, run: 'echo build >>~/runs; echo "sizes=[1, 2]" >>$GITHUB_OUTPUT; echo $GITHUB_RUN_ID >program'}
          - {uses: actions/upload-artifact@v4, with: {name: program, path: program}}
      test:
        name: test
        needs: build
        runs-on: cpu
        strategy: {matrix: {n: "${{ fromJSON(needs.build.outputs.sizes) }}"}}
        steps:
          - run: echo test${{ matrix.n }} >>~/runs; while [ -e ~/hold ]; do sleep 0.1; done
          - {uses: actions/download-artifact@v4, with: {name: program}}
          - run: '[ ! -e ~/fail${{ matrix.n }} ] && [ $(cat program) = $GITHUB_RUN_ID ] && touch r${{ matrix.n }}'
          - {uses: actions/upload-artifact@v4, with: {name: "r${{ matrix.n }}", path: "r*"}}
      report:
        needs: test
        if: always()
        runs-on: cpu
        steps:
          - {uses: actions/download-artifact@v4, with: {merge-multiple: true}}
          - {id: s, run: 'echo report >>~/runs; echo "list=[\\"$(echo r?)\\"]" >>$GITHUB_OUTPUT'}
          - run: echo "> ${{ fromJSON(steps.s.outputs.list)[0] }}"
    """
ALL_ONCE = ["build", "report", "test1", "test2"]


def runs(sandbox):
    file = sandbox.home / "runs"
    return sorted(file.read_text().split()) if file.exists() else []


def test_a_pipeline_whose_bridge_is_killed_finishes_with_each_job_run_once(bridge, sandbox):
    """PIPELINE_KILLS=50 makes this a soak."""
    name, kills, chance = write_pipeline(bridge, CHAIN), int(os.environ.get("PIPELINE_KILLS", 4)), random.Random(1)
    for key in range(kills):
        command = ["ci", "run", name, "--json", f"--key={key}", f"--artifacts=ci-{key}"]
        while kills > 0:
            process = bridge.spawn(*command)
            time.sleep(chance.uniform(0.05, 2))
            if process.returncode is not None:
                break
            process.kill()
            kills -= 1
        run = Outcome(bridge.run(*command))
        assert set(run.results.values()) == {"success"} and runs(sandbox) == ALL_ONCE
        assert sorted(path.name for path in (bridge.repo / f"ci-{key}").glob("*/*")) == ["program", "r1", "r2"]
        assert len(bridge.run("status", run.report["run_id"], "--json").json()["jobs"]) == 4
        assert "[report] > r1 r2\n" in bridge.run("logs", run.report["run_id"]).stdout
        (sandbox.home / "runs").unlink()
        if kills == 0:
            break
    assert "another request" in bridge.run(*command, "--var=A=1", expect=125).stderr


def test_jobs_go_on_without_a_bridge_and_another_machine_finishes(bridge, sandbox, tmp_path):
    name = write_pipeline(bridge, CHAIN)
    sandbox.write("hold", "")
    run_id = bridge.run("ci", "run", name, "--detach").stdout.strip()
    wait_until(lambda: runs(sandbox) == ["build"] and not sandbox.queue())
    assert "has not ended" in bridge.run("fetch", run_id, expect=125).stderr
    waiting = bridge.spawn("wait", run_id)
    wait_until(lambda: len(runs(sandbox)) == 3)
    waiting.signal(signal.SIGTERM)
    waiting.wait(143)
    (sandbox.home / "hold").unlink()
    wait_until(lambda: not sandbox.queue())

    other = Bridge(tmp_path / "other", sandbox)
    assert "run this in a checkout of" in other.run("wait", run_id, expect=125).stderr
    shutil.rmtree(other.repo)
    bridge.git("clone", "--quiet", ".", other.repo)
    record = other.run("wait", run_id, "--json").json()
    assert record["state"] == "succeeded" and len(record["jobs"]) == 4 and runs(sandbox) == ALL_ONCE
    other.run("fetch", run_id, "--fetch-to=again")
    for folder in ("ci-artifacts", "again"):
        assert sorted(path.name for path in (other.repo / folder).glob("*/*")) == ["program", "r1", "r2"]


def test_two_bridges_with_one_key_run_a_local_job_once(runner):
    script = "echo x >>~/runs; echo waiting $((6 * 7)); until [ -e ~/go ]; do sleep 0.05; done"
    name = write_pipeline(runner, f"on: push\njobs: {{a: {{runs-on: here, steps: [run: '{script}']}}}}")
    first = runner.spawn("ci", "run", name, "--key=k").wait_for("waiting 42")
    second = runner.spawn("ci", "run", name, "--key=k", "--json").wait_for("another bridge drives")
    (runner.home / "go").touch()
    first.wait()
    assert Outcome(second.wait()).results == {"a": "success"} and (runner.home / "runs").read_text() == "x\n"


def test_a_local_job_that_died_with_its_bridge_is_not_run_again_unasked(runner):
    script = "echo x >>~/runs; echo waiting $((6 * 7)); [ -e ~/go ] || sleep 300"
    name = write_pipeline(runner, f"on: push\njobs: {{a: {{runs-on: here, steps: [run: '{script}']}}}}")
    runner.spawn("ci", "run", name, "--run-id=r").wait_for("waiting 42").kill()
    (runner.home / "go").touch()
    assert "is not run twice" in runner.run("wait", "r", expect=125).stderr
    assert (runner.home / "runs").read_text() == "x\n"
    runner.run("ci", "run", name, "--rerun-failed=r")


def test_a_rerun_reuses_what_passed_and_repeats_what_follows_a_failure(bridge, sandbox):
    text = CHAIN.replace("strategy: {", "strategy: {fail-fast: false, ")
    sandbox.write("fail2", "")
    first = run_pipeline(bridge, text, expect=1)
    assert first.said("report") == ["r1"]
    (sandbox.home / "fail2").unlink()
    command = ["ci", "run", ".github/workflows/ci.yml", "--json", f"--rerun-failed={first.report['run_id']}"]
    second = Outcome(bridge.run(*command, "--artifacts=ci-second"))
    assert runs(sandbox) == ["build", "report", "report", "test1", "test2", "test2"]
    assert [name for name, job in second.jobs.items() if job["reused_from"]] == ["build", "test (1)"]
    assert second.said("report") == ["r1 r2"] and (bridge.repo / "ci-second/program/program").exists()
    bridge.commit()
    assert "its results do not hold" in bridge.run(*command, expect=125).stderr


def test_uploaded_steps_survive_the_bridge(bridge, sandbox):
    bridge.write("more.yml", "steps: [{label: added, agents: {queue: cpu}, command: echo added >>~/runs}]")
    name = write_pipeline(bridge, "steps: [{agents: {queue: cpu}, command: buildkite-agent pipeline upload more.yml}]")
    run_id = bridge.run("ci", "run", name, "--detach").stdout.strip()
    wait_until(lambda: not sandbox.queue())
    for _ in range(2):
        assert "added" in bridge.run("wait", run_id).stdout
    assert runs(sandbox) == ["added"]


def test_a_failure_that_no_bridge_saw_cancels_the_rest_of_its_matrix(bridge, sandbox):
    called = """
        on: {workflow_call: {inputs: {then: {type: string}}}}
        jobs:
          first: {runs-on: cpu, concurrency: "${{ inputs.then }}", steps: [run: echo first >>~/runs]}
          second:
            needs: first
            runs-on: cpu
            steps: [run: "echo second >>~/runs; until [ -e ~/go ]; do sleep 0.1; done; ${{ inputs.then }}"]
        """
    write_yaml(bridge, "called.yml", called)
    text = """
        on: push
        jobs:
          a: {strategy: {matrix: {then: [exit 1, sleep 300]}}, uses: ./called.yml, with: {then: "${{ matrix.then }}"}}
        """
    command = ["ci", "run", write_pipeline(bridge, text), "--json", "--key=k"]
    first = bridge.spawn(*command)
    wait_until(lambda: len(runs(sandbox)) == 4)
    first.kill()
    sandbox.write("go", "")
    run = Outcome(bridge.run(*command, expect=1))
    assert list(run.results.values()) == ["success", "failure", "success", "cancelled"]
    assert len(runs(sandbox)) == 4
    wait_until(lambda: not sandbox.queue())


def test_a_bridge_that_wakes_after_another_has_taken_over_changes_nothing(bridge, sandbox):
    command = ["ci", "run", write_pipeline(bridge, CHAIN), "--json", "--run-id=r"]
    sandbox.write("hold", "")
    first = bridge.spawn(*command).wait_for("test (2): started")
    first.signal(signal.SIGSTOP)
    stopped_at = time.monotonic()
    # On another machine, its silence would tell.
    sandbox.write(".slurm-bridge/runs/r/pipeline/unwatched", "")
    second = bridge.spawn(*command).wait_for("joining the run")
    (sandbox.home / "hold").unlink()
    second.wait()
    # No real takeover comes sooner than this.
    time.sleep(max(0, stopped_at + 7 - time.monotonic()))
    first.signal(signal.SIGCONT)
    assert "another bridge has taken the pipeline over" in first.wait(125).stderr
    assert bridge.run("status", "r", "--json").json()["state"] == "succeeded" and runs(sandbox) == ALL_ONCE

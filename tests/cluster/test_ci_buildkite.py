"""What a Buildkite pipeline means."""

import pytest
from harness.pipelines import PIPELINE, Outcome, run_pipeline


def test_variables_are_filled_in_at_the_start_or_left_to_the_job(runner):
    run = run_pipeline(
        runner,
        """
        env: {WHERE: pipeline, BOTH: "${WHERE}-$BUILDKITE_BRANCH", HEADER: "Bearer $TOKEN"}
        steps:
          - label: a
            env: {WHERE: step}
            commands:
              - echo "> $WHERE $$WHERE \\$BOTH ${UNSET:-default} ${BUILDKITE_BRANCH:0:2} $$(cat README)"
              - echo "> $TOKEN $${#HEADER} $$BUILDKITE_LABEL"
        """,
        "--secret=TOKEN",
        env={"TOKEN": "a-long-token"},
    )
    assert run.said("a") == ["pipeline step pipeline-main default ma a project", "*** 19 a"]


@pytest.mark.sanitized
def test_waits_groups_and_dependencies_decide_what_runs_after_a_failure(runner):
    run = run_pipeline(
        runner,
        """
        steps:
          - group: checks
            key: checks
            steps:
              - {label: bad, key: bad, command: exit 2}
              - {label: soft, key: soft, command: exit 3, soft_fail: [exit_status: 3]}
              - {label: other-branch, key: other, command: exit 1, branches: "release/* !main"}
          - {label: after-soft, depends_on: [soft, other], command: "true"}
          - {label: after-group, depends_on: checks, command: "true"}
          - {label: tolerant, depends_on: [{step: bad, allow_failure: true}], command: "true"}
          - wait
          - {label: after-wait, command: "true"}
          - {label: independent, depends_on: ~, command: "true"}
        """,
        expect=1,
    )
    assert run.results == {
        "bad": "failure",
        "soft": "failure",
        "other-branch": "skipped",
        "after-soft": "success",
        "after-group": "not_run",
        "tolerant": "success",
        "after-wait": "not_run",
        "independent": "success",
    }
    assert [name for name, job in run.jobs.items() if job["tolerated"]] == ["soft"]


def test_a_wait_may_continue_on_failure_and_artifacts_of_a_failed_step_are_kept(runner):
    run = run_pipeline(
        runner,
        """
        steps:
          - label: Test
            command: mkdir logs && echo broke >logs/a.txt && touch logs/b.xml logs/c.bin && exit 1
            artifact_paths: "logs/*.{txt,xml};none/*"
          - {label: Other, command: "echo other >a.txt && buildkite-agent artifact upload a.txt"}
          - wait: {continue_on_failure: true}
          - label: Report
            commands:
              - buildkite-agent artifact download '*.txt' got --step Test
              - echo "> $(find got -type f) $(cat got/logs/a.txt)" $(buildkite-agent artifact search '*' | sort)
              - buildkite-agent artifact download absent . || echo "> none"
          - wait
          - {label: Deploy, command: "true"}
        """,
        expect=1,
    )
    assert run.said("Report") == ["got/logs/a.txt broke a.txt logs/a.txt logs/b.xml", "none"]
    assert run.results["Deploy"] == "not_run"
    assert runner.read("ci-artifacts/Test/logs/a.txt") == "broke\n"


def test_a_block_step_stops_until_it_is_passed_with_its_fields(runner):
    run = run_pipeline(
        runner,
        """
        steps:
          - {label: a, command: "echo 'two words' | buildkite-agent meta-data set built"}
          - block: Release
            fields: [{text: Version, key: version}]
          - label: b
            commands:
              - echo "> $(buildkite-agent meta-data get built) $(buildkite-agent meta-data get version)"
              - buildkite-agent meta-data exists no || echo "> $$? $(buildkite-agent meta-data get no --default d)"
              - buildkite-agent annotate --style info --context c one
              - buildkite-agent annotate --context c --append ' two'
        """,
    )
    assert (run.report["result"], run.results) == ("blocked", {"a": "success", "Release": "blocked", "b": "blocked"})
    assert "--input version=VALUE" in runner.run("ci", "run", PIPELINE, "--unblock=Release", expect=125).stderr
    run = Outcome(runner.run("ci", "run", "--json", PIPELINE, "--unblock=Release", "--input=version=1.2"))
    assert run.said("b") == ["two words 1.2", "100 d"]
    assert run.report["annotations"] == {"c": "one two"}


def test_retries_follow_the_exit_status_and_start_from_a_clean_checkout(runner):
    run = run_pipeline(
        runner,
        """
        steps:
          - label: flaky
            command: test ! -e litter && touch litter && test $$BUILDKITE_RETRY_COUNT = 2 || exit 42
            retry: {automatic: [{exit_status: 42, limit: 3}]}
          - {label: other, command: exit 1, retry: {automatic: {exit_status: 42}}}
          - {label: hopeless, command: exit 1, retry: {automatic: true}}
        """,
        expect=1,
    )
    assert {name: len(job["allocations"]) for name, job in run.jobs.items()} == {"flaky": 3, "other": 1, "hopeless": 3}
    assert run.results["flaky"] == "success"


def test_matrix_parallelism_and_concurrency_make_the_jobs(runner, tmp_path):
    run = run_pipeline(
        runner,
        """
        steps:
          - label: "{{matrix.os}} {{ matrix.cc }}"
            command: test {{matrix.cc}} != tcc
            matrix:
              setup: {os: [a, b], cc: [gcc, clang]}
              adjustments:
                - {with: {os: b, cc: clang}, skip: true}
                - {with: {os: a, cc: tcc}, soft_fail: true}
          - label: shard %n
            parallelism: 3
            concurrency: 1
            concurrency_group: device
            commands:
              - flock --nonblock $LOCK sleep 0.2
              - echo "> $$BUILDKITE_PARALLEL_JOB/$$BUILDKITE_PARALLEL_JOB_COUNT"
        """,
        f"--var=LOCK={tmp_path}/lock",
    )
    assert list(run.results) == ["a gcc", "a clang", "b gcc", "a tcc", "shard 0", "shard 1", "shard 2"]
    assert (run.results["a tcc"], run.said("shard 2")) == ("failure", ["2/3"])

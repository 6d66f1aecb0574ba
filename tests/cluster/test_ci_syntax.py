"""Newer parts of GitHub's syntax: background steps, workflow commands, and what an event skips."""

import signal

from harness.pipelines import Outcome, run_pipeline, write_pipeline


def test_background_steps_run_beside_the_others_and_report_when_awaited(runner):
    run = run_pipeline(
        runner,
        """
        on: push
        jobs:
          a:
            runs-on: here
            steps:
              - {id: server, background: true, run: 'touch up; sleep 300'}
              - id: slow
                background: true
                run: |
                  until [ -e go ]; do sleep 0.05; done
                  echo "::add-mask::made-up-secret"; echo "n=made-up-secret" >>$GITHUB_OUTPUT
                  echo SET=yes >>$GITHUB_ENV; echo /added >>$GITHUB_PATH; echo done made-up-secret
              - run: echo "> [${{ steps.slow.outputs.n }}]"; until [ -e up ]; do sleep 0.05; done; touch go
              - wait: slow
              - run: echo "> [${{ steps.slow.outputs.n }}] $SET ${PATH%%:*}"
              - cancel: server
              - parallel:
                  - run: touch one; until [ -e two ]; do sleep 0.05; done
                  - run: touch two; until [ -e one ]; do sleep 0.05; done
                  - {id: soft, continue-on-error: true, run: exit 1}
              - run: echo "> ${{ steps.server.outcome }} ${{ steps.soft.outcome }} ${{ job.status }}"
              - wait-all:
          b:
            runs-on: here
            steps: [{background: true, run: exit 7}, run: 'echo "> went on"']
        """,
        expect=1,
    )
    assert run.said("a") == ["[]", "[***] yes /added", "cancelled failure success"]
    assert "[slow] done ***" in run.lines("a") and "made-up-secret" not in run.log
    assert run.results == {"a": "success", "b": "failure"}
    assert run.said("b") == ["went on"] and run.jobs["b"]["reason"] == "exit code 7"


def test_annotations_reach_the_report_and_the_outer_step(runner, tmp_path):
    text = r"""
        on: push
        jobs:
          a:
            runs-on: here
            steps:
              - run: |
                  echo "::group::Compiling"; echo "::debug::hidden"; echo "::endgroup::"; echo "::add-mask::50%25-off"
                  echo "::warning file=$PWD/src/a%2Cb.c,line=3,title=Odd%3A 50%25-off::one%0A::set-env name=X::two"
                  echo "::stop-commands::end"; echo "::error::only text"; echo "::end::"
        """
    run = run_pipeline(runner, text, env={"GITHUB_ACTIONS": "true", "GITHUB_OUTPUT": tmp_path / "output"})
    message = "one\n::set-env name=X::two"
    expected = {"level": "warning", "file": "src/a,b.c", "line": "3", "title": "Odd: ***", "message": message}
    assert run.jobs["a"]["annotations"] == [expected]
    assert "--- Compiling" in run.lines("a") and "hidden" not in "".join(run.lines("a")[1:])
    assert "\n::warning title=a%3A Odd%3A ***,file=src/a%2Cb.c,line=3::one%0A::set-env name=X::two\n" in run.log
    assert "state=succeeded\n" in (tmp_path / "output").read_text()


def test_what_this_event_skips_stops_nothing(runner):
    text = """
        on: [push, release]
        jobs:
          release:
            if: github.event_name == 'release'
            runs-on: windows-latest
            services: {db: {image: postgres}}
            steps: [uses: org/absent@v1]
          called: {if: false, uses: org/absent/.github/workflows/x.yml@v1}
          a:
            runs-on: here
            cancel-timeout-minutes: 1
            steps:
              - {if: runner.os == 'Windows', shell: cmd, run: dir}
              - {if: runner.os == 'Windows', uses: org/absent@v1}
              - run: |
                  #SBATCH --gres=gpu:1 -t 5
                  echo hi >one.txt
              - {id: up, uses: actions/upload-artifact@v7, with: {path: one.txt, archive: false, retention: 1}}
              - uses: actions/download-artifact@v8
                with: {artifact-ids: "${{ steps.up.outputs.artifact-id }}", path: got, digest-mismatch: error}
              - run: echo "> $(cat got/one.txt)"
        """
    run = run_pipeline(runner, text)
    assert run.results == {"release": "skipped", "called": "skipped", "a": "success"}
    assert run.said("a") == ["hi"] and run.report["artifacts"] == ["one.txt"]
    assert "the action has no input 'retention'" in run.log
    assert "ci.yml:16: a #SBATCH line" in run.log and '"slurm:gres=gpu:1", "slurm:time=00:05:00"' in run.log
    name = write_pipeline(runner, text)
    assert "(this event skips the job)" in runner.run("ci", "check", name).stderr
    assert "need Docker" in runner.run("ci", "check", name, "--event=release", expect=1).stderr


def test_an_earlier_step_can_choose_the_shell(runner):
    run = run_pipeline(
        runner,
        """
        on: push
        jobs:
          a:
            runs-on: here
            steps:
              - {id: s, run: 'printf "%s\\n" known=bash "own=env ''WORDS=a b'' sh {0}" bad=cmd >>$GITHUB_OUTPUT'}
              - {shell: "${{ steps.s.outputs.known }}", run: 'shopt -qo pipefail && echo "> bash"'}
              - {shell: "${{ steps.s.outputs.own }}", run: 'echo "> $WORDS"'}
              - {shell: "${{ steps.s.outputs.bad }}", run: dir}
        """,
        expect=1,
    )
    assert run.said("a") == ["bash", "a b"] and "'cmd' is no shell" in run.log


AFTER_CANCEL = """
    on: push
    jobs:
      long: {runs-on: cpu, steps: [run: 'echo waiting $((6 * 7)); sleep 300']}
      usual: {needs: long, runs-on: cpu, steps: [run: 'true']}
      unless: {needs: long, if: '!cancelled()', runs-on: cpu, steps: [run: 'true']}
      tidy: {needs: long, if: always(), runs-on: cpu, steps: [run: 'echo "> ${{ needs.long.result }}"; sleep $PAUSE']}
      tell: {needs: tidy, if: cancelled(), runs-on: here, steps: [run: 'true']}
    env: {PAUSE: "${{ vars.PAUSE }}"}
    """


def test_jobs_with_always_run_after_a_cancel(bridge, sandbox):
    name = write_pipeline(bridge, AFTER_CANCEL)
    process = bridge.spawn("ci", "run", name, "--json", "--run-id=r", "--var=PAUSE=0").wait_for("waiting 42")
    bridge.run("cancel", "r")
    run = Outcome(process.wait(143))
    assert run.results == dict.fromkeys(["long", "usual", "unless"], "cancelled") | {
        "tidy": "success",
        "tell": "success",
    }
    assert run.said("tidy") == ["cancelled"]
    assert "[tidy] > cancelled" in bridge.run("logs", "r").stdout


def test_a_second_signal_ends_those_jobs_too(bridge, sandbox):
    process = bridge.spawn("ci", "run", write_pipeline(bridge, AFTER_CANCEL), "--json", "--var=PAUSE=300")
    process.wait_for("waiting 42").signal(signal.SIGINT)
    process.wait_for("> cancelled").signal(signal.SIGTERM)
    assert set(Outcome(process.wait(130)).results.values()) == {"cancelled"}
    assert not [state for state in sandbox.queue("%T") if state != "COMPLETING"]

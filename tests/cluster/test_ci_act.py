"""Workflows that act can run too give the same steps, in the same order, with the same outputs and conclusions."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness.pipelines import WORKFLOW, run_pipeline, write_yaml

ACTION = """
name: Greet
description: Greets, and may fail
inputs:
  who: {description: Whom, default: world}
  code: {description: Exit code, default: "0"}
outputs:
  greeting: {description: What it said, value: "${{ steps.say.outputs.text }}"}
runs:
  using: composite
  steps:
    - id: say
      shell: bash
      run: echo "text=hello ${{ inputs.who }}" >>"$GITHUB_OUTPUT"; echo GREETED=yes >>"$GITHUB_ENV"
    - {shell: bash, run: 'echo "> action: ${{ steps.say.outputs.text }} $PASSED"'}
    - {shell: bash, run: 'exit ${{ inputs.code }}'}
    - {shell: bash, if: failure(), run: 'echo "> action: failed"'}
    - {shell: bash, run: 'echo "> action: went on"'}
"""
CALLED = """
on:
  workflow_call:
    inputs: {n: {type: number, required: true}, loud: {type: boolean, default: false}}
    outputs: {twice: {value: "${{ jobs.inner.outputs.twice }}"}}
jobs:
  inner:
    runs-on: here
    outputs: {twice: "${{ steps.s.outputs.twice }}"}
    steps:
      - {id: s, run: 'echo "twice=$((2 * ${{ inputs.n }}))" >>$GITHUB_OUTPUT; echo "> inner: ${{ inputs.loud }}"'}
"""
# Each prints "> WHO: WHAT". Lines of one WHO are compared in order. No step both prints and fails, since act may drop
# the last output of such a step.
WORKFLOWS = {
    "steps": r"""
        env: {LEVEL: workflow}
        jobs:
          a:
            runs-on: here
            steps:
              - uses: actions/checkout@v4
              - {id: soft, continue-on-error: true, run: 'echo n=10.0 >>$GITHUB_OUTPUT; exit 1'}
              - {id: off, if: steps.soft.conclusion == 'failure', run: 'echo "> a: wrong"'}
              - run: |
                  echo "> a: ${{ steps.soft.outcome }} ${{ steps.soft.conclusion }} ${{ steps.off.outcome }}"
                  echo "> a: ${{ steps.soft.outputs.n == 10 }} ${{ steps.soft.outputs.n == '10' }}"
                  echo "> a: ${{ steps.soft.outputs.no || 'unset' }}"
                  printf 'LEVEL<<E\nwritten\nE\n' >>$GITHUB_ENV
              - {env: {OWN: "${{ env.LEVEL }}"}, run: 'echo "> a: $LEVEL $OWN ${{ hashFiles(''README'') }}"'}
              - {id: greet, uses: ./greet, with: {who: "${{ steps.soft.outputs.n }}"}, env: {PASSED: on}}
              - run: 'echo "> a: ${{ steps.greet.outputs.greeting }} $GREETED"'
              - {id: hard, uses: ./greet, with: {code: "3"}}
              - run: 'echo "> a: wrong"'
              - {if: failure(), run: 'echo "> a: ${{ job.status }} ${{ steps.hard.outcome }}"'}
              - {if: "${{ !cancelled() }}", run: 'echo "> a: last"'}
        """,
    "jobs": """
        jobs:
          plan:
            runs-on: here
            outputs: {sizes: "${{ steps.s.outputs.sizes }}"}
            steps: [{id: s, run: "echo 'sizes=[1, 2]' >>$GITHUB_OUTPUT"}]
          matrix:
            needs: plan
            runs-on: here
            strategy:
              matrix:
                size: ${{ fromJSON(needs.plan.outputs.sizes) }}
                cc: [gcc, clang]
                exclude: [{size: 1, cc: clang}]
                include: [{cc: gcc, flag: fast}, {size: 9, cc: tcc}]
            steps: [run: 'echo "> ${{ matrix.size }} ${{ matrix.cc }}: [${{ matrix.flag }}]"']
          call: {needs: plan, uses: ./.github/workflows/called.yml, with: {n: 21}}
          bad: {needs: call, runs-on: here, steps: [run: 'echo "> bad: ${{ needs.call.outputs.twice }}"', run: exit 1]}
          skipped: {needs: bad, runs-on: here, steps: [run: 'echo "> skipped: wrong"']}
          report:
            needs: [matrix, bad, skipped]
            if: always()
            runs-on: here
            steps:
              - run: 'echo "> report: ${{ needs.matrix.result }} ${{ needs.bad.result }} ${{ needs.skipped.result }}"'
        """,
}


def by_speaker(lines):
    said = {}
    for line in lines:
        who, what = line.split(":", 1)
        said.setdefault(who, []).append(what.strip())
    return said


def run_act(runner, *flags):
    # In a network namespace of its own, so that it can reach nothing.
    command = ["unshare", "--user", "--map-root-user", "--net", "act", "push", "--json", "-W", WORKFLOW]
    command += [
        "-P",
        "here=-self-hosted",
        "--action-offline-mode",
        "--no-cache-server",
        "--container-daemon-socket",
        "-",
    ]
    command += ["--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1", *flags]
    env = runner.env | {"ACT_DISABLE_VERSION_CHECK": "1"}
    done = subprocess.run(command, cwd=runner.repo, env=env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1, done
    entries = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    return [entry["msg"][2:] for entry in entries if entry.get("raw_output") and entry["msg"].startswith("> ")]


@pytest.mark.parametrize("name, speakers", [("steps", 2), ("jobs", 7)])
@pytest.mark.conda
def test_act_agrees(runner, name, speakers):
    write_yaml(runner, "greet/action.yml", ACTION)
    write_yaml(runner, ".github/workflows/called.yml", CALLED)
    run = run_pipeline(runner, "\n        on: push" + WORKFLOWS[name], expect=1)
    ours = by_speaker(line for job in run.jobs for line in run.said(job))
    assert len(ours) == speakers and "wrong" not in str(ours)
    assert ours == by_speaker(run_act(runner))


TOOLKIT_ACTION = {
    "action.yml": """
        name: Toolkit
        description: Uses each of the toolkit's channels
        inputs:
          who: {description: Whom, default: world}
          must-fail: {description: Whether to fail, default: "false"}
        runs: {using: node20, pre: pre.js, main: main.js, post: post.js}
        """,
    "pre.js": "require('@actions/core').info('> a: pre')",
    "main.js": r"""
        const core = require('@actions/core'), who = core.getInput('who');
        core.saveState('Name', who);
        core.setOutput('text', `hello\n${who}`);
        core.exportVariable('LAST', who);
        core.addPath(`/tools/${who}`);
        core.startGroup('A group');
        core.endGroup();
        if (core.getBooleanInput('must-fail')) process.exitCode = core.ExitCode.Failure;
        else core.info(`> a: main ${who} ${process.env.GITHUB_ACTION_REF}`);
        """,
    "post.js": "const core = require('@actions/core'); core.info(`> a: post ${core.getState('Name')}`)",
    "on-success/action.yml": """
        name: On success
        description: Has a post step for a job that has passed
        runs: {using: node20, main: ../pre.js, post: ../post.js, post-if: success()}
        """,
    "wrap/action.yml": """
        name: Wrap
        description: Uses another repository's action
        inputs: {who: {description: Whom}}
        outputs: {text: {description: What it said, value: "${{ steps.inner.outputs.text }}"}}
        runs:
          using: composite
          steps:
            - {id: inner, uses: org/toolkit@v1, with: {who: "${{ inputs.who }}"}}
            - {shell: bash, run: 'echo "> a: wrapped $LAST"'}
        """,
}
REMOTE = """
    on: push
    jobs:
      a:
        runs-on: here
        steps:
          - run: 'echo "> a: first"'
          - {id: one, uses: org/toolkit@v1}
          - uses: org/toolkit/on-success@v1
          - {id: wrap, uses: org/toolkit/wrap@v1, with: {who: inner}}
          - {id: soft, uses: org/toolkit@v1, with: {who: soft, must-fail: true}, continue-on-error: true}
          - env: {ONE: "${{ steps.one.outputs.text }}", WRAP: "${{ steps.wrap.outputs.text }}"}
            run: 'echo "> a:" $ONE $WRAP ${PATH%%:*} ${{ steps.soft.outcome }} ${{ steps.soft.conclusion }}'
          - {id: hard, uses: org/toolkit@v1, with: {who: hard, must-fail: true}}
          - {id: late, uses: org/toolkit@v1, with: {who: wrong}}
          - {if: always(), run: 'echo "> a: ${{ steps.hard.conclusion }} ${{ steps.late.conclusion }}"'}
    """


@pytest.mark.conda
def test_act_agrees_on_remote_actions(runner, server):
    folder = server.folder / "org/toolkit"
    shutil.copytree(Path(os.environ["BRIDGE_TOOLS"]) / "npm/node_modules", folder / "node_modules")
    server.publish("org/toolkit", TOOLKIT_ACTION)
    ours = run_pipeline(runner, REMOTE, expect=1).said("a")
    assert ours[-4:] == [f"a: post {who}" for who in ("hard", "soft", "inner", "world")]
    theirs = run_act(runner, f"--local-repository=org/toolkit@v1={folder}")
    assert by_speaker(ours) == by_speaker(theirs), "\n".join([*ours, "", *theirs])

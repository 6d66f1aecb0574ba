"""Pipelines under bash 4.2's rules."""

import pytest
from harness.pipelines import run_pipeline

WORKFLOW = """
    on: push
    jobs:
      a:
        runs-on: LABEL
        outputs: {word: "${{ steps.first.outputs.word }}"}
        steps:
          - uses: actions/checkout@v4
          - id: first
            run: |
              mkdir -p "out/it's" && echo data >"out/it's/a file"
              printf '%s\\n' 'word=a "b" & c' >>$GITHUB_OUTPUT
              echo '::add-mask::one "line"%0Aother&line' && echo '> one "line" other%26line' "$BASH_COMPAT"
          - uses: shimataro/ssh-key-action@v2
            with: {key: "${{ secrets.KEY }}", name: mine, known_hosts: unnecessary, config: "IdentityFile ~/.ssh/mine"}
          - run: echo "> $(cat "$(ssh -G host.invalid | sed -n 's/^identityfile //p' | head -n 1)")"
          - {uses: actions/cache@v4, with: {path: out, key: "k-${{ hashFiles('out/**') }}"}}
          - {uses: actions/upload-artifact@v4, with: {path: "out\\n!out/none"}}
          - {run: 'print("> python")', shell: "python3 {0}", if: "contains(steps.first.outputs.word, 'B')"}
      b:
        runs-on: LABEL
        needs: a
        steps:
          - uses: actions/download-artifact@v4
          - run: echo "> $(cat artifact/*/*) $WORD"
            env: {WORD: "${{ needs.a.outputs.word }}"}
    """
PIPELINE = """
    agents: {queue: LABEL}
    steps:
      - command: mkdir d; touch d/a.x b.y; buildkite-agent meta-data set k $$MODE
        artifact_paths: "d/*.x;*.{y,z}"
      - wait
      - label: b
        command: buildkite-agent artifact download "*" got; echo ">" got/*/* got/*.y $(buildkite-agent meta-data get k)
    """


@pytest.fixture
def old_bash(bridge, sandbox):
    sandbox.write(".bash_profile", "export BASH_COMPAT=42\n")
    bridge.env["BASH_COMPAT"] = "42"
    return bridge


@pytest.mark.parametrize("label", ["here", "cpu"])
def test_a_workflow(old_bash, label):
    run = run_pipeline(old_bash, WORKFLOW.replace("LABEL", label), "--secret=KEY", env={"KEY": "the-key-itself"})
    assert run.said("a") == ["*** *** 42", "***", "python"] and "saved the cache" in run.log
    assert run.said("b") == ['data a "b" & c']


@pytest.mark.parametrize("label", ["default", "cpu"])
def test_a_buildkite_pipeline(old_bash, label):
    old_bash.write(".buildkite/hooks/pre-command", "export MODE=hooked")
    assert run_pipeline(old_bash, PIPELINE.replace("LABEL", label)).said("b") == ["got/d/a.x got/b.y hooked"]

"""Buildkite's plugins, caches and uploaded steps."""

from harness.pipelines import run_pipeline, write_yaml

HOOKS = ["environment", "pre-checkout", "post-checkout", "pre-command", "post-command", "pre-exit"]


def test_plugins_run_their_hooks_in_the_agents_order(runner, server):
    hooks = {f"hooks/{hook}": f'echo "> {hook} $BUILDKITE_PLUGIN_NAME"' for hook in HOOKS}
    server.publish("buildkite-plugins/first-buildkite-plugin", hooks)
    command = """
        echo "> $BUILDKITE_PLUGIN_MY_TOOL_VERSION $BUILDKITE_PLUGIN_MY_TOOL_DIRS_1 $BUILDKITE_PLUGIN_MY_TOOL_A_B_C"
        echo "> [${BUILDKITE_PLUGIN_FIRST_X-}] [$NAMED] [$OTHER]"
        export FROM_PLUGIN=yes
        eval "$BUILDKITE_COMMAND"
        """
    server.publish("org/my-tool-buildkite-plugin", hooks | {"hooks/command": command})
    for hook in ("pre-command", "pre-exit"):
        runner.write(f".buildkite/hooks/{hook}", f'echo "> {hook} repository ${{FROM_PLUGIN-}}"')
    runner.write("vendored/hooks/environment", 'echo "> environment $BUILDKITE_PLUGIN_NAME"')
    run = run_pipeline(
        runner,
        """
        x-notes: text
        steps:
          - label: a {{matrix}}
            matrix: ["1.10"]
            secrets: [NAMED]
            command: echo "> command"
            plugins:
              - first#v1: {x: 1}
              - org/my-tool#v1: {version: "{{matrix}}", dirs: [src, lib], a-b: {c: true}}
              - ./vendored
        """,
        "--secret=NAMED",
        "--secret=OTHER",
        env={"NAMED": "named-value", "OTHER": "other-value"},
    )
    assert run.said("a 1.10") == [
        "environment FIRST",
        "environment MY_TOOL",
        "pre-checkout FIRST",
        "pre-checkout MY_TOOL",
        "post-checkout MY_TOOL",
        "post-checkout FIRST",
        "environment VENDORED",
        "pre-command repository ",
        "pre-command FIRST",
        "pre-command MY_TOOL",
        "1.10 lib true",
        "[] [***] []",
        "command",
        "post-command MY_TOOL",
        "post-command FIRST",
        "pre-exit MY_TOOL",
        "pre-exit FIRST",
        "pre-exit repository yes",
    ]


def test_a_cache_holds_what_the_last_job_that_passed_left(runner):
    text = (
        "cache: deps\nsteps: [{label: a, command: 'mkdir -p deps; echo \">\" $$(ls deps); touch deps/$N; exit $CODE'}]"
    )
    said = [
        run_pipeline(runner, text, f"--var=N={name}", f"--var=CODE={code}", expect=code).said("a")
        for name, code in [("a", 0), ("b", 1), ("c", 0), ("d", 0)]
    ]
    assert said == [[], ["a"], ["a"], ["a c"]]


def test_uploaded_steps_run_before_what_waits_for_the_upload(bridge):
    write_yaml(
        bridge,
        "more.yml",
        """
        agents: {queue: cpu}
        steps:
          - {label: early, command: 'echo "> $OF_JOB [$OF_RUNNER] $LEVEL"; buildkite-agent meta-data set early yes'}
          - wait
          - label: nested
            depends_on: side
            command: |
              echo "steps: [{label: deep, command: buildkite-agent meta-data set deep yes, agents: {queue: cpu}}]" |
                buildkite-agent pipeline upload
        """,
    )
    run = run_pipeline(
        bridge,
        """
        agents: {queue: cpu}
        env: {LEVEL: outer}
        steps:
          - {label: upload, command: OF_JOB=job buildkite-agent pipeline upload more.yml}
          - {key: side, command: "true"}
          - wait
          - {label: last, command: 'echo ">" $$(buildkite-agent meta-data keys)'}
        """,
        env={"OF_RUNNER": "private"},
    )
    assert list(run.results.items()) == [(job, "success") for job in "upload early nested deep side last".split()]
    assert run.said("early") == ["job [] outer"] and run.said("last") == ["deep early"]


def test_an_upload_that_cannot_run_never_passes(runner):
    def upload(text, flag=""):
        return f"'echo \"{text}\" | buildkite-agent pipeline upload {flag}'"

    run = run_pipeline(
        runner,
        f"""
        steps:
          - {{label: bad, command: {upload("steps: [comand: x]")}}}
          - {{key: fails, command: {upload("steps: [{label: inner, command: exit 3}]")}}}
          - {{label: after, depends_on: fails, command: "true"}}
          - {{label: stuck, command: {upload("steps: [{label: needy, command: x, depends_on: absent}]")}}}
          - {{key: swap, command: {upload("steps: [{label: new, command: echo}]", "--replace")}}}
          - {{trigger: downstream, soft_fail: true}}
          - {{label: old, depends_on: swap, command: exit 1}}
        """,
        expect=125,
    )
    assert "stdin:1: unknown key 'comand'" in run.log and "depends on 'absent'" in run.jobs["needy"]["reason"]
    assert run.results == {
        "bad": "failure",
        "fails": "success",
        "inner": "failure",
        "after": "not_run",
        "stuck": "success",
        "needy": "failure",
        "swap": "success",
        "new": "success",
        "downstream": "failure",
        "old": "skipped",
    }
    assert run.jobs["downstream"]["tolerated"]


def test_a_job_on_the_cluster_cannot_add_a_step_for_the_runner(bridge):
    command = "echo 'steps: [command: touch ~/reached]' | buildkite-agent pipeline upload"
    run = run_pipeline(bridge, f'steps: [{{label: a, agents: {{queue: cpu}}, command: "{command}"}}]', expect=1)
    assert "cannot run on the runner" in run.log and not (bridge.home / "reached").exists()

"""A repository's Buildkite hooks, and the agent's variables."""

import pytest
from harness.pipelines import run_pipeline

ORDER = ["post-checkout", "pre-command", "command", "post-command", "pre-artifact", "post-artifact", "pre-exit"]


def write_hooks(runner, hooks):
    for name, text in hooks.items():
        runner.write(f".buildkite/hooks/{name}", text)


def test_hooks_run_in_the_agents_order_and_a_command_hook_replaces_the_command(runner):
    write_hooks(runner, {name: f'echo "> {name}"' for name in [*ORDER, "environment", "pre-checkout"]})
    write_hooks(
        runner, {"command": '#!/usr/bin/python3\nimport os\nprint("> command", os.environ["BUILDKITE_COMMAND"])'}
    )
    run = run_pipeline(runner, "steps: [{label: a, command: exit 3, artifact_paths: README}]")
    assert run.said("a") == [name.replace("command", "command exit 3") if name == "command" else name for name in ORDER]


def test_what_a_hook_changes_holds_for_the_rest_of_the_job(bridge):
    write_hooks(
        bridge,
        {
            "pre-command": "#!/bin/bash\nset -eu\nexport MODE=$'a\\nb' PATH=$PWD/bin:$PATH MY_TOKEN=from-a-vault\n"
            "export BUILDKITE_ARTIFACT_PATHS=made\nunset GONE CI\ncd sub",
            "pre-exit": 'echo "> $BUILDKITE_COMMAND_EXIT_STATUS $MY_TOKEN"',
        },
    )
    bridge.write("bin/tool", '#!/bin/sh\necho ">" $MODE ${GONE-unset} ${CI-unset} ${PWD##*/}; touch made; exit 4\n')
    bridge.write("sub/file", "")
    run = run_pipeline(bridge, "steps: [{key: a, command: tool, env: {GONE: x}, agents: {queue: cpu}}]", expect=1)
    assert run.said(*run.jobs) == ["a b unset unset sub", "4 ***"]
    assert (bridge.repo / "ci-artifacts/a/made").exists()


@pytest.mark.parametrize(
    "failing, said",
    [
        ("pre-command", ["pre-command", "pre-exit"]),
        ("post-command", ["pre-command", "command", "post-command", "pre-exit"]),
        ("pre-exit", ["pre-command", "command", "post-command", "pre-exit"]),
    ],
)
def test_a_hook_that_fails_decides_the_exit_code(runner, failing, said):
    hooks = ("pre-command", "post-command", "pre-exit")
    write_hooks(runner, {name: f'echo "> {name}"; exit {7 if name == failing else 0}' for name in hooks})
    text = """steps: [{label: a, command: 'echo "> command"; exit 2', soft_fail: [exit_status: 2]}]"""
    run = run_pipeline(runner, text, expect=1)
    assert run.said("a") == said and run.jobs["a"]["allocations"][0]["job_exit_code"] == 7


def test_the_build_path_is_a_folder_that_steps_share(bridge):
    text = """
        agents: {queue: cpu}
        env: {DEPOT: "${BUILDKITE_BUILD_PATH}/${BUILDKITE_PIPELINE_SLUG}/depot"}
        steps:
          - {label: a, command: 'test -d "$$BUILDKITE_BUILD_PATH" && mkdir -p $DEPOT && echo kept >$DEPOT/file'}
          - wait
          - label: b
            command: echo "> $(cat $BUILDKITE_BUILD_PATH/repo/depot/file) $BUILDKITE_PIPELINE_NAME $$BUILDKITE_TIMEOUT"
            artifact_paths: ${BUILDKITE_BUILD_CHECKOUT_PATH}/README
            key: b
        """
    assert run_pipeline(bridge, text).said("b") == ["kept repo false"]
    assert bridge.read("ci-artifacts/b/README") == "a project\n"

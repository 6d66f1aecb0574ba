"""Actions and workflows of other repositories, served from local ones."""

import shutil

import pytest
from harness.pipelines import REAL_APPTAINER, build_image, run_pipeline, write_pipeline, write_yaml

STAGED = {
    "action.yml": """
        inputs:
          the-name: {default: "${{ github.action_ref }}"}
        runs: {using: node20, pre: stage.js, main: stage.js, post: stage.js}
        """,
    "stage.js": r"""
        const fs = require('fs'), env = process.env, stage = env.STATE_next || 'pre';
        console.log(`> ${stage} ${env['INPUT_THE-NAME']} ${env.GITHUB_ACTION_REPOSITORY} [${env.STATE_old || ''}]`);
        fs.appendFileSync(env.GITHUB_STATE, `next=${stage === 'pre' ? 'main' : 'post'}\n`);
        console.log(`::save-state name=old::from ${stage}`);
        fs.appendFileSync(env.GITHUB_OUTPUT, `stage=${stage}\n`);
        """,
}


def one_job(label, steps):
    return f"on: push\njobs:\n  a:\n    runs-on: {label}\n    steps:\n" + "".join(f"      - {step}\n" for step in steps)


def test_actions_run_on_a_node_with_their_stages_and_state(bridge, server):
    commit = server.publish("org/staged", STAGED)
    server.publish(
        "org/kit",
        {
            "wrap/action.yml": """
                inputs: {who: {}}
                outputs: {seen: {value: "${{ steps.inner.outputs.stage }}"}}
                runs:
                  using: composite
                  steps:
                    - {id: inner, uses: org/staged@v1, with: {the-name: "${{ inputs.who }}"}}
                    - uses: $/say
                """,
            "say/action.yml": "runs: {using: composite, steps: [{shell: bash, run: $GITHUB_ACTION_PATH/say.sh}]}",
            "say/say.sh": "#!/bin/sh\necho '> said'\n",
        },
    )
    steps = [
        "uses: org/staged@v1",
        "{id: wrap, uses: org/kit/wrap@main, with: {who: it's $(me)}}",
        "run: echo '> ${{ steps.wrap.outputs.seen }}'; exit 1",
    ]
    run = run_pipeline(bridge, one_job("cpu", steps), expect=1)
    assert run.said("a") == [
        "pre v1 org/staged []",
        "pre it's $(me) org/staged []",
        "main v1 org/staged [from pre]",
        "main it's $(me) org/staged [from pre]",
        "said",
        "main",
        "post it's $(me) org/staged [from main]",
        "post v1 org/staged [from main]",
    ]
    assert run.report["commits"]["https://github.com/org/staged@v1"] == commit
    assert run.log.count("fetched https://github.com/org/staged@v1") == 1


def test_an_action_gets_only_the_secrets_that_its_step_names(runner, server):
    script = """
        const found = Object.keys(process.env).filter(name => process.env[name].includes('-value'));
        const parent = require('fs').readFileSync(`/proc/${process.ppid}/cmdline`, 'utf8');
        console.log(`> ${found} ${parent.includes('-value')} ${process.env['INPUT_API-KEY']}`);
        """
    server.publish_script("org/curious", script, "{api-key: {}}")
    server.publish_script("org/greedy", script, "{key: {default: '${{ secrets.OTHER }}'}}")
    secrets = {"NAMED": "named-value", "OTHER": "other-value"}
    flags = ["--secret=NAMED", "--secret=OTHER"]
    steps = [
        "{run: 'true', env: {X: '${{ secrets.OTHER }}'}}",
        "{uses: org/curious@v1, with: {api-key: '${{ secrets.NAMED }}'}}",
    ]
    assert run_pipeline(runner, one_job("here", steps), *flags, env=secrets).said("a") == ["INPUT_API-KEY false ***"]
    name = write_pipeline(runner, one_job("here", ["uses: org/greedy@v1"]))
    message = runner.run("ci", "run", name, *flags, env=secrets, expect=125).stderr
    assert "org/greedy/action.yml@v1:1: " in message and "'secrets' is no context" in message


@pytest.mark.parametrize(
    "step, words",
    [
        ("uses: org/there@v9", "has no branch, tag or commit 'v9'"),
        ("uses: org/absent@v1", "cannot reach https://github.com/org/absent"),
        ("uses: org/there/sub@v1", "org/there/sub@v1 has no action.yml"),
        ("uses: org/there/link@v1", "has no action.yml"),
        ("uses: org/there@v1", "built from a Dockerfile"),
        ("{uses: actions/checkout@v4, with: {repository: org/there, ref: v9}}", "has no branch, tag or commit"),
        ("{uses: actions/checkout@v4, with: {repository: org/absent, ref: '${{ env.X }}'}}", "cannot reach"),
    ],
)
def test_what_cannot_be_fetched_is_an_error_with_its_line(runner, server, step, words):
    (server.folder / "org/there/link").mkdir(parents=True)
    (server.folder / "org/there/link/action.yml").symlink_to(runner.home / ".gitconfig")
    server.publish("org/there", {"action.yml": "runs: {using: docker, image: Dockerfile}"})
    name = write_pipeline(runner, one_job("here", ["run: echo started", step]))
    [offline] = runner.run("ci", "check", name, "--json").json()["files"]
    assert offline["ok"] and len(offline["unread"]) == 1 and not offline["commits"]
    for command, code in [(["check", "--fetch-actions"], 1), (["run"], 125)]:
        done = runner.run("ci", *command, name, expect=code)
        assert f"error: {name}:7: " in done.stderr and words in done.stderr and "started" not in done.stdout


def test_a_workflow_of_another_repository_calls_its_own_neighbours(runner, server):
    server.publish(
        "org/flows",
        {
            ".github/workflows/outer.yml": """
                on:
                  workflow_call:
                    inputs: {n: {type: number}}
                    outputs: {n: {value: "${{ inputs.n }}"}}
                jobs: {inner: {uses: ./.github/workflows/inner.yml}}
                """,
            ".github/workflows/inner.yml": """
                on: workflow_call
                jobs: {work: {runs-on: here, steps: [uses: actions/checkout@v4, uses: $/read]}}
                """,
            "read/action.yml": "runs: {using: composite, steps: [{shell: bash, run: 'echo \"> $(cat README)\"'}]}",
        },
    )
    write_yaml(runner, "own/action.yml", "runs: {using: node24, main: main.js}")
    runner.write("own/main.js", "console.log('> own', require('fs').readdirSync('.').length)")
    run = run_pipeline(
        runner,
        """
        on: push
        description: Calls another
        jobs:
          call: {uses: org/flows/.github/workflows/outer.yml@v1, with: {n: 7}}
          after: {needs: call, runs-on: here, steps: [uses: $/own, run: 'echo "> ${{ needs.call.outputs.n }}"']}
        """,
    )
    assert run.said("call / inner / work") == ["a project"]
    assert run.said("after") == ["own 0", "7"]


def test_other_repositories_and_late_refs_are_checked_out(bridge, server):
    action = "runs: {using: composite, steps: [{shell: bash, run: 'echo \"> from the library\"'}]}"
    server.publish("org/lib", {"version": "one", "src/a": "", "docs/b": "", "tool/action.yml": action})
    server.publish("org/lib", {"version": "two"}, tag="v2")
    bridge.write("kept/a", "")
    bridge.write("dropped/b", "")
    steps = [
        "{uses: actions/checkout@v4, with: {sparse-checkout: kept}}",
        "{uses: actions/checkout@v4, with: {repository: org/lib, path: lib, fetch-depth: 0}}",
        "uses: ./lib/tool",
        "{id: pick, run: echo ref=v1 >>$GITHUB_OUTPUT}",
        "{uses: actions/checkout@v4, with: {repository: org/lib, path: old, ref: '${{ steps.pick.outputs.ref }}',"
        " sparse-checkout: src}}",
        'run: echo ">" *; echo ">" old/*; echo "> $(cat lib/version) $(cat old/version) $(git -C old status -s)"',
        'run: cd lib; echo "> $(git branch --show-current) $(git rev-list --count HEAD) $(git describe --tags)"',
        "{id: bad, run: echo 'ref=--upload-pack=x' >>$GITHUB_OUTPUT}",
        "{uses: actions/checkout@v4, with: {repository: org/lib, ref: '${{ steps.bad.outputs.ref }}'}}",
    ]
    run = run_pipeline(bridge, one_job("cpu", steps), expect=1)
    assert run.said("a") == [
        "from the library",
        "README kept lib old slurm-bridge.toml",
        "old/src old/version",
        "two one ",
        "main 2 v2",
    ]
    assert "'--upload-pack=x' cannot be a branch" in run.log


def test_a_ref_that_the_runner_lacks_is_fetched_with_its_submodules(runner, server):
    server.publish("org/part", {"piece": "a piece"})
    server.publish("org/own", {"page": "a page"})
    server.git("org/own", "submodule", "add", "--quiet", "https://github.com/org/part", "part")
    server.publish("org/own", {}, tag="pages")
    runner.git("remote", "add", "origin", "https://github.com/org/own")
    steps = ["{uses: actions/checkout@v4, with: {ref: pages, submodules: true}}", 'run: echo ">" $(cat page part/*)']
    assert run_pipeline(runner, one_job("here", steps), env={"GITHUB_REPOSITORY": "org/own"}).said("a") == [
        "a pagea piece"
    ]


def test_large_files_of_another_repository_come_through_lfs(runner, server):
    runner.git("lfs", "install", "--skip-repo")
    server.publish("org/data", {".gitattributes": "*.bin filter=lfs -text\n", "set.bin": "the data\n"})
    steps = [
        f"{{uses: actions/checkout@v4, with: {{repository: org/data, lfs: {lfs}, path: '{lfs}'}}}}"
        for lfs in ("true", "false")
    ]
    env = {"GITHUB_SERVER_URL": f"file://{server.folder}"}
    run = run_pipeline(runner, one_job("here", [*steps, 'run: echo ">" $(head -qc 9 {true,false}/set.bin)']), env=env)
    assert run.said("a") == ["the data version h"]


def test_the_runners_node_is_sent_once_to_a_site_that_has_none(bridge, sandbox, server):
    server.publish_script("org/where", "console.log('>', process.execPath.endsWith('/work/node'))")
    sandbox.wrap("node", "exit 1")
    first, second = (run_pipeline(bridge, one_job("cpu", ["uses: org/where@v1"])) for _ in range(2))
    assert first.said("a") == second.said("a") == ["true"]
    assert "getting the runner's node" in first.log and "getting the runner's node" not in second.log
    sandbox.write("own-node", f'#!/bin/sh\necho "> the site\'s"\nexec {shutil.which("node")} "$@"\n')
    run = run_pipeline(bridge, one_job("cpu", ["uses: org/where@v1"]), config='[sites.sandbox]\nnode = "~/own-node"')
    assert run.said("a") == ["the site's", "false"]


def test_the_tool_cache_outlasts_a_run_and_is_never_shared(runner, server):
    server.publish_script("org/nothing", "")
    run = "touch ~/$M; until [ -e ~/1 -a -e ~/2 ]; do sleep 0.05; done; cd $RUNNER_TOOL_CACHE; echo '>' $(ls); touch x"
    text = one_job("here", ["uses: org/nothing@v1", f"run: {run}"])
    text += "    strategy: {matrix: {m: [1, 2]}}\n    env: {M: '${{ matrix.m }}'}\n"
    for expected in ([], ["x"]):
        done = run_pipeline(runner, text)
        assert done.said("a (1)") == done.said("a (2)") == expected
        for name in "12":
            (runner.home / name).unlink()


def test_an_action_that_needs_githubs_services_is_told_so(runner, server):
    server.publish_script("org/uploads", "if (!process.env.ACTIONS_RUNTIME_TOKEN) throw new Error('no token')")
    run = run_pipeline(runner, one_job("here", ["uses: org/uploads@v1"]), expect=1)
    assert "error: this action needs GitHub's own artifact or cache service" in run.log


def test_a_converted_script_brings_its_actions(runner, server):
    server.publish("org/staged", STAGED)
    runner.run("ci", "convert", write_pipeline(runner, one_job("cpu", ["uses: org/staged@v1"])))
    shutil.rmtree(server.folder)
    assert "> post v1 org/staged [from main]" in runner.git("-c", "alias.x=!bash ci-scripts/a.sh", "x")


@pytest.mark.conda
def test_an_action_that_names_an_image_runs_in_it(bridge, sandbox, server):
    show = '#!/bin/sh\necho "> $(cat /in-image) $# $2 $OWN $(ls /github/workspace)"; echo n=3 >>$GITHUB_OUTPUT\n'
    image = build_image(
        sandbox, "tool", {"show": show, "../../.singularity.d/runscript": '#!/bin/sh\necho "> entry $*"\n'}
    )
    sandbox.wrap("apptainer", REAL_APPTAINER)
    action = """
        inputs: {api-key: {}, word: {default: two words}}
        runs:
          using: docker
          image: docker://images.invalid/tool:1
          entrypoint: show
          post-entrypoint: env
          args: [A=1, "B=${{ inputs.word }}"]
          env: {OWN: own}
        """
    server.publish("org/boxed", {"action.yml": action})
    steps = [
        "run: touch made",
        "{id: box, uses: org/boxed@v1, with: {api-key: '${{ secrets.KEY }}'}}",
        "{uses: 'docker://images.invalid/tool', with: {entrypoint: show, args: 'x \"${{ steps.box.outputs.n }} y\"'}}",
        "{uses: 'docker://images.invalid/tool', with: {args: $(id) b}}",
    ]
    config = f'[images]\n"images.invalid/tool" = "{image}"'
    run = run_pipeline(bridge, one_job("cpu", steps), "--secret=KEY", env={"KEY": "the-secret"}, config=config)
    assert run.said("a") == ["tool 2 B=two words own made", "tool 2 3 y  made", "entry $(id) b"]
    assert "INPUT_API-KEY=***" in run.lines("a")
    assert "the-secret" not in (sandbox.home / "apptainer-calls").read_text()

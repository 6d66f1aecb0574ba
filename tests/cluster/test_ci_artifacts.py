"""upload-artifact and download-artifact, as the real actions behave, and the values that GitHub sets."""

import os

import pytest
from harness import BINARY, Running
from harness.pipelines import run_pipeline, write_pipeline

FILES = "mkdir -p .build/sub .build/.cache out && touch .build/{app,.key,sub/lib,.cache/x} out/{log,.env}"


def one_job(*steps):
    return "on: push\njobs:\n  a:\n    runs-on: here\n    steps:\n" + "".join(f"      - {step}\n" for step in steps)


@pytest.mark.parametrize(
    "path, files",
    [
        (".build/app", ["app"]),
        (".build/app\\nout", [".build/app", "out/log"]),
        (".build/sub/*\\nout/log", [".build/sub/lib", "out/log"]),
        (".", ["out/log"]),
        (".build", []),
        (".build/*", []),
    ],
)
def test_only_hidden_names_from_where_the_search_starts_are_left_out(runner, path, files):
    run = run_pipeline(
        runner, one_job(f"run: {FILES}", f'{{uses: actions/upload-artifact@v4, with: {{path: "{path}"}}}}')
    )
    top = runner.repo / "ci-artifacts/artifact"
    assert sorted(str(file.relative_to(top)) for file in top.rglob("*") if file.is_file()) == files
    assert files or "include-hidden-files" in run.log


@pytest.mark.parametrize(
    "ref, found, warns",
    [
        ("d3f86a106a0bac45b974a628896c90dbdf5c8093", "got/one/file", False),
        ("634f93cb2916e3fdff6788551b99b062d0335ce0", "got/file", False),
        ("main", "got/file", False),
        ("0123456789" * 4, "got/one/file", True),
    ],
    ids=["v4.3.0", "v5.0.0", "main", "unknown"],
)
def test_a_pinned_download_has_its_versions_layout_or_a_warning(runner, ref, found, warns):
    text = one_job(
        "run: touch file",
        "{uses: actions/upload-artifact@v4, with: {name: one, path: file}}",
        f"{{uses: actions/download-artifact@{ref}, with: {{path: got}}}}",
        'run: echo "> $(find got -type f)"',
    )
    run = run_pipeline(runner, text)
    assert run.said("a") == [found] and ("is no release" in run.log) == warns


def test_an_artifact_has_an_id_to_download_it_by(runner):
    text = one_job(
        "run: touch one two",
        "{id: one, uses: actions/upload-artifact@v4, with: {name: one, path: one}}",
        "{id: two, uses: actions/upload-artifact@v4, with: {name: two, path: two}}",
        "{uses: actions/download-artifact@v5, with: {path: got, artifact-ids: '${{ steps.two.outputs.artifact-id }}'}}",
        'run: echo "> $(ls got) ${{ steps.one.outputs.artifact-id }} ${{ steps.one.outputs.artifact-digest }}"',
    )
    file, number, digest = run_pipeline(runner, text).said("a")[0].split()
    assert file == "two" and int(number) > 0 and len(digest) == 64


def test_the_runners_own_values_are_set(runner):
    show = 'run: echo "> ${{ github.action }} $GITHUB_ACTION"'
    runner.write("own/action.yml", f"runs:\n  using: composite\n  steps:\n    - shell: bash\n      {show}\n")
    text = one_job(
        show,
        show,
        f"id: named\n        {show}",
        "uses: ./own",
        'run: test -d "$RUNNER_TOOL_CACHE" -a -d "${{ runner.tool_cache }}" -a -d "$RUNNER_WORKSPACE"',
        'run: test "${{ github.env }} ${{ github.path }}" = "$GITHUB_ENV $GITHUB_PATH"',
    )
    assert run_pipeline(runner, text).said("a") == [
        f"{name} {name}" for name in ("__run", "__run_2", "named", "__self")
    ]


@pytest.mark.parametrize("label, small", [("cpu", "artifacts"), ("cpu", "temporary"), ("here", "temporary")])
def test_a_full_disk_on_the_runner_is_the_bridges_failure(bridge, tmp_path, label, small):
    upload = "{uses: actions/upload-artifact@v4, with: {path: big}, continue-on-error: true}"
    file = write_pipeline(bridge, one_job("run: head -c 3M /dev/urandom >big", upload).replace("here", label))
    for name in ("artifacts", "temporary"):
        (tmp_path / name).mkdir()
    in_namespace = ["unshare", *["--map-current-user", "--keep-caps"] * (os.geteuid() != 0), "--mount", "sh", "-c"]
    in_namespace += ['mount -t tmpfs -o size=4m none "$0" && head -c ${FILL}k /dev/zero >"$0/other" && exec "$@"']
    variables = bridge.env | {"TMPDIR": str(tmp_path / "temporary"), "FILL": "0" if label == "here" else "2000"}
    command = [
        *in_namespace,
        tmp_path / small,
        BINARY,
        "ci",
        "run",
        "--json",
        file,
        f"--artifacts={tmp_path}/artifacts",
    ]
    job = Running(command, bridge.repo, variables).wait(125)
    assert "No space left" in job.stderr or "is full" in job.stderr
    assert job.json()["jobs"][0]["result"] == "failure"


def test_jobs_go_on_while_an_artifact_travels_to_the_runner(bridge, sandbox, relay, tmp_path):
    text = """
        on: push
        jobs:
          a:
            runs-on: cpu
            steps:
              - run: head -c 60M /dev/urandom | tee ~/sent >big
              - {uses: actions/upload-artifact@v4, with: {name: big, path: big}}
          b:
            runs-on: cpu
            needs: a
            steps:
              - {uses: actions/download-artifact@v4, with: {name: big}}
              - run: cmp big ~/sent && echo "the same"
        """
    # At this rate the artifact would take four minutes.
    relay.bandwidth = 250_000
    flags = [*relay.flags(sandbox, tmp_path), f"--artifacts={tmp_path}/artifacts"]
    run = bridge.spawn("ci", "run", write_pipeline(bridge, text), *flags).wait_for("[b] the same", timeout=90)
    assert not (tmp_path / "artifacts/big/big").exists()
    relay.bandwidth = None
    relay.cut()
    run.wait()
    assert (tmp_path / "artifacts/big/big").read_bytes() == (sandbox.home / "sent").read_bytes()

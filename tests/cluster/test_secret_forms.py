"""A secret is masked in the forms that programs print it in. Real encoders make the forms."""

import pytest
from harness.pipelines import run_pipeline, write_pipeline

SECRETS = {
    "json": '{"pass":"s3cr3t/v@lue \\ <é>&\'"}',
    "lines": "-----BEGIN KEY-----\r\nfirst+line/of=the+key\r\nsecond\tline\x01of the key\r\n-----END KEY-----\r\n",
    "long": "0123456789abcdefghijklmnopqrstuvwxyz" * 5,
}
ENCODE = """#!/usr/bin/python3
import base64, json, sys, urllib.parse, xml.sax.saxutils
secret = sys.stdin.buffer.read().decode()
print(">", json.dumps(secret, ensure_ascii=False))
print(">", urllib.parse.quote(secret, safe=""))
print(">", xml.sax.saxutils.escape(secret.splitlines()[0], {'"': "&quot;", "'": "&apos;"}))
for skipped in range(3):
    print(">", base64.b64encode(secret.encode()[skipped:]).decode())
for before in ("me:", "you:", "user:"):
    print("within", base64.b64encode(f"{before}{secret}\\n".encode()).decode())
for line in base64.encodebytes(f"{secret}\\n".encode()).decode().split():
    print("within", line)
"""


def check_masked(lines):
    assert [line[2:] for line in lines if line.startswith("> ")] == ['"***"'] + ["***"] * 5
    # What is left encodes the text around the secret.
    within = [line.removeprefix("within ") for line in lines if line.startswith("within ")]
    assert len(within) >= 4 and all(len(line.replace("***", "")) <= 13 for line in within), within


@pytest.mark.parametrize("kind", SECRETS)
def test_submit_masks_each_form(bridge, kind):
    bridge.write("encode", ENCODE)
    job = bridge.run("submit", "--secret=S", "--", "sh", "-c", 'printf %s "$S" | ./encode', env={"S": SECRETS[kind]})
    check_masked(job.stdout.splitlines())


@pytest.mark.parametrize("kind", SECRETS)
def test_a_pipeline_masks_each_form_of_a_secret_and_of_an_added_mask(runner, kind):
    runner.write("encode", ENCODE)
    runner.write("value", SECRETS[kind].swapcase())
    command = SECRETS[kind].swapcase().replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    runner.write("command", f"::add-mask::{command}\n")
    text = """
        on: push
        jobs:
          secret:
            runs-on: here
            steps:
              - uses: actions/checkout@v4
              - run: printf %s "$S" | ./encode; echo "$ALL"
                env: {S: "${{ secrets.S }}", ALL: "${{ toJSON(secrets) }}"}
          added:
            runs-on: here
            steps: [uses: actions/checkout@v4, run: cat command && ./encode <value]
        """
    run = run_pipeline(runner, text, "--secret=S", env={"S": SECRETS[kind]})
    check_masked(run.lines("secret"))
    check_masked(run.lines("added"))
    assert '  "s": "***"' in map(str.lower, run.lines("secret"))


def test_nothing_that_a_pipeline_writes_has_a_secret_in_a_name(bridge, sandbox, tmp_path):
    text = """
        on: push
        jobs:
          up:
            runs-on: cpu
            steps:
              - run: echo one >one; echo two >two
              - run: ADDED=added-$((6 * 7))-value; echo "::add-mask::$ADDED"; echo "ADDED=$ADDED" >>$GITHUB_ENV
              - {uses: actions/upload-artifact@v4, with: {name: "to-${{ secrets.S }}", path: one}}
              - {uses: actions/upload-artifact@v4, with: {name: "to-${{ env.ADDED }}", path: two}}
          down:
            runs-on: cpu
            needs: up
            steps:
              - {uses: actions/download-artifact@v4, with: {name: "to-${{ secrets.S }}"}}
              - run: echo "> $(cat one)"
        """
    summary = tmp_path / "summary.md"
    run = run_pipeline(bridge, text, "--secret=S", env={"S": "the-secret-value", "GITHUB_STEP_SUMMARY": summary})
    assert run.said("down") == ["one"] and run.report["artifacts"] == ["to-***", "to-*** #2"]
    assert bridge.read("ci-artifacts/to-*** #2/two") == "two\n"
    written = [run.log.encode(), str(run.report).encode(), summary.read_bytes()]
    for folder in (bridge.repo / "ci-artifacts", bridge.state, sandbox.root):
        written += [bytes(path) + (path.read_bytes() if path.is_file() else b"") for path in folder.rglob("*")]
    assert not [text[:200] for text in written if b"the-secret-value" in text or b"added-42-value" in text]


def test_an_annotation_has_no_secret_in_its_context(runner):
    file = write_pipeline(runner, 'steps: [command: buildkite-agent annotate --context "c-$$S" "text $$S"]')
    job = runner.run("ci", "run", "--json", file, "--secret=S", env={"S": "the-secret-value"})
    assert job.json()["annotations"] == {"c-***": "text ***"}

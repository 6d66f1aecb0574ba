"""A secret is masked in the forms that programs print it in. Real encoders make the forms."""

import pytest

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

"""200 MB of random bytes over the slow link, beside scp."""

from harness import Sandbox
from harness.measure import Setup, finish, in_turns, show_ratio

PROTOCOLS = ("sftp", "scp", "rsync")

with Sandbox() as sandbox, Setup(sandbox, "slow link") as setup:
    setup.bridge("submit", "--run-id=r", "--fetch=big", "--wrap", "head -c 200000000 /dev/urandom | tee ~/big >big")
    times = in_turns(3, {"fetch": lambda: setup.bridge("fetch", "r"), "scp": lambda: setup.scp("login:big", "copy")})
    show_ratio("Fetching 200 MB", times["fetch"], times["scp"], 1.15)

    def publish(protocol):
        flags = ["--ssh-config", setup.config, "--to", "login:results", "--via", protocol]
        return lambda: setup.runner.run("publish", *flags, "big")

    actions = {protocol: publish(protocol) for protocol in PROTOCOLS} | {
        "by hand": lambda: setup.scp("big", "login:copy")
    }
    times = in_turns(3, actions, lambda _: sandbox.ssh("rm -rf results copy"))
    for protocol in PROTOCOLS:
        show_ratio(f"Publishing 200 MB by {protocol}", times[protocol], times["by hand"], 1.15)
finish()

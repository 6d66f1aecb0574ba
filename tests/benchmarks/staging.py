"""10,000 files of text, 100 MB in all: the first stage, and one changed file from a fresh clone."""

import random
import shutil
import tempfile

from harness import Relay, Sandbox
from harness.measure import LINKS, Setup, finish, in_turns, show, show_ratio, write_tree


def measure(setup, link):
    write_tree(setup.runner, 10_000)
    clone = setup.folder / "clone"
    submit = ["submit", "--project=p", "--detach", "--hold"]

    def actions(**options):
        return {
            "queued": lambda: setup.bridge(*submit, "--", "true", **options),
            "rsync": lambda: setup.rsync("./", "login:tree", **options),
        }

    def empty_cluster(_):
        setup.sandbox.reset()

    def fresh_clone(_):
        for folder in (clone, setup.runner.state):
            shutil.rmtree(folder, ignore_errors=True)
        setup.runner.git("clone", "--quiet", setup.runner.repo, clone)
        (clone / "d0/f0.txt").write_text(str(random.random()))

    times = in_turns(3, actions(), empty_cluster)
    show_ratio(f"First stage until queued, {link}", times["queued"], times["rsync"], 1.0)
    actions()["queued"]()
    times = in_turns(3, actions(cwd=clone), fresh_clone)
    show_ratio(f"One changed file until queued, {link}", times["queued"], times["rsync"], 0.5)
    if link != "loopback":
        return

    setup.sandbox.reset()
    sent = []
    for folder in (setup.runner.repo, clone):
        with Relay(setup.sandbox.port) as counter:
            setup.bridge(*submit, *counter.flags(setup.sandbox, setup.folder), "--", "true", cwd=folder)
            sent.append(sum(counter.bytes.values()))
    show(
        "Bytes for one changed file, both ways, in % of the first stage's",
        f"{sent[1]} of {sent[0]}: ",
        100 * sent[1] / sent[0],
        1,
    )
    with Setup(setup.sandbox) as small:
        write_tree(small.runner, 1000)
        both = {"large": actions()["queued"], "small": lambda: small.bridge(*submit, "--", "true")}
        times = in_turns(3, both, empty_cluster)
    show_ratio("First stage of 10,000 files against 1,000", times["large"], times["small"], 10)


# In memory, because a disk that trims each freed block makes rsync's replacing of files many times slower.
tempfile.tempdir = "/dev/shm"
with Sandbox(parent=tempfile.tempdir) as sandbox:
    for link in LINKS:
        with Setup(sandbox, link) as setup:
            measure(setup, link)
finish()

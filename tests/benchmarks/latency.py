"""A trivial job, the delay after a job's last line, and --help."""

import concurrent.futures
import statistics
import time

from harness import BINARY, Sandbox, wait_until
from harness.measure import LINKS, Setup, finish, in_turns, show, show_ratio


def trivial_job(setup, link, target):
    for index in range(20):
        setup.runner.write(f"source/{index}.c", f"int f{index}(void);\n" * 50)
    setup.runner.write("job.sh", "#!/bin/sh\necho 42 >out\n")
    setup.runner.commit()
    remote, local = setup.sandbox.home / "work/out", setup.runner.repo / "out"

    def by_hand():
        setup.rsync("./", "login:work")
        setup.ssh("cd work && sbatch --wait job.sh")
        setup.rsync("login:work/out", ".")

    def floor():
        setup.ssh("cd work && sbatch job.sh")
        wait_until(remote.exists, interval=0.002)

    def clear(_):
        for file in (remote, local):
            file.unlink(missing_ok=True)

    actions = {"bridge": lambda: setup.bridge("submit", "--fetch", "out", "job.sh"), "by hand": by_hand, "floor": floor}
    times = in_turns(21, actions, clear, pause=1)
    show_ratio(f"A trivial job, {link}", times["bridge"], times["by hand"], target)
    show_ratio(f"A trivial job against the floor, {link}", times["bridge"], times["floor"], 1.5)


def delay_after_last_line(setup):
    def delay(number):
        time.sleep(number * 0.7)
        program = f"sleep 45; date +%s.%N >~/end{number}"
        if number % 2 == 0:
            setup.bridge("submit", "--wrap", program)
        else:
            setup.ssh(f"sbatch --wait --wrap '{program}'")
        return time.time() - float((setup.sandbox.home / f"end{number}").read_text())

    with concurrent.futures.ThreadPoolExecutor(10) as pool:
        delays = list(pool.map(delay, range(10)))
    show_ratio("From a 45 s job's last line to the exit, slow link", delays[::2], delays[1::2], 0.1)


with Sandbox() as sandbox:
    for link, target in zip(LINKS, (0.35, 0.25), strict=True):
        with Setup(sandbox, link) as setup:
            trivial_job(setup, link, target)
    with Setup(sandbox, "slow link") as setup:
        delay_after_last_line(setup)
        times = in_turns(51, {"help": lambda: setup.call(BINARY, "--help")})
        show("--help, in ms", "", statistics.median(times["help"]) * 1000, 20)
finish()

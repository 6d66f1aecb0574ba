"""`usage --by project` over 100,000 accounting rows, beside `sacct` for the same rows."""

import time

from harness import Sandbox
from harness.accounting import add_history
from harness.measure import Setup, finish, in_turns, show_ratio

ROWS, RUNS = 100_000, 20_000
FIELDS = "JobID,User,Account,Partition,State,Submit,Start,End,AllocTRES,TotalCPU,WorkDir"

with Sandbox(accounting=True) as sandbox, Setup(sandbox) as setup:
    first = int(time.time()) - 6 * 86400
    add_history(sandbox, [(first + 5 * row, first + 5 * row + 600, 3 + row % 3) for row in range(ROWS)], RUNS)
    sandbox.write(".slurm-bridge/ledger.1", "".join(f'r{run} project "p{run % 20}"\n' for run in range(RUNS)))
    rows = setup.bridge("usage", "--by=project", "--csv").splitlines()[1:]
    assert sum(int(row.split(",")[2]) for row in rows) == ROWS
    actions = {
        "usage": lambda: setup.bridge("usage", "--by=project", "--json"),
        "sacct": lambda: setup.ssh(f"sacct --allusers --parsable2 --starttime=now-7days --format={FIELDS}"),
    }
    times = in_turns(5, actions)
    show_ratio("usage over 100,000 rows", times["usage"], times["sacct"], 1.5)
finish()

"""Jobs of the past, written straight into a sandbox's accounting database."""

import subprocess

from harness.bridge import wait_until

COLUMNS = (
    "id_job, id_assoc, id_user, id_group, account, `partition`, job_name, work_dir, nodelist, nodes_alloc, cpus_req, "
    "time_submit, time_eligible, time_start, time_end, state, tres_alloc, tres_req, het_job_id, het_job_offset"
)


def sql(sandbox, text):
    command = [
        "mariadb",
        "--no-defaults",
        f"--socket={sandbox.folder}/cluster/run/mariadb.socket",
        "-fNB",
        "slurm_acct_db",
    ]
    done = subprocess.run(command, input=text, text=True, capture_output=True)
    assert not done.stderr, done.stderr
    return done.stdout.strip()


def add_history(sandbox, jobs, runs=1):
    """Each job is (start, end, Slurm's number for its state), with 4 CPUs and 2 GPUs. They belong to `runs` runs."""
    sandbox.slurm("sacctmgr", "-i", "add", "account", "lab")
    sandbox.ssh("sacctmgr -i add user ci account=lab")
    association = wait_until(lambda: sql(sandbox, "SELECT id_assoc FROM sandbox_assoc_table WHERE user = 'ci'"))
    gpu = sql(sandbox, "SELECT id FROM tres_table WHERE type = 'gres' AND name = 'gpu'")
    tres = f"1=4,2=4096,4=1,{gpu}=2"
    # sreport wants the cluster to have been there by then.
    wait_until(lambda: sql(sandbox, "SELECT tres FROM sandbox_event_table WHERE node_name = ''"))
    sql(sandbox, f"UPDATE sandbox_event_table SET time_start = {jobs[0][0]} WHERE node_name = '' AND time_end = 0")
    rows = [
        f"({1_000_000 + index}, {association}, {sandbox.uid}, {sandbox.uid}, 'lab', 'gpu', 'job', "
        f"'{sandbox.root}/runs/r{index % runs}/batches/1', 'a100-1', 1, 4, {start - 60}, {start - 60}, {start}, {end}, "
        f"{state}, '{tres}', '{tres}', 0, 4294967294)"
        for index, (start, end, state) in enumerate(jobs)
    ]
    batches = (",".join(rows[first : first + 2000]) for first in range(0, len(rows), 2000))
    sql(
        sandbox,
        "SET sql_mode = '';"
        + "".join(f"INSERT INTO sandbox_job_table ({COLUMNS}) VALUES {batch};" for batch in batches),
    )

"""Plain Slurm jobs, for the admin views to look at."""

import shlex

from harness.bridge import wait_until


def queue_jobs(sandbox, *option_lists, command="sleep 600"):
    """Submits a job for each list of options, or string of them, over one login. Returns the ids."""
    words = [shlex.split(options) if isinstance(options, str) else options for options in option_lists]
    script = "\n".join(shlex.join(["sbatch", "--parsable", *options, "--wrap", command]) for options in words)
    return sandbox.ssh("bash -le", stdin=script).split()


def await_state(sandbox, state, *ids):
    def states():
        return set(
            sandbox.slurm("squeue", "--noheader", "--states=all", "--format=%T", "--jobs=" + ",".join(ids)).split()
        )

    wait_until(lambda: states() == {state})


def on_login_node(sandbox):
    """The variables of a user who is logged in to the cluster and names no site."""
    return {"SLURM_CONF": str(sandbox.slurm_conf), "SLURM_BRIDGE_SITE": ""}

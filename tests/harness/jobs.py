"""Jobs that show how often they ran, and that wait to be let go."""

# Each start adds its node to ~/starts. It then waits for ~/go.
GATED = [
    "--",
    "sh",
    "-c",
    "echo $SLURMD_NODENAME >>~/starts; echo begun; until [ -e ~/go ]; do sleep 0.05; done; echo ended",
]
QUICK = ["--", "sh", "-c", "echo $SLURMD_NODENAME >>~/starts; echo ran"]

# Shortens the waits for a witness that never comes.
IMPATIENT = {"SLURM_BRIDGE_PATIENCE": "2s"}


def starts(sandbox):
    file = sandbox.home / "starts"
    return file.read_text().split() if file.exists() else []


def detach(bridge, *arguments, **options):
    """Submits with --detach, and returns the run id."""
    return bridge.run("submit", "--detach", *arguments, **options).stdout.removesuffix("\n")

"""The suite in interface.md, as it stands there but for its server, under an empty environment."""

import gzip
import re
import subprocess

import pytest
from harness import BINARY, Sandbox
from harness.bridge import REPOSITORY

SHARED = REPOSITORY.parent / "shared"
TYPES = {"14fl": "a100", "15fl": "a100", "05fl": "titanrtx", "06fl": "titanrtx", "07fl": "titanrtx"}
NODES = "".join(f'[nodes.hendrixgpu{n}]\ngres = ["gpu:{t}:2"]\npartitions = ["gpu"]\n' for n, t in TYPES.items())


@pytest.fixture(scope="module")
def hendrix():
    with Sandbox(nodes=NODES) as cluster:
        stand_in = f'cp {cluster.home}/sample.json "$4"; echo "$SLURM_JOB_NAME $SLURMD_NODENAME" >>~/starts'
        cluster.wrap("futhark", stand_in)
        cluster.write("sample.json", (SHARED / "results/futhark-newer.json").read_text())
        yield cluster


@pytest.mark.parametrize("via", ["sftp", "scp", "rsync"])
def test_four_cells_land_on_their_gpus_and_are_published(runner, hendrix, via):
    suite = re.search(r"## A benchmark suite\s+```toml\n(.*?)```", (SHARED / "interface.md").read_text(), re.DOTALL)[1]
    suite, replaced = re.subn(r'(?m)^to = ".*"$', f'to = "login:{via}"', suite)
    assert replaced == 1
    runner.write("futhark.toml", suite)
    sha, starts = runner.commit(), hendrix.write("starts", "")
    command = ["env", "-i", f"SLURM_BRIDGE_STATE_DIR={runner.state}", BINARY, "bench", "futhark.toml", "--quiet"]
    command += ["--host=login", "--ssh-config", hendrix.ssh_config, "--via", via]
    done = subprocess.run(command, cwd=runner.repo, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr

    places = {"A100": "hendrixgpu15fl", "titanrtx": "hendrixgpu07fl"}
    cells = [(backend, system) for backend in ("opencl", "cuda") for system in places]
    assert sorted(starts.read_text().splitlines()) == sorted(f"fut-{b}-{s} {places[s]}" for b, s in cells)
    files = list((hendrix.home / via).glob("*.json.gz"))
    assert {f.name for f in files} == {f"futhark-{b}-{s}-{v}.json.gz" for b, s in cells for v in (sha, "latest")}
    assert {gzip.decompress(f.read_bytes()) for f in files} == {(hendrix.home / "sample.json").read_bytes()}

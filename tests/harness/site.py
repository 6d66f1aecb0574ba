"""A cluster that is set up as sites are: Lmod, a prolog, preemption with a grace time, and a disk that can fill.

Tests reach it over SSH alone, so that they run on a sandbox and, with BRIDGE_SITE=vm, on an emulated machine.
"""

import contextlib
import shlex
import subprocess
import tempfile
from pathlib import Path

from harness.bridge import REPOSITORY, Running, as_root, base_environment, wait_until, write_file
from harness.sandbox import Sandbox

FILES = REPOSITORY / "tests/site"
GRACE_SECONDS = 60


class Site:
    """Nodes n1 and n2, in the partitions `main` and `high`; jobs of `high` preempt.

    `switches` is a folder that the prolog reads, `small_disk` one on a file system of 32 MiB, and `slowness` a factor
    for each wait.
    """

    ssh_config: Path
    switches: str
    small_disk: str
    slowness = 1

    def ssh(self, command, expect=0, stdin=b"", user="ci"):
        login = ["ssh", "-F", self.ssh_config, "-o", "BatchMode=yes", "-l", user]
        # An emulated machine takes seconds for a login.
        login += [
            "-oControlMaster=auto",
            "-oControlPersist=60",
            f"-oControlPath={self.ssh_config}-%r",
            "login",
            command,
        ]
        return Running(login, "/", base_environment(), stdin).wait(expect, 90 * self.slowness).stdout

    def admin(self, command, expect=0):
        return self.ssh(command, expect)

    def put(self, name, content):
        path = shlex.quote(name)
        self.ssh(f'mkdir -p "$(dirname {path})" && cat >{path} && chmod u+x {path}', stdin=content)

    def read(self, name):
        """The text of a file in the account's home; empty if there is none."""
        return self.ssh(f"ls >/dev/null; cat {name}", None)

    def queue(self, fields="%i"):
        return self.ssh(f"squeue --all --noheader --format='{fields}'").splitlines()

    def until(self, condition, timeout=30):
        return wait_until(condition, timeout * self.slowness, 0.1 * self.slowness)

    def await_empty_queue(self, timeout=30):
        self.until(lambda: not self.queue(), timeout)

    def configure(self):
        self.admin(f"scontrol update partition=main GraceTime={GRACE_SECONDS}")
        self.admin("scontrol create partition=high nodes=n1,n2 PriorityTier=10")

    def install_lmod(self, guard="SLURM_NODELIST"):
        """A profile that returns at once where the variable `guard` is set, and the module `cuda/12`."""
        self.put("modules/cuda/12.lua", 'setenv("CUDA_HOME", "/opt/cuda-12")\n')
        self.put(".bash_profile", (FILES / "lmod_profile.sh").read_text().replace("SLURM_NODELIST", guard))

    def reset(self):
        self.admin(
            f"rm -f {self.switches}/fail-*; scancel --user=ci; until [[ ! $(squeue -h) ]]; do sleep 0.1; done; "
            "sinfo -h -t drain,down -o %N | xargs -r -I@ scontrol update state=resume node=@"
        )
        empty = f"find ~ {self.small_disk} -mindepth 1"
        self.ssh(f"chmod -R u+rwX ~ {self.small_disk}/; {empty} -delete", None)


@contextlib.contextmanager
def small_disk(mebibytes):
    """A folder with a file system of its own. A sandbox sees it only if it is started later."""
    with tempfile.TemporaryDirectory(prefix="small-disk-", dir="/tmp") as folder:
        subprocess.run(as_root("mount", "-t", "tmpfs", "-o", f"size={mebibytes}m,mode=777", "none", folder), check=True)
        try:
            yield Path(folder)
        finally:
            subprocess.run(as_root("umount", "--lazy", folder), check=True)


class SandboxSite(Site):
    def __init__(self):
        with contextlib.ExitStack() as stack:
            self.switches = stack.enter_context(tempfile.TemporaryDirectory(prefix="switches-", dir="/tmp"))
            Path(self.switches).chmod(0o777)
            self.small_disk = stack.enter_context(small_disk(32))
            sandbox = Sandbox(
                nodes="".join(f'[nodes.{name}]\ncpus = 4\ngres = ["gpu:a100:1"]\n' for name in ("n1", "n2")),
                slurm_conf=[
                    f"Prolog={write_file(Path(self.switches, 'prolog'), (FILES / 'prolog.sh').read_text())}",
                    "PrologFlags=Alloc",
                    "PreemptType=preempt/partition_prio",
                    "PreemptMode=CANCEL",
                    "SlurmctldParameters=preempt_send_user_signal",
                ],
            )
            self.ssh_config = stack.enter_context(sandbox).ssh_config
            self.close = stack.pop_all().close

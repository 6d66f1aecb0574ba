"""The site in a machine that QEMU emulates, for what needs a kernel of its own: NFS, cgroups and daemons as root."""

import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from harness.bridge import wait_until, write_file
from harness.site import FILES, Site

KERNEL_MODULES = ["virtio_pci", "virtio_blk", "virtio_net", "9pnet_virtio", "9p", "crc32c_generic", "ext4"]
KERNEL_MODULES += ["nfsd", "nfsv3"]
# Unpacked and not installed, as they would start services on this machine.
NFS_PACKAGES = ["nfs-common", "nfs-kernel-server", "rpcbind"]
HOST_SETTINGS = ["alternatives", "ld.so.cache", "lmod", "netconfig", "openmpi", "profile", "protocols", "services"]


def output_of(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def unpack(packages, target):
    with tempfile.TemporaryDirectory() as downloads:
        output_of("apt-get", "-qq", "download", *packages, cwd=downloads)
        for package in Path(downloads).iterdir():
            output_of("dpkg-deb", "--extract", package, target)


def boot_files():
    """A folder with Debian's `kernel`, and in `ramdisk` the modules and programs that go with it. It is kept."""
    folder = Path(os.environ["BRIDGE_TOOLS"], "emulated-site")
    if (folder / "kernel").exists():
        return folder
    (release,) = re.findall(r"Depends: linux-image-(\S+)", output_of("apt-cache", "depends", "linux-image-amd64"))
    (modules := folder / "ramdisk/modules").mkdir(parents=True, exist_ok=True)
    unpack(NFS_PACKAGES, folder / "ramdisk/nfs")
    with tempfile.TemporaryDirectory() as tree:
        unpack([f"linux-image-{release}"], tree)
        output_of("depmod", "--basedir", tree, release)
        steps = output_of("modprobe", "--dirname", tree, "-S", release, "--show-depends", "--all", *KERNEL_MODULES)
        paths = dict.fromkeys(re.findall(r"^insmod (\S+)", steps, re.M))
        write_file(modules / "order", "".join(Path(shutil.copy(path, modules)).name + "\n" for path in paths))
        shutil.copy(f"{tree}/boot/vmlinuz-{release}", folder / "kernel")
    return folder


class EmulatedSite(Site):
    switches, small_disk, slowness = "/switches", "/small", 10

    def __init__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="emulated-site-"))
        exchange = shutil.copytree(FILES, self._folder / "exchange")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self._make_keys(exchange, port)
        output_of("mkfs.ext4", "-q", self._folder / "disk", "2G")
        options = {
            "-accel": ["tcg"],
            "-m": ["3G"],
            "-display": ["none"],
            "-serial": [f"file:{self._folder}/console"],
            "-kernel": [boot_files() / "kernel"],
            "-initrd": [self._make_ramdisk()],
            "-append": ["console=ttyS0 quiet panic=-1 mitigations=off"],
            "-drive": [f"file={self._folder}/disk,if=virtio,format=raw,cache=unsafe"],
            "-virtfs": [
                "local,path=/usr,mount_tag=usr,security_model=none,readonly=on,multidevs=remap",
                f"local,path={exchange},mount_tag=exchange,security_model=none",
            ],
            # The machine reaches nothing, and only loopback reaches it.
            "-nic": [f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22"],
        }
        words = [word for option, values in options.items() for value in values for word in (option, value)]
        # The time limit ends a machine whose test run was killed.
        self._machine = subprocess.Popen(["timeout", "3h", "qemu-system-x86_64", "-no-reboot", *words])
        try:
            wait_until(lambda: (exchange / "ready").exists() or self._machine.poll() is not None, 600, 1)
            assert self._machine.poll() is None
        except BaseException:
            print((self._folder / "console").read_text(errors="replace")[-4000:])
            self.close()
            raise

    def _make_keys(self, exchange, port):
        for name in ("host_key", "user_key"):
            output_of("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", exchange / name)
        host_key = (exchange / "host_key.pub").read_text()
        known_hosts = write_file(self._folder / "known_hosts", f"[127.0.0.1]:{port} {host_key}")
        self.ssh_config = write_file(
            self._folder / "ssh_config",
            f"Host login\nHostName 127.0.0.1\nPort {port}\nUser ci\nIdentityFile {exchange}/user_key\n"
            f"UserKnownHostsFile {known_hosts}\n",
        )

    def _make_ramdisk(self):
        tree = shutil.copytree(boot_files() / "ramdisk", self._folder / "ramdisk", symlinks=True)
        (tree / "busybox-bin").mkdir()
        (tree / "etc").mkdir()
        shutil.copy(shutil.which("busybox"), tree)
        write_file(tree / "init", (FILES / "init.sh").read_text())
        output_of("cp", "-a", *HOST_SETTINGS, tree / "etc", cwd="/etc")
        archive = self._folder / "ramdisk.cpio"
        output_of("cpio", "-o", "--format=newc", "--quiet", "-O", archive, input=output_of("find", cwd=tree), cwd=tree)
        return archive

    def admin(self, command, expect=0):
        return self.ssh(command, expect, user="root")

    def close(self):
        self._machine.terminate()
        self._machine.wait()
        shutil.rmtree(self._folder)

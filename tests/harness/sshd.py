"""A second sshd with settings of its own, and a Kerberos realm. Both run as the sandbox's account, on loopback."""

import contextlib
import os
import shlex
import shutil
import socket
import subprocess

from harness.bridge import wait_until


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def make_key(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


class Sshd(contextlib.ExitStack):
    """Serves SFTP to `user`, the sandbox's account, who may write in `folder`."""

    user = "ci"

    def __init__(self, sandbox):
        super().__init__()
        self._sandbox = sandbox
        self.authorized_keys = sandbox.write("sshd/authorized_keys", "")
        self.folder = self.authorized_keys.parent
        self.known_hosts = self.folder / "known_hosts"
        *self.ports, self._kdc_port = free_ports(3)
        self.env = {"KRB5_CONFIG": str(self.folder / "krb5.conf")}

    def _run(self, program, *arguments, then=""):
        variables = f"KRB5_CONFIG={self.folder}/krb5.conf KRB5_KDC_PROFILE={self.folder}/krb5.conf"
        command = [shutil.which(program, path=os.environ["PATH"] + ":/usr/sbin"), *map(str, arguments)]
        return self._sandbox.ssh(f"cd {self.folder} || exit; {variables} {shlex.join(command)} {then}")

    def _serve(self, port, *command):
        pid = self._run(*command, then="</dev/null >>log 2>&1 & echo $!")
        self.callback(self._sandbox.ssh, f"kill {pid}")
        wait_until(lambda: listens(port))

    def start(self, *settings):
        """`settings` are lines of sshd_config."""
        self._run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "host_key")
        names = ",".join(f"[{host}]:{port}" for host in ("127.0.0.1", "localhost") for port in self.ports)
        self.known_hosts.write_text(f"{names} {(self.folder / 'host_key.pub').read_text()}")
        lines = [*settings, *(f"ListenAddress 127.0.0.1:{port}" for port in self.ports)]
        lines += [f"HostKey {self.folder}/host_key", f"AuthorizedKeysFile {self.authorized_keys}", "PidFile none"]
        lines += ["PasswordAuthentication no", "KbdInteractiveAuthentication no", "StrictModes no", "UsePAM no"]
        (self.folder / "sshd_config").write_text("\n".join([*lines, "Subsystem sftp internal-sftp\n"]))
        self._serve(self.ports[0], "sshd", "-D", "-e", "-f", self.folder / "sshd_config")
        return self

    def start_with_kerberos(self):
        """Returns the variables with which a client has a ticket."""
        (self.folder / "krb5.conf").write_text(f"""
[libdefaults]
default_realm = BRIDGE.TEST
default_keytab_name = {self.folder}/keytab
default_rcache_name = none:
dns_canonicalize_hostname = false
dns_lookup_kdc = false
dns_lookup_realm = false
rdns = false
[realms]
BRIDGE.TEST = {{
  kdc = 127.0.0.1:{self._kdc_port}
  kdc_listen = 127.0.0.1:{self._kdc_port}
  kdc_tcp_listen = 127.0.0.1:{self._kdc_port}
  database_name = {self.folder}/principals
  key_stash_file = {self.folder}/stash
}}
[logging]
default = STDERR
""")
        self._run("kdb5_util", "create", "-s", "-P", "a password for this test")
        for principal in (self.user, "host/127.0.0.1"):
            self._run("kadmin.local", "addprinc", "-randkey", principal)
            self._run("kadmin.local", "ktadd", principal)
        self._serve(self._kdc_port, "krb5kdc", "-n")
        self._run("kinit", "-k", "-c", self.folder / "ticket", self.user)
        self.start("GSSAPIAuthentication yes", "GSSAPIStrictAcceptorCheck no")
        return self.env | {"KRB5CCNAME": str(self.folder / "ticket")}

"""Keys, host keys and SSH configs as people have them."""

import base64
import getpass
import shutil
import socket
import subprocess

import pytest
from harness import Relay, wait_until

# The lightest command that logs in.
PROBE = "bad-nodes"


def keygen(*arguments):
    return subprocess.run(["ssh-keygen", "-q", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def plain(runner, sandbox):
    """Logs in with no SSH config; the key and the host key come from variables."""
    runner.env |= {
        "SLURM_BRIDGE_HOST": f"ci@127.0.0.1:{sandbox.port}",
        "SLURM_BRIDGE_SSH_KEY": sandbox.identity.read_text(),
        "SLURM_BRIDGE_KNOWN_HOSTS": sandbox.known_hosts.read_text(),
    }
    return runner


@pytest.fixture
def new_key(tmp_path, sandbox):
    def make(*flags, authorized=True, name="key"):
        keygen("-N", "", "-f", tmp_path / name, *(flags or ["-t", "ed25519"]))
        if authorized:
            sandbox.write(".ssh/authorized_keys", (tmp_path / f"{name}.pub").read_text())
        return tmp_path / name

    return make


def with_config(runner, sandbox, lines):
    config = runner.home / "config"
    config.write_text(lines + "\n" + sandbox.ssh_config.read_text())
    return ["--host", "login", "--ssh-config", config]


MANGLINGS = {
    "no-newline": str.strip,
    "crlf": lambda key: key.replace("\n", "\r\n"),
    "literal-n": lambda key: key.replace("\n", "\\n"),
    "spaces": lambda key: key.replace("\n", " "),
    "base64": lambda key: base64.b64encode(key.encode()).decode(),
}


@pytest.mark.sanitized
@pytest.mark.parametrize("transport", ["libssh", "openssh"])
@pytest.mark.parametrize("mangling", MANGLINGS)
def test_a_pasted_key_works(plain, sandbox, mangling, transport):
    plain.run(
        PROBE, "--transport", transport, env={"SLURM_BRIDGE_SSH_KEY": MANGLINGS[mangling](sandbox.identity.read_text())}
    )


@pytest.mark.parametrize(
    "flags", [["-t", "rsa", "-b", "2048"], ["-t", "rsa", "-b", "2048", "-m", "PEM"], ["-t", "ecdsa", "-m", "PKCS8"]]
)
def test_other_kinds_of_key(plain, new_key, flags):
    plain.run(PROBE, "--identity", new_key(*flags))


def test_what_is_no_private_key_is_named(plain, new_key, tmp_path):
    key = new_key()
    subprocess.run(["puttygen", key, "-o", tmp_path / "key.ppk"], check=True)
    for text, name in [
        ((tmp_path / "key.ppk").read_text(), "PuTTY"),
        ((tmp_path / "key.pub").read_text(), "public"),
        ("", "empty"),
    ]:
        job = plain.run(PROBE, env={"SLURM_BRIDGE_SSH_KEY": text}, expect=125)
        assert name in job.stderr and "SLURM_BRIDGE_SSH_KEY" in job.stderr and "hint:" in job.stderr


@pytest.mark.parametrize("transport", ["libssh", "openssh"])
def test_passphrases_never_prompt(plain, new_key, transport):
    command = [PROBE, "--transport", transport, "--identity", new_key("-t", "ed25519", "-a", "1", "-N", "open sesame")]
    plain.run(*command, env={"SLURM_BRIDGE_SSH_PASSPHRASE": "open sesame"})
    for passphrase in (None, "wrong"):
        assert "passphrase" in plain.run(*command, env={"SLURM_BRIDGE_SSH_PASSPHRASE": passphrase}, expect=125).stderr


@pytest.mark.parametrize("transport", ["libssh", "openssh"])
def test_a_refused_key_is_offered_once(runner, sandbox, relay, new_key, tmp_path, transport):
    flags = [*relay.flags(sandbox, tmp_path), "--transport", transport, "--identity", new_key(authorized=False)]
    config = tmp_path / f"ssh_config-{relay.port}"
    config.write_text(config.read_text().replace("IdentityFile", "#"))
    job = runner.run("submit", *flags, "--", "true", expect=125)
    assert "refused" in job.stderr and "authorized_keys" in job.stderr and relay.connections == 1


def test_the_agent(plain, new_key, tmp_path):
    address = tmp_path / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", address], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_until(address.exists)
            subprocess.run(["ssh-add", "-q", new_key()], env=plain.env | {"SSH_AUTH_SOCK": str(address)}, check=True)
            plain.run(PROBE, env={"SLURM_BRIDGE_SSH_KEY": None, "SSH_AUTH_SOCK": address})
        finally:
            agent.terminate()


def test_an_unreachable_host(plain):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        job = plain.run("submit", "--host", f"127.0.0.1:{closed.getsockname()[1]}", "--", "true", expect=125)
    assert "refused" in job.stderr and "hint:" in job.stderr


@pytest.mark.parametrize("transport", ["libssh", "openssh"])
@pytest.mark.parametrize("problem", ["unknown", "changed", "revoked"])
def test_a_host_key_that_is_not_trusted_is_refused(plain, sandbox, new_key, problem, transport):
    line = sandbox.known_hosts.read_text()
    stranger = new_key(authorized=False).with_suffix(".pub").read_text()
    known = {
        "unknown": f"elsewhere {stranger}",
        "changed": f"{line.split()[0]} {stranger}",
        "revoked": f"{line}@revoked {line}",
    }
    logins = sandbox.logins()
    job = plain.run(
        "submit", "--transport", transport, "--", "true", env={"SLURM_BRIDGE_KNOWN_HOSTS": known[problem]}, expect=125
    )
    assert keygen("-lf", sandbox.known_hosts).split()[1] in job.stderr and sandbox.logins() == logins
    assert (line.split()[2] in job.stderr) == (problem != "revoked")


def test_hashed_names_in_known_hosts(plain, sandbox, tmp_path):
    keygen("-Hf", shutil.copy(sandbox.known_hosts, tmp_path / "hashed"))
    plain.run(PROBE, "--known-hosts", tmp_path / "hashed")


def test_certificates_an_rsa_host_key_and_a_second_factor(make_sandbox, runner, sandbox, new_key):
    folder = sandbox.home / "keys"
    folder.mkdir()
    for name, kind in [("authority", "ed25519"), ("host", "rsa"), ("second", "ed25519")]:
        keygen("-N", "", "-t", kind, "-f", folder / name)
    keygen("-s", folder / "authority", "-h", "-I", "host", folder / "host.pub")
    user = new_key(authorized=False)
    keygen("-s", folder / "authority", "-I", "user", "-n", "ci", f"{user}.pub")
    if getpass.getuser() == "root":
        subprocess.run(["chown", "-R", str(sandbox.uid), folder], check=True)
    settings = [f"HostKey {folder}/second", f"HostKey {folder}/host", f"HostCertificate {folder}/host-cert.pub"]
    cluster = make_sandbox(nodes="[nodes.n1]", sshd_config=[*settings, f"TrustedUserCAKeys {folder}/authority.pub"])
    name = f"[127.0.0.1]:{cluster.port}"
    runner.env |= {"SLURM_BRIDGE_HOST": f"ci@127.0.0.1:{cluster.port}"}
    only_rsa = {"SLURM_BRIDGE_KNOWN_HOSTS": f"{name} {(folder / 'host.pub').read_text()}"}
    by_authority = {"SLURM_BRIDGE_KNOWN_HOSTS": f"@cert-authority {name} {(folder / 'authority.pub').read_text()}"}
    assert "OpenSSH" not in runner.run(PROBE, "--identity", cluster.identity, env=only_rsa).stderr
    assert "OpenSSH" in runner.run(PROBE, "--identity", cluster.identity, env=by_authority).stderr
    runner.run(PROBE, "--identity", user, env=only_rsa)

    two_keys = make_sandbox(nodes="[nodes.n1]", sshd_config=["AuthenticationMethods publickey,publickey"])
    second = new_key(authorized=False, name="factor")
    two_keys.write(".ssh/authorized_keys", second.with_suffix(".pub").read_text())
    assert "second factor" in runner.run(PROBE, *with_config(runner, two_keys, f"IdentityFile {second}")).stderr


def test_include_and_match(runner, sandbox):
    config = runner.home / "config"
    config.write_text(f"Match originalhost login\n  Include {sandbox.ssh_config}\n")
    runner.run(PROBE, "--host", "login", "--ssh-config", config)


def test_a_jump_host(runner, sandbox):
    with Relay(sandbox.port) as jump:
        jump_host = (
            sandbox.ssh_config.read_text().replace("login", "jump").replace(f"Port {sandbox.port}", f"Port {jump.port}")
        )
        lines = f"Host login\n  ProxyJump jump\nHost jump\n  HostKeyAlias [127.0.0.1]:{sandbox.port}\n{jump_host}"
        assert runner.run("submit", *with_config(runner, sandbox, lines), "--", "cat", "README").stdout == "a project\n"
        assert jump.connections == 1


def test_a_control_master_needs_no_new_login(runner, sandbox):
    flags = with_config(runner, sandbox, f"ControlMaster auto\nControlPath {sandbox.folder}/master")
    with subprocess.Popen(["ssh", "-F", flags[-1], "-N", "login"]) as master:
        try:
            wait_until((sandbox.folder / "master").exists)
            logins = sandbox.logins()
            assert "OpenSSH" in runner.run("submit", *flags, "--", "true").stderr and sandbox.logins() == logins
        finally:
            master.terminate()

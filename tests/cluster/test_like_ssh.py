"""The bridge reads an SSH config as `ssh -G` does, and logs in wherever `ssh` does."""

import random
import re
import shutil
from pathlib import Path

import pytest
from harness import Running
from harness.sshd import Sshd, make_key

ALIASES = ["login", "login2", "gpu.site"]
PATH_PARTS = ["key", "%u", "%h", "%r", "%p", "%n", "%i", "%l", "%L", "%%", "%%u", "${KIND}", "${PERCENT}", "a b"]


@pytest.fixture
def sshd(sandbox):
    with Sshd(sandbox) as server:
        yield server


def generated_config(rng, sshd, folder):
    """A config of random blocks, which always ends by leading to `sshd`."""

    def setting():
        key = f'"{folder}/keys/' + "-".join(rng.choices(PATH_PARTS, k=rng.randint(1, 3))) + '"'
        name, value = rng.choice(
            [
                ("HostName", rng.choice(["127.0.0.1", "localhost", "LocalHost"])),
                ("Port", rng.choice(sshd.ports)),
                ("User", rng.choice(["ci", "Builder", "a.b"])),
                ("IdentitiesOnly", "yes"),
                *[("IdentityFile", key)] * 3,
            ]
        )
        return (
            rng.choice(["", "  ", "\t"]) + rng.choice([name, name.lower()]) + rng.choice([" ", "=", " = "]) + str(value)
        )

    def block():
        heads = ["Host login", "Host login*", "Host * !login2", "Host *.site login?", "Match all", "Match user ci"]
        heads += ["Match originalhost login2,gpu.*", "Match host 127.0.0.1", "Match !host localhost", "Match final"]
        return "\n".join([rng.choice(heads), "# a comment", *(setting() for _ in range(rng.randint(1, 3))), ""])

    included, config = folder / "included", folder / "config"
    included.write_text(block())
    blocks = [block() for _ in range(rng.randint(1, 4))]
    blocks.insert(rng.randint(0, len(blocks)), f"Include {included}\n")
    last = f"Host *\nHostName 127.0.0.1\nPort {sshd.ports[0]}\nIdentityFile {folder}/keys/last\n"
    config.write_text("".join(blocks) + last + f"UserKnownHostsFile /absent {sshd.known_hosts}\n")
    return config


def ask_ssh(runner, *arguments):
    lines = Running(["ssh", "-G", *map(str, arguments)], "/", runner.env).wait().stdout.splitlines()
    return [line.split(" ", 1) for line in lines]


@pytest.mark.parametrize("seeds", [range(20), range(20, 40)], ids=str)
def test_host_port_user_and_keys_are_those_of_ssh(runner, sshd, seeds):
    """The server refuses every key, and the message names all that the bridge tried."""
    sshd.start("MaxAuthTries 50", "LogLevel QUIET")
    key = make_key(runner.folder / "key")
    runner.env |= {"KIND": "gpu", "PERCENT": "%h"}
    for seed in seeds:
        rng, folder = random.Random(seed), runner.folder / str(seed)
        (folder / "keys").mkdir(parents=True)
        config, target = generated_config(rng, sshd, folder), rng.choice(["", "", "ci@"]) + rng.choice(ALIASES)
        settings = ask_ssh(runner, "-F", config, target)
        # ssh prints a key's path as it is written, and a ControlPath, which has the same tokens, filled in.
        written = [value for name, value in settings if name == "identityfile"]
        keys = [dict(ask_ssh(runner, "-F", config, "-S", path, target))["controlpath"] for path in written]
        for path in keys:
            shutil.copy(key, path)
        said = runner.run("bad-nodes", "--host", target, "--ssh-config", config, expect=125).stderr
        tried = re.search(r"error: (\S+) port (\d+) refused the key (.*) for the user (\S+)", said)
        assert tried, said
        expected = (*(dict(settings)[name] for name in ("hostname", "port")), " and the key ".join(keys))
        assert tried.groups() == (*expected, dict(settings)["user"]), config.read_text()


def write_config(runner, sshd, *lines):
    config = runner.home / "config"
    place = [
        "HostName 127.0.0.1",
        f"Port {sshd.ports[0]}",
        f"User {sshd.user}",
        f"UserKnownHostsFile {sshd.known_hosts}",
    ]
    config.write_text("\n".join([*lines, *place, ""]))
    return config


def sftp_logs_in(runner, config, env=None):
    return Running(["sftp", "-b-", "-F", config, "server"], "/", runner.env | (env or {})).wait(None).returncode == 0


def publish(runner, sshd, config, *flags, **options):
    return runner.run("publish", "README", f"--to=server:{sshd.folder}/www", "--ssh-config", config, *flags, **options)


@pytest.mark.parametrize("name", ["%u", "${HOME}/id", "%C", "%k"])
def test_a_key_named_by_tokens_logs_in(runner, sshd, name):
    config = write_config(runner, sshd.start(), f"IdentityFile {runner.folder}/keys/{name}")
    path = dict(ask_ssh(runner, "-F", config, "-S", f"{runner.folder}/keys/{name}", "server"))["controlpath"]
    shutil.copy(f"{make_key(Path(path))}.pub", sshd.authorized_keys)
    assert sftp_logs_in(runner, config)
    publish(runner, sshd, config)


def test_a_variable_that_is_not_set_is_named(runner, sshd):
    config = write_config(runner, sshd.start(), "IdentityFile ${KEYS}/id")
    assert not sftp_logs_in(runner, config)
    assert "KEYS is not set" in publish(runner, sshd, config, expect=125).stderr


def test_kerberos_logs_in_whatever_keys_lie_around(runner, sshd):
    ticket, key = sshd.start_with_kerberos(), make_key(runner.home / "unrelated")
    locked = runner.write("locked", key.read_text(), mode=0o600)
    Running(["ssh-keygen", "-q", "-p", "-a1", "-N", "open sesame", "-f", locked], "/", runner.env).wait()
    for file, flags in ((key, []), (locked, []), (key, ["--identity", key])):
        config = write_config(runner, sshd, "GSSAPIAuthentication yes", f"IdentityFile {file}")
        assert sftp_logs_in(runner, config, ticket)
        assert "Kerberos" in publish(runner, sshd, config, *flags, env=ticket).stderr

    expired = ticket | {"KRB5CCNAME": str(runner.home / "no ticket")}
    assert "kinit" in publish(runner, sshd, config, env=expired, expect=125).stderr
    config = write_config(runner, sshd, "GSSAPIAuthentication no", f"IdentityFile {key}")
    assert not sftp_logs_in(runner, config, ticket)
    assert "OpenSSH" not in publish(runner, sshd, config, env=ticket, expect=125).stderr


@pytest.mark.parametrize("transport", [[], ["--transport=openssh"], ["--transport=libssh"]], ids=str)
def test_a_second_factor_with_no_terminal_points_to_a_control_master(runner, sshd, transport):
    sshd.start("PasswordAuthentication yes", "AuthenticationMethods publickey,password")
    key = make_key(runner.home / "key")
    shutil.copy(f"{key}.pub", sshd.authorized_keys)
    said = publish(runner, sshd, write_config(runner, sshd, f"IdentityFile {key}"), *transport, expect=125).stderr
    assert "second factor" in said and "ControlMaster" in said and "authorized_keys" not in said

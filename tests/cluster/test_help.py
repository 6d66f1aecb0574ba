"""The man page and shell completion, as they are installed."""

import os
import pty
import re
import select
import subprocess

import pytest
from harness import BINARY, wait_until


def output_of(runner, *command, stdin=None):
    variables = runner.env | {"PATH": f"{BINARY.parent}:{runner.env['PATH']}", "MANWIDTH": "200"}
    done = subprocess.run(
        command, env=variables, cwd=runner.repo, input=stdin, capture_output=True, text=True, check=True
    )
    assert done.stderr == ""
    return done.stdout


def test_the_version(runner):
    assert re.fullmatch(r"slurm-bridge \d+\.\d+\.\d+\n", runner.run("--version").stdout)


def test_the_man_page_has_every_command(runner):
    page = output_of(runner, "man", "--warnings", "-l", "-", stdin=runner.run("manual").stdout)
    commands = re.findall(r"^  ([a-z-]+(?: [a-z]+)?)  ", runner.run("--help").stdout, re.M)
    assert len(commands) > 10 and [name for name in commands if f"slurm-bridge {name}" not in page] == []
    assert "--queue-timeout DURATION" in page


CASES = [
    ("sub", "submit"),
    ("sandbox d", "down"),
    ("submit --queue-t", "--queue-timeout"),
    ("logs --transport op", "openssh"),
]


@pytest.mark.parametrize("line, word", CASES)
def test_completion_in_bash_and_fish(runner, line, word):
    bash = f"source <(slurm-bridge completion bash); COMP_WORDS=(slurm-bridge {line}); COMP_CWORD={len(line.split())}"
    assert output_of(runner, "bash", "-c", bash + '; _slurm_bridge; echo "${COMPREPLY[@]}"') == word + "\n"
    fish = f"slurm-bridge completion fish | source; complete -C 'slurm-bridge {line}'"
    assert output_of(runner, "fish", "-c", fish).split()[0] == word


def test_completion_in_zsh(runner):
    (runner.home / ".zshrc").write_text(
        f"PATH={BINARY.parent}:$PATH; autoload compinit; compinit -u\nsource <(slurm-bridge completion zsh)\n"
    )
    terminal, device = pty.openpty()
    shell = subprocess.Popen(
        ["zsh", "-di"],
        env=runner.env | {"TERM": "dumb"},
        stdin=device,
        stdout=device,
        stderr=device,
        start_new_session=True,
    )
    shown = bytearray()

    def is_completed():
        while select.select([terminal], [], [], 0)[0]:
            shown.extend(os.read(terminal, 1 << 16))
        return b"imeout" in shown

    try:
        os.write(terminal, b"slurm-bridge submit --queue-t\t")
        wait_until(is_completed)
    finally:
        shell.kill()
        shell.wait()

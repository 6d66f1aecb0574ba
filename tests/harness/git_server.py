"""Repositories in a folder that stands for github.com, by the runner's own git settings."""

import textwrap

from harness.bridge import write_file


class GitServer:
    def __init__(self, runner):
        self.runner, self.folder = runner, runner.folder / "server"
        runner.git("config", "--global", f"url.{self.folder}/.insteadOf", "https://github.com/")
        runner.git("config", "--global", "protocol.file.allow", "always")

    def git(self, name, *arguments):
        return self.runner.git(*arguments, cwd=self.folder / name)

    def publish(self, name, files, tag="v1"):
        """Commits the files to OWNER/REPO, moves the tag there, and returns the commit."""
        for path, text in files.items():
            write_file(self.folder / name / path, textwrap.dedent(text).lstrip("\n"))
        self.git(name, "init", "--quiet", "--initial-branch=main")
        self.git(name, "add", "--all")
        self.git(name, "commit", "--quiet", "--allow-empty", "--message", "A change")
        self.git(name, "tag", "--force", tag)
        return self.git(name, "rev-parse", "HEAD")

    def publish_script(self, name, script, inputs="{}"):
        """A JavaScript action of one file."""
        action = f"inputs: {inputs}\nruns: {{using: node20, main: main.js}}\n"
        return self.publish(name, {"action.yml": action, "main.js": script})

"""Reads a build's compile_commands.json, and runs Clang's tools on its files."""

import json
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def flags_by_source(build_folder):
    """For each source, the flags that decide how it is parsed."""
    flags = {}
    for entry in json.loads((Path(build_folder) / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags[Path(entry["file"])] = [word for word in words if word.startswith(("-D", "-I", "-isystem", "-std="))]
    return flags


def run_all(commands):
    """Runs a few at a time, and returns the finished processes in order. Their stdout includes their stderr."""

    def run(command):
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    with ThreadPoolExecutor(int(os.environ.get("JOBS", "2"))) as pool:
        return list(pool.map(run, commands))

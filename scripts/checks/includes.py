"""Reads the #include lines of the project's C++ files."""

import functools
import re
import subprocess
from pathlib import Path


def project_files(*patterns):
    """The files below the current folder that git does not ignore."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns]
    names = subprocess.check_output(command, text=True).split("\0")[:-1]
    return [Path(name) for name in names if Path(name).exists()]


@functools.cache
def includes_of(path):
    """(line number, name) for each #include. The name keeps its quotes or angle brackets."""
    lines = enumerate(path.read_text().splitlines(), start=1)
    return [
        (number, match[1]) for number, line in lines if (match := re.match(r'\s*#\s*include\s*(["<].*?[">])', line))
    ]


def names_reached_from(path):
    """What the file includes, directly or through the project's own headers."""
    reached, unread = set(), [path]
    while unread:
        for _, name in includes_of(unread.pop()):
            if name not in reached and Path(name[1:-1]).is_file():
                unread.append(Path(name[1:-1]))
            reached.add(name)
    return reached

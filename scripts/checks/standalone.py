"""Checks that each source compiles by itself, which a unity build does not show.

Usage, in the project's root: standalone.py BUILD_FOLDER   (configured without the unity build)
It prints the compiler's errors, and exits 1 if there are any.
"""

import sys
import tempfile
from pathlib import Path

from compilations import flags_by_source, run_all
from includes import names_reached_from

COMPILER = ["clang++-19", "-w"]
# Parsing these takes most of the time, so they are precompiled. A source gets only those that it includes, so
# that a missing #include still shows.
SLOW_HEADERS = ["<string>", "<filesystem>", "<fmt/format.h>", "<nlohmann/json.hpp>", '"tests/unit/testing.hpp"']


def errors(build_folder, scratch):
    precompile, check = {}, []
    for source, flags in flags_by_source(build_folder).items():
        reached = names_reached_from(source)
        slow = tuple(name for name in SLOW_HEADERS if name in reached)
        header = scratch / ("".join(str(int(name in slow)) for name in SLOW_HEADERS) + ".hpp")
        if header not in precompile:
            header.write_text("".join(f"#include {name}\n" for name in slow))
            # Clang refuses a precompiled header that was built with a macro that the source lacks.
            shared_flags = [flag for flag in flags if not flag.startswith("-D")]
            precompile[header] = [
                *COMPILER,
                *shared_flags,
                "-fpch-instantiate-templates",
                header,
                "-o",
                f"{header}.pch",
            ]
        check.append([*COMPILER, *flags, "-include-pch", f"{header}.pch", "-fsyntax-only", source])
    finished = run_all(precompile.values()) + run_all(check)
    return [process.stdout or f"{process.args[-1]}: the compiler died" for process in finished if process.returncode]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        sys.exit("".join(errors(sys.argv[1], Path(folder))) or 0)

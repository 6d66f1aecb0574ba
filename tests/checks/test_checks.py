"""Each check in scripts/checks passes good code, and names the place in code that breaks its rule."""

import json
import re
import subprocess
import sys

import pytest
from harness import REPOSITORY


@pytest.fixture
def check(tmp_path):
    """Runs a check on a project of the given files, and returns the "FILE:LINE" of each fault, and its text."""

    def run(name, files):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        sources = [str(tmp_path / path) for path in files if path.endswith(".cpp")]
        commands = [{"file": source, "command": f"g++ -I{tmp_path} -std=c++20 -c {source}"} for source in sources]
        (tmp_path / "compile_commands.json").write_text(json.dumps(commands))
        subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
        script = REPOSITORY / f"scripts/checks/{name}.py"
        done = subprocess.run([sys.executable, script, tmp_path], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == (1 if done.stderr else 0) and "Traceback" not in done.stderr
        return re.findall(r"^(\S+?:\d+):", done.stderr.replace(f"{tmp_path}/", ""), re.M), done.stderr

    return run


LAYERS = {
    "low/CMakeLists.txt": "bridge_layer(low LIBRARIES top)",
    "middle/CMakeLists.txt": "bridge_layer(middle USES low)",
    "top/CMakeLists.txt": "bridge_layer(top\n USES middle LIBRARIES z)",
    "low/a.hpp": "#include <string>",
    "top/b.hpp": '#include "low/a.hpp"',
}


def test_an_include_may_point_down_but_not_up(check):
    assert check("layers", LAYERS) == ([], "")
    upward = '#include "low/a.hpp"\n#include "top/b.hpp"\n#include "../../top/b.hpp"\n#include <top/b.hpp>'
    assert check("layers", {"low/deep/c.cpp": upward})[0] == [f"low/deep/c.cpp:{line}" for line in (2, 3, 4)]


def test_a_file_outside_the_layers_is_refused(check):
    assert "stray/c.cpp: it is in no layer" in check("layers", LAYERS | {"stray/c.cpp": ""})[1]


def test_layers_may_not_use_each_other(check):
    assert "in a circle" in check("layers", LAYERS | {"low/CMakeLists.txt": "bridge_layer(low USES top)"})[1]


def test_a_source_may_not_lean_on_the_includes_of_another(check):
    files = {"a.hpp": "#include <string>\n", "a.cpp": '#include "a.hpp"\nstd::string a;\n'}
    assert check("standalone", files) == ([], "")
    assert check("standalone", files | {"b.cpp": "\nstd::string b;\n"})[0] == ["b.cpp:2"]


STRUCTS = """
struct Text { Text(); Text(const char*) noexcept; ~Text(); };
struct Inner { Text text; int count = 0; };
struct Numbers { int count = 0; };
struct Outer { int first; Numbers numbers; int second; Inner inner; int third; int last; };
struct Preset { Inner inner{}; int last; };
int risky();
int safe() noexcept;
"""
SAFE = [
    "Outer{.first = risky()}",
    "Outer{.second = risky()}",
    "Outer{.last = safe()}",
    'Outer{.inner = Inner{"a"}, .last = risky()}',
    'Outer{.inner = {"a", risky()}}',
]
UNSAFE = [
    "Outer{.last = risky()}",
    "Outer{.inner = {}, .third = 1 + risky()}",
    'Outer{.inner = {"a"}, .last = risky()}',
    "Preset{.last = risky()}",
]


def source_with(initializers):
    lines = [f"void f{index}() {{ auto made = {text}; }}\n" for index, text in enumerate(initializers)]
    return {"structs.hpp": STRUCTS, "a.cpp": '#include "structs.hpp"\n' + "".join(lines)}


def test_an_initializer_that_gcc_destroys_twice_is_found(check):
    assert check("double_destruction", source_with(SAFE)) == ([], "")
    assert check("double_destruction", source_with(UNSAFE + SAFE))[0] == [f"a.cpp:{line}" for line in (2, 3, 4, 5)]


def test_a_file_that_does_not_compile_does_not_pass_as_safe(check):
    assert "clang-query failed" in check("double_destruction", source_with(["Unknown{}"]))[1]

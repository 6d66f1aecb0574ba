"""The manual is true: its `sh` examples run, its config files load, and its links lead somewhere."""

import re
import shutil
from pathlib import Path

import pytest
from harness import BINARY, REPOSITORY, Running

PAGES = [REPOSITORY / "README.md", REPOSITORY / "ARCHITECTURE.md", *sorted(REPOSITORY.glob("docs/*.md"))]


RESULTS_SERVER = "results@www.example.org:/var/www/results"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.M | re.S)


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pages_with("sh")
def test_the_examples_run(bridge, sandbox, make_sandbox, page):
    """In order, in a checkout of examples/ with examples/gpu on top. What needs another machine is marked `bash`."""
    shutil.copytree(REPOSITORY / "examples", bridge.repo / "examples")
    shutil.copytree(REPOSITORY / "examples/gpu", bridge.repo, dirs_exist_ok=True)
    bridge.env |= {
        "SLURM_BRIDGE_RESULTS_SSH_KEY": sandbox.identity.read_text(),
        "SLURM_BRIDGE_RESULTS_KNOWN_HOSTS": sandbox.known_hosts.read_text(),
    }

    def on_loopback(text):
        text = text.replace(RESULTS_SERVER, f"ssh://ci@127.0.0.1:{sandbox.port}{sandbox.home}/results")
        assert "@" not in text.replace("ci@127.0.0.1", ""), "an example that runs may name no other host"
        return text

    for block in blocks(page, "toml"):
        if named := re.match(r"# (\S+\.toml)\n", block):
            bridge.write(named[1], on_loopback(block))
    script = on_loopback("".join(blocks(page, "sh")))
    if "sandbox down" in script:
        bridge.use(make_sandbox())
    bridge.commit()
    variables = bridge.env | {"PATH": f"{BINARY.parent}:{bridge.env['PATH']}"}
    Running(["bash", "-exo", "pipefail", "-c", script], bridge.repo, variables).wait(timeout=180)


def test_the_config_examples_load(runner):
    configs = [
        block for page in PAGES for block in blocks(page, "toml") if re.search(r"^\[(sites|labels)\.", block, re.M)
    ]
    assert configs
    for config in configs:
        runner.run("submit", "--dry-run", "--config", runner.write("config.toml", config), "--", "true")


def test_the_first_step_is_the_example_that_act_runs():
    step = blocks(REPOSITORY / "docs/github.md", "yaml")[0].replace("run: ", "")
    example = (REPOSITORY / "examples/github/action.yml").read_text()
    assert [line for line in step.splitlines() if line.strip() not in example] == []


def test_the_page_of_commands_is_current(runner):
    printed = runner.run("manual", "--format", "markdown").stdout
    assert (REPOSITORY / "docs/commands.md").read_text() == printed, (
        "run: slurm-bridge manual --format markdown >docs/commands.md"
    )


def test_the_action_has_an_input_for_each_option_of_submit(runner):
    options = set(re.findall(r"^  --([a-z-]+)", runner.run("submit", "--help").stdout, re.M))
    passed = set(re.findall(r"[a-z-]+", (REPOSITORY / "action/step.sh").read_text()))
    inputs = set(re.findall(r"inputs\.([a-z-]+)", (REPOSITORY / "action.yml").read_text()))
    assert options - (passed & inputs) == {"help", "verbose", "json", "identity", "known-hosts", "run-id"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = Path(page.parent, path) if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_architecture_page_names_every_layer():
    text = (REPOSITORY / "ARCHITECTURE.md").read_text()
    layers = [
        file.parent.relative_to(REPOSITORY)
        for pattern in ("*", "bridge/*")
        for file in REPOSITORY.glob(f"{pattern}/CMakeLists.txt")
    ]
    assert sorted(re.findall(r"^\| `([a-z/]+)` \|", text.split("## A run")[0], re.M)) == sorted(map(str, layers))

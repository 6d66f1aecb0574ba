"""Labels with a site, a set-up or a workspace of their own, and the config that `ci check` suggests."""

from harness.bridge import wait_until
from harness.pipelines import Outcome, run_pipeline, write_pipeline, write_yaml

ACROSS = """
    on: push
    jobs:
      nvidia:
        runs-on: gpu
        steps: [run: echo $HOME >made, {uses: actions/upload-artifact@v4, with: {name: made, path: made}}]
      amd:
        needs: nvidia
        runs-on: amd-mi300
        steps:
          - {uses: actions/download-artifact@v4, with: {name: made}}
          - run: echo "> $(cat made) $HOME $STACK"; echo waiting $((6 * 7)); while [ -e ~/hold ]; do sleep 0.1; done
          - {uses: actions/upload-artifact@v4, with: {name: back, path: made}}
      last: {needs: amd, runs-on: cpu, steps: [{uses: actions/download-artifact@v4, with: {name: back}}]}
    """


def test_a_pipeline_spans_two_sites_and_is_taken_up_and_cancelled_on_both(bridge, sandbox, make_sandbox):
    other = make_sandbox()
    config = f"""
        [sites.amd]
        host = "login"
        ssh-config = "{other.ssh_config}"
        setup = "export STACK=site"
        [labels."amd-*"]
        site = "amd"
        setup = "export STACK=$STACK+label"
        slurm-options = "-p cpu"
        """
    name = write_pipeline(bridge, ACROSS, config)
    other.write("hold", "")
    bridge.spawn("ci", "run", name, "--run-id=dropped").wait_for("waiting 42").kill()
    bridge.run("cancel", "dropped")
    wait_until(lambda: not other.queue())

    bridge.spawn("ci", "run", name, "--run-id=r").wait_for("waiting 42").kill()
    (other.home / "hold").unlink()
    run = Outcome(bridge.run("ci", "run", name, "--run-id=r", "--json"))
    assert set(run.results.values()) == {"success"} and run.report["artifacts"] == ["made", "back"]
    assert f"> {sandbox.home} {other.home} site+label\n" in bridge.run("logs", "r", "--job=amd").stdout


def test_a_label_for_an_unknown_site_is_refused(runner):
    name = write_pipeline(runner, ACROSS, '[labels."amd-*"]\nsite = "far"')
    assert "ci.yml:8: a label names the site 'far'" in runner.run("ci", "check", name, expect=1).stderr


def test_a_label_with_a_workspace_builds_only_what_has_changed(bridge):
    text = """
        on: push
        jobs:
          a:
            runs-on: kept
            steps: [uses: actions/checkout@v4, run: 'make -s; echo ">" *.txt; echo spoilt >>c.txt']
        """
    config = '[labels.kept]\nworkspace = "ci"\nslurm-options = "-p cpu"'
    bridge.write("Makefile", "all: a.out b.out c.out\n%.out: %.txt\n\tcp $< $@; echo '>' $$(cat $@)\n")
    for name in "abcd":
        bridge.write(f"{name}.txt", name + "\n")
    assert run_pipeline(bridge, text, config=config).said("a") == ["a", "b", "c", "a.txt b.txt c.txt d.txt"]
    bridge.write("b.txt", "new\n")
    (bridge.repo / "d.txt").unlink()
    assert run_pipeline(bridge, text, config=config).said("a") == ["new", "c", "a.txt b.txt c.txt"]


def test_the_suggested_config_maps_every_label_to_what_the_site_has(bridge):
    labels = ["ubuntu-24.04", "[self-hosted, linux-2xA100]", "gpu-titan-rtx", "cuda", "odd'one"]
    jobs = "".join(f"  j{at}: {{runs-on: {label}, steps: [run: 'true']}}\n" for at, label in enumerate(labels))
    name = write_yaml(bridge, ".github/workflows/ci.yml", "on: push\njobs:\n" + jobs)
    text = bridge.run("ci", "check", "--suggest", name).stdout
    for label, options in {
        "ubuntu-24.04": "-p cpu",
        "linux-2xA100": "-p gpu --gres=gpu:a100:1",
        "gpu-titan-rtx": "-p gpu --gres=gpu:titanrtx:1",
        "cuda": "-p gpu --gres=gpu:1",
        "odd'one": "",
    }.items():
        assert f'[labels."{label}"]\nslurm-options = "{options}"' in text, text
    bridge.write("slurm-bridge.toml", text)
    bridge.run("ci", "run", name, env={"SLURM_BRIDGE_SITE": None})

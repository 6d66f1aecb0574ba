"""sbatch's options: each means here what it means to sbatch, or is refused with the alternative."""

import pytest


def options_of(runner, *arguments, **options):
    return runner.run("submit", "--dry-run", "--json", *arguments, **options).json()["slurm_options"]


def shown(bridge, *flags):
    """What the controller has for a job with these options."""
    text = bridge.run("submit", *flags, "--", "sh", "-c", "scontrol show job $SLURM_JOB_ID").stdout
    return dict(word.split("=", 1) for word in text.split() if "=" in word)


@pytest.mark.parametrize(
    "given, meant", [("1.5G", "1536M"), ("0.5G", "512M"), ("16GB", "16G"), ("16g", "16G"), ("16GiB", "16G"), ("0", "0")]
)
def test_memory_sizes(runner, given, meant):
    assert f"--mem={meant}" in options_of(runner, f"--mem={given}", "--", "true")


def test_times_have_slurms_meaning(bridge, sandbox):
    times = {
        "30": "30:00",
        "30:00": "30:00",
        "1:00:00": "1:00:00",
        "1-0": "1-00:00:00",
        "1-12:30": "1-12:30:00",
        "UNLIMITED": "UNLIMITED",
    }
    for given in times:
        bridge.run("submit", "--detach", "--hold", "--time", given, "-J", given, "--", "true")
    assert dict(line.split() for line in sandbox.queue("%j %l")) == times


def test_the_nearer_memory_option_stands_alone(bridge, sandbox):
    bridge.write("slurm-bridge.toml", '[sites.sandbox]\nslurm-options = "--mem-per-cpu=2G"\n')
    sandbox.write(".bash_profile", "export SBATCH_MEM_PER_CPU=100\n")
    job = shown(bridge, "--mem=1.5G")
    assert job["MinMemoryNode"] == "1.50G" and "MinMemoryCPU" not in job


def test_later_sources_beat_earlier_ones(bridge, sandbox):
    sandbox.write(".bash_profile", "export SBATCH_PARTITION=npu SBATCH_ACCOUNT=profile SBATCH_TIMELIMIT=1\n")
    assert shown(bridge)["Partition"] == "npu"
    bridge.write("slurm-bridge.toml", '[sites.sandbox]\nslurm-options = "-p cpu -t 2 -c 2 -J site"\n')
    bridge.write(
        "job.sh", "#!/bin/sh\n#SBATCH -t 3 -c 3\n#SBATCH -J script\nsqueue -hj $SLURM_JOB_ID -o '%a %P %l %c %j'\n"
    )
    job = bridge.run("submit", "-J", "direct", "--slurm-options", "-c 4 -J string", "job.sh")
    assert job.stdout == "profile cpu 3:00 4 direct\n"


@pytest.mark.parametrize(
    "flags, texts",
    [
        (["--gres=gpu:A100:1"], ["sbatch: error", "a100", "titanrtx"]),
        (["-p", "gpus"], ["nvalid partition", "gpu", "npu"]),
        (["--mem=2T"], ["sbatch: error", "--mem=64G"]),
        (["--slurm-options=--no-such-plugin=1"], ["unrecognized option"]),
    ],
)
def test_slurms_refusal_comes_with_what_would_fit(bridge, flags, texts):
    job = bridge.run("submit", "--json", *flags, "--", "true", expect=125)
    assert job.json()["state"] == "rejected"
    assert all(text in job.stderr for text in texts), job


def test_excludes_add_up_and_a_retired_node_is_a_warning(bridge):
    bridge.write("slurm-bridge.toml", '[sites.sandbox]\nslurm-options = "-x a100-1"\n')
    job = bridge.run(
        "submit",
        "--json",
        "-p",
        "gpu",
        "-x",
        "titanrtx-[1-2]",
        "--exclude=retired7,titanrtx-[1-2]",
        "--slurm-options=-x a100-2",
        "--",
        "true",
    )
    assert job.json()["nodes"] == ["titanrtx-3"]
    assert "warning: --exclude names retired7" in job.stderr


def test_a_job_name_stays_text(bridge):
    name = "a b#c 'd' \"e\" $(touch x) %j | f"
    assert bridge.run("submit", "-J", name, "--", "printenv", "SLURM_JOB_NAME").stdout == name + "\n"


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-J", "a\n#SBATCH --uid=0", "--", "true"], "line break"),
        (["--slurm-options=--comment='a\nb'", "--", "true"], "line break"),
        (["--mem=lots", "--", "true"], "16G"),
        (["--time=2h", "--", "true"], "--time"),
        (["--part=gpu", "--", "true"], "no option --part"),
        (["--parsable", "--", "true"], "--detach"),
        (["--test-only", "--", "true"], "--dry-run"),
        (["--export=HOME", "--", "true"], "--env HOME"),
        (["-c", "1", ":", "-c", "2", "job.sh"], "heterogeneous"),
        (["--wait", "--detach", "--", "true"], "contradict"),
        (["--lease=soon", "--", "true"], "--lease"),
        (["missing.sh"], "there is no script missing.sh"),
        (["/bin/true"], "put -- before a command"),
        ([], "nothing to run"),
    ],
)
def test_bad_input_is_refused_before_any_login(runner, arguments, message):
    job = runner.run("submit", "--host", "127.0.0.1:1", "--result", "record.json", *arguments, expect=125)
    assert message in job.stderr and "hint:" in job.stderr


@pytest.mark.parametrize(
    "script",
    [
        b"#!/bin/bash\r\n#SBATCH -J named\r\necho $SLURM_JOB_NAME $1\r\n",
        b"\xef\xbb\xbf#!/bin/sh\n#SBATCH -J named\necho $SLURM_JOB_NAME $1",
        b"#SBATCH --job-name=named # why\necho $SLURM_JOB_NAME $1\n#SBATCH -J late\n",
        b"#!/usr/bin/python3\n#SBATCH -J named\nimport os, sys\nprint(os.environ['SLURM_JOB_NAME'], sys.argv[1])\n",
        b"#!/bin/sh\r#SBATCH -J named\recho $SLURM_JOB_NAME $1\r",
    ],
    ids=["crlf", "bom", "no-shebang", "python", "cr"],
)
def test_scripts_as_people_save_them(bridge, script):
    bridge.write("job", script, 0o644)
    assert bridge.run("submit", "job", "--argument").stdout == "named --argument\n"


@pytest.mark.sanitized
def test_an_array_follows_every_task_and_exits_as_its_lowest_failure(bridge):
    program = "n=$SLURM_ARRAY_TASK_ID; echo task $n; touch out.$n; case $n in 3) exit 13;; 7) exit 17;; esac"
    job = bridge.run("submit", "--json", "--array=0-9", "--fetch", "out.*", "--", "sh", "-c", program, expect=13)
    record = job.json()
    assert [task["exit_code"] for task in record["tasks"]] == [0, 0, 0, 13, 0, 0, 0, 17, 0, 0]
    assert len(record["fetched"]) == 10 and all(f"[{task}] task {task}\n" in job.stderr for task in range(10))
    assert bridge.run("logs", record["run_id"], "--task", "7").stdout == "task 7\n"
    bridge.run("submit", "--array=1-5:2%1", "--", "true")


def test_a_script_sees_what_it_would_under_sbatch(bridge, sandbox):
    bridge.write(
        "job.sh",
        "#!/bin/bash\n#SBATCH --signal=B:USR1@60\ncd $SLURM_SUBMIT_DIR && cat README\nexport MINE=kept\n"
        "srun printenv MINE\ntrap 'echo warned; exit 0' USR1\necho begun\nsleep 300 & wait\n",
    )
    job = bridge.spawn("submit", "job.sh").wait_for("begun")
    sandbox.slurm("scancel", "--batch", "--signal=USR1", *sandbox.queue())
    assert job.wait().stdout == "a project\nkept\nbegun\nwarned\n"


def test_options_that_the_bridge_needs_are_honoured_in_effect(bridge):
    bridge.write("sub/input", "fed\n")
    job = bridge.run(
        *"submit -Q --wait -D sub -i input -J n -o %x.out -e logs/%x.err --export=ALL,A=b".split(),
        "--wrap=cat; echo $A >&2",
    )
    assert (bridge.read("sub/n.out"), bridge.read("sub/logs/n.err")) == ("fed\n", "b\n")
    assert sorted(job.stdout.split()) == ["b", "fed"] and job.stderr == ""


@pytest.mark.parametrize(
    "root, folder", [("~/my root/100%j", "my root/100%j"), ("$SCRATCH/b", "scratch/b"), ("plain", "plain")]
)
def test_the_root_is_resolved_on_the_cluster(bridge, sandbox, root, folder):
    sandbox.write(".bash_profile", "export SCRATCH=~/scratch\n")
    bridge.write("slurm-bridge.toml", f'[sites.sandbox]\nroot = "{root}"\n')
    job = bridge.run("submit", "--json", "--fetch", "out", "--", "sh", "-c", "pwd >out")
    assert bridge.read("out").startswith(f"{sandbox.home}/{folder}/runs/") and job.json()["decided_by"] == "slurm"


def test_an_unset_variable_in_the_root_is_an_error(bridge):
    bridge.write("slurm-bridge.toml", '[sites.sandbox]\nroot = "$NOWHERE/b"\n')
    assert "$NOWHERE is not set" in bridge.run("submit", "--", "true", expect=125).stderr


@pytest.mark.parametrize(
    "config, texts",
    [
        ('[sites.a]\nhots = "x"\n', ["slurm-bridge.toml:2", "host"]),
        ("[sites.a\n", ["slurm-bridge.toml:1"]),
        ("[sites.a]\nhost = 3\n", ["slurm-bridge.toml:2", "host"]),
        ('[sites.a]\nhost = "x"\nslurm-options = "--mem=lots"\n', ["slurm-bridge.toml:3", "lots"]),
        ("#" * (2 << 20), ["limit"]),
    ],
    ids=["unknown-key", "syntax", "type", "option", "size"],
)
def test_a_broken_config_names_file_and_line(runner, config, texts):
    runner.write("slurm-bridge.toml", config)
    job = runner.run("submit", "--", "true", expect=125)
    assert all(text in job.stderr for text in [*texts, "hint:"]), job


def test_flags_beat_variables_beat_the_project_beats_the_user(runner):
    user = runner.home / ".config/slurm-bridge/slurm-bridge.toml"
    user.parent.mkdir(parents=True)
    user.write_text(
        'default-site = "a"\n' + "".join(f'[sites.{name}]\nslurm-options = "-p {name}"\n' for name in "abcd")
    )
    assert "--partition=a" in options_of(runner, "--", "true")
    runner.write("slurm-bridge.toml", '\ufeffdefault-site = "b"\r\n[sites.b]\r\nhost = "x"')
    assert "--partition=b" in options_of(runner, "--", "true")
    assert "--partition=c" in options_of(runner, "--", "true", env={"SLURM_BRIDGE_SITE": "c"})
    assert "--partition=d" in options_of(runner, "--site", "d", "--", "true", env={"SLURM_BRIDGE_SITE": "c"})


def test_inputs_past_a_limit_are_refused(runner):
    runner.write("job.sh", "#" * (2 << 20))
    assert "limit" in runner.run("submit", "--dry-run", "job.sh", expect=125).stderr
    with open(runner.repo / "huge", "wb") as sparse:
        sparse.truncate(101 << 30)
    assert "over the limit" in runner.run("submit", "--host", "127.0.0.1:1", "--", "true", expect=125).stderr

"""The life of a container under runsc-c, as an engine drives it."""

import contextlib
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.bundles import IDLE, attended_runtime, descendants, needs_root
from support.processes import wait_until


@pytest.fixture
def runtime(tmp_path):
    yield from attended_runtime(tmp_path)


def test_run_passes_streams_and_status(runtime):
    result = runtime.container("cat; echo oops >&2; exit 3").run(input="hello\n")
    assert (result.returncode, result.stdout, result.stderr) == (3, "hello\n", "oops\n")
    assert runtime.check("list", "-q") == ""


def test_nothing_runs_between_create_and_start(runtime):
    container = runtime.container("touch /ran; echo $$ $PPID; exit 4")
    container.config["annotations"] = {"a": "b"}
    container.create()
    state = json.loads(runtime.check("state", container.id))
    assert state | {"created": ""} == {
        "ociVersion": "1.2.0", "id": container.id, "pid": container.pid, "status": "created",
        "bundle": str(container.bundle), "rootfs": str(container.rootfs), "created": "",
        "annotations": {"a": "b"}}
    assert container.shell("ls /ran 2>/dev/null; true") == ""
    assert container.start().wait() == 4
    assert container.stdout == "1 0\n"
    assert container.status == "stopped"
    assert "container not running" in runtime.refusal("kill", container.id, "15")
    assert "container not running" in runtime.refusal("start", container.id)
    runtime.check("delete", container.id)
    assert "does not exist" in runtime.refusal("state", container.id)
    assert "does not exist" in runtime.refusal("delete", container.id)
    runtime.check("delete", "--force", container.id)


def test_steps_out_of_order_are_refused(runtime):
    container = runtime.container().create()
    assert "already exists" in runtime.refusal("create", "-b", container.bundle, container.id)
    assert "it is created, not running" in runtime.refusal("pause", container.id)
    container.start()
    assert "it is running, not created" in runtime.refusal("start", container.id)
    assert "it is running, not paused" in runtime.refusal("resume", container.id)
    assert "not stopped" in runtime.refusal("delete", container.id)
    assert container.status == "running"


@pytest.mark.parametrize("name", [[], ["TERM"], ["sigterm"], ["15"]])
def test_kill_reaches_a_handler(runtime, name):
    container = runtime.container().start().wait_for("ready")
    runtime.check("kill", container.id, *name)
    assert container.wait() == 7


def test_a_signal_to_the_host_process_is_passed_on(runtime):
    container = runtime.container().start().wait_for("ready")
    os.kill(container.pid, signal.SIGTERM)
    assert container.wait() == 7


def test_a_created_container_can_be_killed_or_deleted(runtime):
    killed, deleted = runtime.container().create(), runtime.container().create()
    runtime.check("kill", killed.id)
    runtime.check("delete", deleted.id)
    assert (killed.wait(), deleted.wait()) == (128 + signal.SIGTERM, 128 + signal.SIGKILL)
    assert killed.stdout == deleted.stdout == ""


def test_pid_1_takes_only_the_signals_that_it_handles(runtime):
    container = runtime.container("echo ready; exec sleep 600").start().wait_for("ready")
    runtime.check("kill", container.id, "TERM")
    script = "kill -TERM 1; kill -KILL 1; kill -STOP 1; kill -SEGV 1; cut -d' ' -f1 /proc/1/stat"
    assert container.shell(script) == "1\n"
    assert "T" not in container.shell("cut -d' ' -f3 /proc/1/stat")
    runtime.check("kill", container.id, "KILL")
    assert container.wait() == 128 + signal.SIGKILL


def test_a_fault_still_kills_pid_1(runtime):
    container = runtime.container().use_python("import ctypes; ctypes.string_at(0)")
    assert container.run().returncode == 128 + signal.SIGSEGV


def test_pid_1_adopts_orphans_and_takes_all_with_it(runtime):
    container = runtime.container(
        "(sleep 600 & echo $! > /orphan); cut -d' ' -f4 /proc/$(cat /orphan)/stat")
    assert container.output() == "1\n"


def test_kill_all_reaches_every_process(runtime):
    container = runtime.container("sleep 600 & echo ready; wait $!; echo $?")
    container.start().wait_for("ready")
    runtime.check("kill", "--all", container.id, "USR1")
    assert container.wait() == 0
    assert container.stdout == f"ready\n{128 + signal.SIGUSR1}\n"


def test_pause_holds_everything_still(runtime):
    container = runtime.container("while :; do echo tick; done & while :; do :; done")
    container.start().wait_for("tick")
    runtime.check("pause", container.id)
    assert container.status == "paused"
    # A write that had begun may land after pause returns, but not after this.
    runtime.check("ps", container.id)
    before = container.stdout
    assert "paused" in runtime.refusal("exec", container.id, "true")
    for _ in range(5):
        runtime.check("ps", container.id)
    assert container.stdout == before
    runtime.check("resume", container.id)
    wait_until(lambda: container.stdout != before)
    runtime.check("pause", container.id)
    runtime.check("kill", container.id, "KILL")
    assert container.wait() == 128 + signal.SIGKILL


def test_ps_and_list(runtime):
    container = runtime.container("echo ready; exec sleep 600").start().wait_for("ready")
    assert b"exec sleep 600" in Path(f"/proc/{container.pid}/cmdline").read_bytes()
    wait_until(lambda: runtime.check("ps", container.id).split()[4:] == ["0", "1", "0", "sleep"])
    pids = json.loads(runtime.check("ps", "--format", "json", container.id))
    assert [Path(f"/proc/{pid}/cmdline").read_text() for pid in pids] == ["sleep 600\0"]
    listed = json.loads(runtime.check("list", "--format=json"))
    assert [(row["id"], row["status"]) for row in listed] == [(container.id, "running")]
    assert runtime.check("list").splitlines()[1].split()[:3] == [
        container.id, str(container.pid), "running"]


def test_no_command_keeps_a_descriptor_of_the_engine(runtime):
    container = runtime.container()
    container.save()
    reader, writer = os.pipe()
    runtime.check("create", "-b", container.bundle, container.id, pass_fds=[writer],
                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    runtime.check("start", container.id, pass_fds=[writer])
    os.close(writer)
    os.set_blocking(reader, False)
    assert os.read(reader, 1) == b""
    os.close(reader)


def hook(script, **more):
    return {"path": "/bin/sh", "args": ["sh", "-c", script], **more}


def test_hooks_run_in_order_with_the_state(runtime, tmp_path):
    container = runtime.container("true")
    stages = ["prestart", "createRuntime", "poststart", "poststop"]
    container.config["hooks"] = {
        stage: [hook(f'(echo -n "$STAGE "; cat; echo) >> {tmp_path}/hooks', env=[f"STAGE={stage}"])]
        for stage in stages}
    container.start().wait()
    runtime.check("delete", container.id)
    lines = [line.split(" ", 1) for line in (tmp_path / "hooks").read_text().splitlines()]
    assert [(stage, json.loads(state)["status"]) for stage, state in lines] == list(
        zip(stages, ["creating", "creating", "running", "stopped"]))
    assert json.loads(lines[0][1])["pid"] == container.pid


def test_a_start_hook_runs_in_the_container_before_its_program(runtime):
    container = runtime.container("cat /from-hook")
    container.config["hooks"] = {"startContainer": [
        hook("(echo $A; ls /bin/busybox; cat) > /from-hook", env=["A=b", "PATH=/bin"])]}
    lines = container.output().splitlines()
    assert lines[:2] == ["b", "/bin/busybox"] and json.loads(lines[2])["status"] == "created"
    assert json.loads(lines[2])["pid"] == 1


@pytest.mark.parametrize("version, status, code", [
    ("1.2.1", "running", 0), ("1.3.0", "stopped", 1), ("1.10.0", "stopped", 1)])
def test_a_failing_poststart_hook_is_judged_by_the_version(runtime, version, status, code):
    container = runtime.container()
    container.config |= {"ociVersion": version, "hooks": {"poststart": [hook("exit 3")]}}
    result = runtime.call("start", container.create().id)
    assert (container.status, result.returncode) == (status, code)
    assert "hooks.poststart[0]: /bin/sh ended with status 3" in result.stderr


def test_a_container_that_is_deleted_during_a_failing_poststart_ends_once(runtime, tmp_path):
    container = runtime.container()
    delete = " ".join(map(str, [*runtime.command, "delete", "--force", container.id]))
    container.config |= {"ociVersion": "1.3.0", "hooks": {
        "poststart": [hook(f"{delete}; exit 3")], "poststop": [hook(f"echo >> {tmp_path}/stops")]}}
    assert "ended with status 3" in container.run().stderr
    assert (tmp_path / "stops").read_text() == "\n"


def test_a_container_that_is_being_created_takes_no_signal(runtime, tmp_path):
    container = runtime.container("true")
    kill = " ".join(map(str, [*runtime.command, "kill", container.id, "KILL"]))
    container.config["hooks"] = {"createRuntime": [hook(f"! {kill} 2> {tmp_path}/said")]}
    assert container.output() == ""
    assert "still being created" in (tmp_path / "said").read_text()


def test_update_reads_its_input_as_it_does_a_file(runtime):
    container = runtime.container().start()
    update = ("update", "--resources", "-", container.id)
    assert "has no cgroup" in runtime.refusal(
        *update, input=json.dumps({"memory": {"swappiness": 2**64 - 1}}))
    assert 'did you mean "limit"' in runtime.refusal(*update, input='{"memory": {"limt": 1}}')


@pytest.mark.parametrize("failing, message", [
    (hook("echo no good; exit 3"), "ended with status 3: no good"),
    (hook("sleep 600", timeout=1), "ran past its timeout"),
    ({"path": "/usr/bin/python3"}, "no such file")])
def test_a_start_hook_that_fails_stops_the_container(runtime, failing, message):
    container = runtime.container("echo ran")
    container.config["hooks"] = {"startContainer": [failing]}
    assert message in runtime.refusal("start", container.create().id)
    assert (container.status, container.stdout) == ("stopped", "")
    container.wait()


@needs_root
def test_a_create_hook_can_write_to_the_root_and_cannot_mount(runtime):
    container = runtime.container("cat /from-hook")
    container.config["hooks"] = {
        "createContainer": [hook("grep -c : /proc/net/dev > rootfs/from-hook")]}
    assert container.output() == "1\n"
    container.config["hooks"] = {"createContainer": [hook("mount -t tmpfs none rootfs/etc")]}
    result = container.run()
    assert result.stdout == "" and "it has changed a mount" in result.stderr
    assert not os.path.ismount(container.rootfs / "etc")


@pytest.mark.parametrize("command", ["run", "exec"])
def test_preserved_descriptors_reach_the_program(runtime, tmp_path, command):
    script = "cat <&3 >&4; (true <&5) 2>/dev/null || echo closed"
    container = runtime.container(script if command == "run" else IDLE)
    container.save()
    words = (["--bundle", container.bundle, container.id] if command == "run"
             else [container.start().id, "sh", "-c", script])
    plain = runtime.command
    runtime.command = ["sh", "-c", f'echo piped | "$@" 3<&0 4>{tmp_path}/out 5</dev/null', "sh",
                       *plain]
    assert runtime.check(command, "--preserve-fds", "2", *words) == "closed\n"
    runtime.command = plain
    assert (tmp_path / "out").read_text() == "piped\n"


@pytest.mark.parametrize("failing, message", [
    (hook("echo no good >&2; exit 3"), "hooks.prestart[0]: /bin/sh ended with status 3: no good"),
    (hook("sleep 600", timeout=1), "hooks.prestart[0]: /bin/sh ran past its timeout of 1 s"),
    ({"path": "/missing"}, "hooks.prestart[0]: /missing ended with status 127: No such file"),
])
def test_a_failing_hook_undoes_create(runtime, tmp_path, failing, message):
    container = runtime.container("touch /ran")
    container.config["hooks"] = {"prestart": [failing], "poststop": [hook(f"> {tmp_path}/undone")]}
    result = container.run()
    assert result.returncode == 1 and message in result.stderr
    assert (tmp_path / "undone").exists() and not (container.rootfs / "ran").exists()
    assert not list(runtime.root.iterdir())


def test_the_last_line_of_the_log_is_the_error(runtime, tmp_path):
    container = runtime.container()
    container.process["args"] = ['no"such\x1b']
    result = container.run("--log", tmp_path / "log", "--log-format", "json")
    entry = json.loads((tmp_path / "log").read_text().splitlines()[-1])
    assert (entry["level"], entry["msg"]) == (
        "error", 'process.args[0]: "no"such\x1b": executable file not found in $PATH')
    assert result.returncode == 1 and "\x1b" not in result.stderr


def test_the_flags_of_runsc(runtime, tmp_path):
    result = runtime.container("echo hi").run(
        "--platform=systrap", "-network=none", "--debug", "--strace=true",
        f"--debug-log={tmp_path}/logs/%ID%/")
    assert (result.returncode, result.stdout, result.stderr) == (0, "hi\n", "")
    [log] = (tmp_path / "logs" / "c1").iterdir()
    assert "write(" in log.read_text() and "level=debug" in log.read_text()


@pytest.mark.parametrize("arguments, message", [
    (["--network=host", "create", "x"], "--network=host is not supported"),
    (["--overlay", "list"], "unknown flag --overlay"),
    (["--debug=maybe", "list"], "--debug: expected true or false"),
    (["--log-format=xml", "list"], "--log-format: expected text or json"),
    (["create", "--preserve-fds", "1", "x"], "--preserve-fds: descriptor 3 is not open"),
    (["create", "--bundle"], "--bundle needs a value"),
    (["create", "--bundle", "/missing", "x"], "--bundle /missing: No such file"),
    (["state"], "usage: runsc-c state"),
    (["state", "../x"], "invalid container id"),
    (["state", "x" * 256], "use 1 to 255 letters"),
    (["delete", "--force", ".."], "invalid container id"),
    (["kill", "x", "SIGNOTHING"], "unknown signal"),
    (["migrate", "x"], "unknown command migrate"),
])
def test_a_bad_command_line(runtime, arguments, message):
    assert message in runtime.refusal(*arguments)


def test_spec_writes_a_configuration_that_runs(runtime):
    container = runtime.container()
    runtime.check("spec", "--bundle", container.bundle, "--", "hostname")
    assert "exists" in runtime.refusal("spec", cwd=container.bundle)
    container.config = json.loads((container.bundle / "config.json").read_text())
    container.config["process"]["terminal"] = False
    assert container.output() == "runsc-c\n"


def test_each_mount_option_of_features_is_taken(runtime):
    options = json.loads(runtime.check("features"))["mountOptions"]
    container = runtime.container("true")
    container.bind(container.bundle, "/mnt", *options)
    assert {"rbind", "rro", "noexec"} <= set(options) and container.run().returncode == 0


def test_state_of_a_newer_version_is_left_alone(runtime):
    container = runtime.container("true").start()
    container.wait()
    path = runtime.root / container.id / "state.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    assert "version 2 is newer" in runtime.refusal("delete", "--force", container.id)
    path.write_text(path.read_text()[:20])
    assert "not valid JSON" in runtime.refusal("state", container.id)
    runtime.check("delete", "--force", container.id)


def test_delete_spares_a_directory_that_is_not_a_containers(runtime):
    (runtime.root / "other").mkdir(parents=True)
    (runtime.root / "other" / "work").touch()
    runtime.refusal("delete", "--force", "other")
    (runtime.root / "other" / "work").unlink()


def test_a_reused_pid_is_not_taken_for_the_container(runtime):
    container = runtime.container("true").start()
    container.wait()
    path = runtime.root / container.id / "state.json"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        stored = json.loads(path.read_text())
        path.write_text(json.dumps(stored | {"pid": bystander.pid, "pidStartTime": 1}))
        assert container.status == "stopped"
        runtime.check("delete", "--force", container.id)
    assert bystander.returncode == 0


def test_the_death_of_any_host_process_ends_the_container(runtime):
    earlier = descendants()
    for victim in range(4):
        container = runtime.container("echo ready; exec sleep 600").start().wait_for("ready")
        # In the order of their start: the monitor, the launcher, the gofer and the sentry.
        started = sorted(descendants() - earlier, key=lambda pid: (pid < container.pid, pid))
        os.kill(started[victim], signal.SIGKILL)
        assert container.wait() == 128 + signal.SIGKILL
        assert container.status == "stopped"
        wait_until(lambda: descendants() <= earlier)


def test_delete_ends_a_sandbox_that_does_not_answer(runtime):
    earlier = descendants()
    container = runtime.container().start().wait_for("ready")
    for pid in descendants() - earlier:
        with contextlib.suppress(ProcessLookupError):  # a stub that has ended meanwhile
            os.kill(pid, signal.SIGSTOP)
    runtime.check("delete", "--force", container.id)
    assert descendants() <= earlier


@pytest.mark.parametrize("total", [10, pytest.param(200, marks=pytest.mark.slow)])
def test_containers_ten_at_a_time_leave_nothing(runtime, total):
    def cycle(container):
        container.start().wait_for("ready")
        runtime.check("delete", "--force", container.id)
        return container.wait()

    earlier, mounts = descendants(), Path("/proc/self/mountinfo").read_text()
    with ThreadPoolExecutor(10) as pool:
        statuses = set(pool.map(cycle, [runtime.container() for _ in range(total)]))
    assert statuses == {128 + signal.SIGKILL}
    assert descendants() <= earlier and not list(runtime.root.iterdir())
    assert Path("/proc/self/mountinfo").read_text() == mounts

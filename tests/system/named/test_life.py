"""How a named sandbox starts and ends, and what is left of it."""

import contextlib
import fcntl
import json
import os
import random
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.named import Box
from support.processes import all_below, is_running, status, wait_until

SERVER = "python3 -m http.server 8000"


def await_end(box):
    return wait_until(lambda: (listed := box.listed())["status"] in ("ended", "lost") and listed)


def test_removal_leaves_nothing(caller):
    box = caller.create()
    box.sh("sleep 300 &")
    processes = box.host_processes()
    assert box.listed() | {"created": None, "pid": None} == {
        "name": "box", "status": "running", "directory": str(caller.directory),
        "created": None, "pid": None, "message": None, "changes": None}
    assert box.do("rm") == "" and box.listed() is None
    assert not any(map(is_running, processes[1:]))
    wait_until(lambda: not is_running(processes[0]))
    assert list((caller.state / "sandboxes").iterdir()) == []


def test_create_keeps_none_of_the_callers_descriptors(sentry):
    reader, writer = os.pipe()
    sentry.create(pass_fds=[writer])
    os.close(writer)
    assert os.read(reader, 1) == b""


def test_one_of_many_creators_gets_the_name(sentry):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: sentry.command("create", "box").returncode, range(8)))
    assert sorted(results) == [0] + [125] * 7
    assert Box(sentry, "box").sh("echo ran") == "ran\n"


def test_rm_does_what_it_can_and_names_the_rest(sentry):
    sentry.create(name="a"), sentry.create(name="b")
    result = sentry.command("rm", "a", "absent", "b")
    assert result.returncode == 125 and "absent" in result.stderr
    assert sentry.command("ls", "-q").stdout == ""


def test_rm_keeps_unapplied_changes_unless_it_is_forced(sentry):
    box = sentry.create()
    box.sh("echo work > file")
    result = sentry.command("rm", "box")
    assert result.returncode == 125 and "unapplied changes" in result.stderr
    assert box.sh("cat file") == "work\n"
    box.do("rm", "--force")
    assert box.listed() is None and not (sentry.directory / "file").exists()


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_rm_saves_where_create_was_told_to(sentry, tmp_path_factory, force):
    saved = tmp_path_factory.mktemp("saved")
    box = sentry.create("--changes", saved)
    box.sh("echo work > file")
    box.do("rm", *force)
    assert sentry.command("apply", saved).returncode == 0
    assert (sentry.directory / "file").read_text() == "work\n"


def test_a_command_is_told_when_the_sandbox_is_removed_under_it(sentry):
    box = sentry.create()
    process = box.start("echo ready; exec sleep 300")
    box.do("rm")
    assert process.communicate(timeout=30)[1] == \
        "sentry: the sandbox box has ended: it was removed\n"
    assert process.returncode == 125


@pytest.mark.parametrize("flags, script, exit_status, reason", [
    (["--idle-timeout", "500ms"], "true", 0, "unused for 500ms"),
    (["--timeout", "2s"], "sleep 300", 124, "timed out after 2s"),
    (["--max-output", "1K"], "yes", 137, "printed more than 1K"),
    ([], "true", 0, "SIGTERM"),
])
def test_every_orderly_end_saves_the_changes(sentry, flags, script, exit_status, reason):
    box = sentry.create(*flags)
    assert box.shell(f"echo work > file; {script}").returncode == exit_status
    if not flags:
        # A host that shuts down sends it to every process.
        for pid in box.host_processes():
            # The first signal may have ended the others already.
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
    listed = await_end(box)
    assert listed["status"] == "ended" and reason in listed["message"]
    assert listed["changes"] in sentry.command("ls").stdout
    for words in (["exec", "box", "true"], ["rm", "box"], ["create", "box"]):
        result = sentry.command(*words)
        assert result.returncode == 125 and listed["changes"] in result.stderr
    assert sentry.command("apply", listed["changes"]).returncode == 0
    assert (sentry.directory / "file").read_text() == "work\n"
    assert "unapplied" not in box.listed()["message"] and box.do("rm") == ""


def test_a_name_is_free_again_once_nothing_is_left_to_lose(sentry):
    await_end(sentry.create("--idle-timeout", "50ms"))
    assert sentry.create().sh("echo ran") == "ran\n"


def test_create_waits_for_a_launcher_that_has_ended_to_exit(sentry):
    box = sentry.create("--idle-timeout", "50ms")
    await_end(box)
    with open(box.path / "lock", "r+") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)  # as that launcher does
        creator = sentry.start_command("create", "box")
        time.sleep(0.2)
    assert creator.wait(60) == 0


def test_a_command_that_is_waited_for_is_use_and_a_detached_one_is_not(sentry):
    box = sentry.create("--idle-timeout", "700ms")
    assert box.sh("sleep 300 & sleep 1.5; echo done") == "done\n"
    assert "--idle-timeout" in await_end(box)["message"]


def test_a_connection_is_use(sentry):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    box = sentry.create("--idle-timeout", "1s", "--publish", f"127.0.0.1:{port}:8000")
    waiter = box.start(f"{SERVER} & until curl -so /dev/null localhost:8000; do sleep .05; done; "
                       "echo ready; cat")
    with socket.create_connection(("127.0.0.1", port)) as visitor:
        waiter.communicate(timeout=30)
        time.sleep(2.5)
        visitor.sendall(b"GET / HTTP/1.0\r\n\r\n")
        assert visitor.recv(12).startswith(b"HTTP/1.0 200")
    assert "--idle-timeout" in await_end(box)["message"]


def test_limits_and_the_record_cover_the_whole_life(sentry, tmp_path_factory):
    record = tmp_path_factory.mktemp("record")
    box = sentry.create("--max-output", "1K", "--disk", "1M", "--audit", record / "audit",
                        "--report", record / "report")
    box.sh("head -c 700K /dev/zero > /tmp/first")
    for _ in range(2):
        result = box.shell("head -c 700K /dev/zero > /tmp/second 2>&-")
        assert "raise it with --disk" in result.stderr
    first, second = (box.exec("head", "-c", "600", "/dev/zero") for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 137) and len(second.stdout) < 600
    assert second.stderr.count("--max-output") == 1
    await_end(box)
    events = [json.loads(line) for line in (record / "audit").read_text().splitlines()]
    assert [event["event"] for event in (events[0], events[-1])] == ["start", "end"]
    assert sum(event["event"] == "exec" and event["argv"][0] == "head" for event in events) == 5
    report = json.loads((record / "report").read_text())
    assert (report["reason"], report["limits_hit"]) == ("max-output", ["disk", "max-output"])


def test_the_report_says_that_it_was_removed(sentry, tmp_path_factory):
    report = tmp_path_factory.mktemp("record") / "report"
    sentry.create("--report", report).do("rm")
    assert json.loads(report.read_text()).items() >= {"status": 0, "reason": "removed"}.items()


@pytest.mark.parametrize("victim", ["sentry: box", "sentry-kernel", "sentry-gofer"])
def test_after_a_kill_the_changes_are_said_to_be_lost(sentry, victim):
    box = sentry.create()
    process = box.start("echo work > file; echo ready; exec sleep 300")
    processes = box.host_processes()
    os.kill(box.host_process(victim), signal.SIGKILL)
    assert process.wait(timeout=30) == 125 and "box" in process.stderr.read()
    listed = await_end(box)
    assert listed["status"] == "lost" and "changes were lost" in listed["message"]
    wait_until(lambda: not any(map(is_running, processes)))
    assert sentry.command("create", "box").returncode == 125
    result = sentry.command("rm", "box")
    assert result.returncode == 0 and "lost" in result.stderr and not box.path.exists()


def test_a_sandbox_that_can_start_no_more_programs_ends_in_order(sentry):
    box = sentry.create()
    box.sh("echo work > file")
    os.kill(all_below(box.host_process("sentry-kernel"))[0], signal.SIGKILL)
    assert await_end(box)["changes"] and "was killed on the host" in box.do("logs")


@pytest.mark.parametrize("contents", ["", None])
def test_what_a_reboot_leaves_is_lost_and_can_be_removed(sentry, contents):
    """The launcher's pid now belongs to another process, or the state never reached the disk."""
    box = sentry.create()
    state = json.loads((box.path / "state.json").read_text())
    os.kill(state["launcher"], signal.SIGKILL)
    await_end(box)
    (box.path / "state.json").write_text(
        json.dumps(state | {"launcher": os.getpid()}) if contents is None else contents)
    assert box.listed()["status"] == "lost"
    box.do("rm")
    assert not box.path.exists()


def test_a_running_sandbox_whose_state_is_damaged_can_be_removed(sentry):
    box = sentry.create()
    processes = box.host_processes()
    (box.path / "state.json").write_text("{")
    box.do("rm", "--force")
    wait_until(lambda: not any(map(is_running, processes)))


def test_force_removes_a_sandbox_whose_launcher_is_stopped(sentry):
    box = sentry.create()
    processes = box.host_processes()
    os.kill(processes[0], signal.SIGSTOP)
    assert box.listed()["status"] == "running"
    box.do("rm", "--force")
    wait_until(lambda: not any(map(is_running, processes)))


def test_the_state_of_a_later_release_is_refused_by_name(sentry):
    box = sentry.create()
    state = box.path / "state.json"
    ours = state.read_text()
    state.write_text('{"version": 2}')
    result = sentry.command("ls")
    state.write_text(ours)
    assert result.returncode == 125 and "box/state.json" in result.stderr


def test_a_kill_at_any_step_leaves_a_true_list_and_a_way_to_clean_up(sentry):
    box, chance = Box(sentry, "box"), random.Random(1)
    seen = set()
    for step in ["create", "rm"] * 25:
        if step == "rm":
            sentry.create()
            seen.update(box.host_processes())
        process = sentry.start_command(step, "box")
        time.sleep(chance.uniform(0, 0.012))
        family = [process.pid, *all_below(process.pid)]
        seen.update(family)
        if is_running(victim := chance.choice(family)):
            subprocess.run(["kill", "-KILL", str(victim)], capture_output=True)
        process.communicate(timeout=30)
        # A sandbox that is listed as running must work, unless it is just then ending.
        wait_until(lambda: (listed := box.listed()) is None
                   or listed["status"] in ("ended", "lost", "incomplete")
                   or box.exec("true").returncode == 0)
        if box.listed():
            sentry.command("rm", "box")
        assert box.listed() is None and not box.path.exists()
    wait_until(lambda: not any(map(is_running, seen)))


def test_an_idle_sandbox_never_wakes(sentry):
    box = sentry.create()
    box.sh("true")
    threads = [task.name for pid in box.host_processes()
               for task in Path(f"/proc/{pid}/task").iterdir()]

    def stays_asleep():
        def switches():
            return [status(thread)["voluntary_ctxt_switches"] for thread in threads
                    if is_running(thread)]
        before = switches()
        time.sleep(1.2)
        return switches() == before

    wait_until(stays_asleep, 20)


def test_the_state_is_private_and_no_guest_sees_it(caller):
    box = caller.create("--rw", caller.base)
    assert box.path.stat().st_mode & 0o777 == 0o700
    assert box.shell(f"ls {box.path}").returncode != 0
    assert caller.shell(f"ls {box.path}", "--rw", caller.base).returncode != 0


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second user")
def test_another_user_cannot_control_it_even_through_an_opened_directory(caller):
    box = caller.create()
    for path in (caller.state, box.path.parent, box.path, box.path / "control"):
        path.chmod(0o777)
    script = ("import socket, sys; peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); "
              "peer.connect(sys.argv[1]); peer.settimeout(30); print(peer.recv(1))")
    result = subprocess.run(["/usr/bin/python3", "-c", script, box.path / "control"], user=34567,
                            capture_output=True, text=True, cwd="/")
    assert result.stdout == "b''\n", result.stderr

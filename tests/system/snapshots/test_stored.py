"""Snapshots away from where they were made, and getting files out of them."""

import ctypes
import json
import os
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from support.images import BASE, Image, Store
from support.named import Box
from support.processes import wait_until
from support.snapshots import ask, refusal, settle_in, snapshot, succeed

# Offsets in struct saved_machine.
CPU_FEATURES, CLOCKS = 16, 80


def as_from_another_machine(path, offset, data):
    state = bytearray((path / "state").read_bytes())
    state[offset:offset + len(data)] = data
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    xxh3.restype, xxh3.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    manifest = json.loads((path / "snapshot.json").read_text())
    manifest["files"]["state"]["xxh3"] = f"{xxh3(bytes(state), len(state)):016x}"
    for name, content in ("state", state), ("snapshot.json", json.dumps(manifest).encode()):
        (path / name).unlink()
        (path / name).write_bytes(content)


def test_a_missing_feature_of_the_cpu_is_refused(sentry):
    path = snapshot(sentry.create())
    as_from_another_machine(path, CPU_FEATURES, b"\xff" * 4)
    assert "this CPU lacks a feature" in refusal(sentry, "create", "--from", path, "copy")


def test_the_monotonic_clock_does_not_step_back_on_a_host_that_started_later(sentry):
    path = snapshot(settle_in(sentry.create(), "time.monotonic()"))
    later = time.clock_gettime_ns(time.CLOCK_BOOTTIME) + 10**15
    as_from_another_machine(path, CLOCKS, struct.pack("3q", later, later, later))
    succeed(sentry, "create", "--from", path, "copy")
    code = (f"import time; time.sleep(0.01); print(0 < time.monotonic_ns() - {later} < 10**12, "
            f"0 < time.time() - {time.time()} < 600)")
    copy = Box(sentry, "copy")
    assert ask(copy, code) == "True True"
    assert copy.exec("python3", "-c", code).stdout == "True True\n"


def test_changes_that_were_rolled_back_stay_undone_after_a_kill(sentry):
    box = sentry.create()
    box.sh("touch kept")
    path = snapshot(box)
    box.sh("touch undone")
    succeed(sentry, "rollback", box.name, path)
    os.kill(box.listed()["pid"], signal.SIGKILL)
    wait_until(lambda: box.listed()["status"] != "running")
    changes = box.do("diff", "--sandbox")
    assert "kept" in changes and "undone" not in changes


def test_a_snapshot_of_format_1_still_opens(sentry, tmp_path_factory):
    """It has keeper.c waiting. Its copy of the vDSO is zeroed, so it is as from another kernel."""
    archive = Path(__file__).with_name("format-1.tar.gz")
    root, path = tmp_path_factory.mktemp("root"), tmp_path_factory.mktemp("old") / "format-1"
    subprocess.run(["tar", "-xf", archive, "-C", path.parent], check=True)
    succeed(sentry, "cp", "--from", path, "/tmp/note", "note")
    assert (sentry.directory / "note").read_text() == "from format 1\n"
    result = sentry.command("create", "--from", path, "--verify", "--rootfs", root, "old", cwd="/")
    if "CPU" in result.stderr:
        pytest.skip(result.stderr)
    assert result.returncode == 0, result.stderr
    assert Box(sentry, "old").exec("/tmp/keeper", "ask").stdout == (
        "memory: kept\nfile: kept\npipe: kept\n")


def test_files_come_out_although_a_restore_is_refused(sentry, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    (sentry.directory / "old").write_text("first\n")
    box = settle_in(sentry.create("--ro", data))
    box.sh("echo second >> old; echo result > /tmp/result")
    path = snapshot(box)
    succeed(sentry, "rm", "--force", box.name)
    assert "--ro" in refusal(sentry, "create", "--from", path, "copy")
    assert "+second" in succeed(sentry, "diff", path)
    succeed(sentry, "apply", path)
    succeed(sentry, "cp", "--from", path, "/tmp/result", ".")
    assert (sentry.directory / "old").read_text() == "first\nsecond\n"
    assert (sentry.directory / "result").read_text() == "result\n"
    assert json.loads(succeed(sentry, "ls", "--json"))["sandboxes"] == []


def test_a_diff_that_is_killed_leaves_no_sandbox(sentry):
    box = sentry.create()
    box.sh("seq 100000 > long")
    diff = sentry.start_command("diff", snapshot(box))
    diff.stdout.readline()
    diff.kill()
    wait_until(lambda: succeed(sentry, "ls", "--quiet") == "box\n")


def test_one_from_an_image_needs_only_that_image(sentry):
    store = Store(sentry)
    store.add(Image(BASE))
    box = sentry.create("--image", "test")
    box.sh("mkfifo /fifo; (word=kept; echo $word > /fifo) &")
    path = snapshot(box)
    succeed(sentry, "rm", "--force", box.name)
    store.do("image", "rm", "test")
    assert "add --image" in refusal(sentry, "create", "--from", path, "copy")
    store.add(Image(BASE))
    succeed(sentry, "create", "--from", path, "copy")
    assert Box(sentry, "copy").sh("cat /fifo") == "kept\n"


def test_a_process_keeps_its_namespaces(sentry):
    box = settle_in(sentry.create())
    box.sh("mkfifo /tmp/in /tmp/out; unshare -Urpfmnu --mount-proc sh -c '"
           "hostname inner; echo > /tmp/out; read line < /tmp/in; "
           "echo $$ $(id -u) $(hostname) > /tmp/out' & cat /tmp/out")
    succeed(sentry, "suspend", box.name)
    assert box.sh("echo > /tmp/in; cat /tmp/out") == "1 0 inner\n"
    assert ask(box, "print(socket.gethostname())") != "inner"


def test_a_rollback_that_could_not_be_undone_is_not_begun(sentry):
    box = settle_in(sentry.create(), "step = 'earlier'")
    sound, foreign = snapshot(box), snapshot(box, "foreign")
    as_from_another_machine(foreign, CPU_FEATURES, b"\xff" * 4)
    box.sh("echo present > /tmp/file")
    assert "this CPU lacks a feature" in refusal(sentry, "rollback", "box", foreign)
    ask(box, """
import subprocess
step, child = 'present', subprocess.Popen(["sleep", "600"])
assert ctypes.CDLL(None).ptrace(0x4206, child.pid, 0, 0) == 0
""")
    message = refusal(sentry, "rollback", "box", foreign)
    assert box.sh("cat /tmp/file") == "present\n" and ask(box, "print(step)") == "present"
    assert "(sleep) is traced by ptrace" in message
    ask(box, "child.kill(); child.wait()")
    succeed(sentry, "rollback", "box", sound)
    assert ask(box, "print(step)") == "earlier"

"""runsc-c checkpoint and restore, with the flags that containerd gives."""

import os
import select
import socket
import subprocess

import pytest
from support.bundles import attended_runtime

from oci.test_exec import Console

COUNTER = "n=0; trap 'n=$((n + 1)); echo $n' USR1; trap 'exit 7' TERM; echo ready\n" \
          "while :; do sleep 600 & wait; done"


@pytest.fixture
def runtime(tmp_path):
    yield from attended_runtime(tmp_path)


def checkpoint(container, *flags):
    path = container.bundle / "image"
    container.runtime.check("checkpoint", "--image-path", path, "--work-path", container.bundle,
                            *flags, container.id)
    return path


def restore(container, path, *flags):
    with open(container.bundle / "out", "w") as out, open(container.bundle / "err", "w") as err:
        result = container.runtime.call(
            "restore", "--image-path", path, "--work-path", container.bundle, "--detach",
            "--pid-file", container.bundle / "pid", "-no-subreaper", "--bundle", container.bundle,
            *flags, container.id, stdout=out, stderr=err)
    assert result.returncode == 0, container.stderr
    container.pid = int((container.bundle / "pid").read_text())


def test_a_container_goes_on_with_new_streams(runtime):
    container = runtime.container(COUNTER).start().wait_for("ready")
    runtime.check("kill", container.id, "USR1")
    container.wait_for("1\n")
    path = checkpoint(container, "--ext-unix-sk", "--file-locks")
    container.wait()
    assert runtime.check("list", "--quiet") == ""
    restore(container, path)
    assert container.status == "running"
    runtime.check("kill", container.id, "USR1")
    assert container.wait_for("\n").stdout == "2\n"
    assert container.shell("cat /proc/1/comm") == "sh\n"
    runtime.check("kill", container.id, "TERM")
    assert container.wait() == 7


def test_a_copy_reads_its_own_input_while_the_original_runs_on(runtime):
    container = runtime.container("word=kept; echo ready; read line; echo $word $line; exit 3")
    container.save()
    with subprocess.Popen([*runtime.command, "run", "--bundle", container.bundle, container.id],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as original:
        assert original.stdout.readline() == "ready\n"
        path = checkpoint(container, "--leave-running")
        copy = runtime.call("restore", "--image-path", path, "--bundle", container.bundle, "copy",
                            input="second\n")
        assert original.communicate("first\n")[0] == "kept first\n"
    assert (copy.returncode, copy.stdout) == (3, "kept second\n"), copy.stderr


def test_streams_that_were_sockets_are_replaced_too(runtime):
    container = runtime.container("echo ready; read line; echo got $line")
    container.save()
    ours, its = socket.socketpair()
    with ours, its:
        runtime.check("run", "--detach", "--bundle", container.bundle, container.id,
                      stdin=its, stdout=its, stderr=its)
        assert ours.recv(100) == b"ready\n"
        words = ("restore", "--image-path", checkpoint(container, "--leave-running"),
                 "--bundle", container.bundle, "copy")
        assert runtime.check(*words, input="piped\n") == "got piped\n"
        with open(container.bundle / "out", "w") as out:
            runtime.check(*words, input="filed\n", stdout=out)
        assert container.stdout == "got filed\n"


def test_a_restore_that_fails_sends_no_terminal(runtime, tmp_path, tmp_path_factory):
    """It may be tried again, and an engine accepts only one."""
    container = runtime.container()
    container.bind(tmp_path, "/data", "ro")
    path = checkpoint(container.start().wait_for("ready"))
    container.wait()
    container.config["mounts"].pop()
    container.process["terminal"] = True
    container.save()
    console = Console(tmp_path_factory.mktemp("console"))
    with console.listener:
        assert "cannot mount /data again" in runtime.refusal(
            "restore", "--image-path", path, "--console-socket", console.path,
            "--bundle", container.bundle, container.id)
        assert not select.select([console.listener], [], [], 0)[0]


def test_a_shell_gets_a_new_terminal(runtime, tmp_path_factory):
    container = runtime.container()
    container.process |= {"args": ["sh"], "terminal": True}
    first, second = (Console(tmp_path_factory.mktemp("console")) for _ in range(2))
    container.create("--console-socket", first.path).start()
    first.accept()
    os.write(first.master, b"n=6; echo $((n * 2))\r")
    first.expect(b"12")
    path = checkpoint(container)
    container.wait()
    restore(container, path, "--console-socket", second.path)
    second.accept()
    os.write(second.master, b"echo $((n * 7)); exit 4\r")
    assert b"42" in second.read_all()
    assert container.wait() == 4


def test_a_failure_names_its_cause_and_leaves_nothing(runtime, tmp_path):
    container = runtime.container()
    container.bind(tmp_path, "/data", "ro")
    container.create()
    assert "it is created" in runtime.refusal("checkpoint", container.id, cwd=tmp_path)
    path = checkpoint(container.start().wait_for("ready"))
    container.wait()
    container.config["mounts"].pop()
    container.save()
    words = ["restore", "--bundle", container.bundle, container.id, "--image-path"]
    assert "cannot mount /data again" in runtime.refusal(*words, path)
    assert "it is no snapshot" in runtime.refusal(*words, tmp_path)
    assert runtime.check("list", "--quiet") == ""

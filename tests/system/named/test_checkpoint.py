"""A named sandbox's changes survive a SIGKILL, as of its last finished command."""

import json
import os
import signal

import pytest

from support.processes import wait_until


def kill(box, victim="sentry: box"):
    os.kill(box.host_process(victim), signal.SIGKILL)
    return wait_until(lambda: (listed := box.listed())["status"] != "running" and listed)


def files_of(directory):
    return {path.name: path.read_text() for path in directory.iterdir()}


@pytest.mark.parametrize("victim", ["sentry: box", "sentry-kernel", "sentry-gofer"])
def test_they_can_be_applied(sentry, victim):
    (sentry.directory / "old").write_text("old")
    box = sentry.create()
    box.sh("echo one > kept; echo one > undone")
    for script in ("rm undone", "mv old renamed", "echo two >> kept", "chmod 700 kept"):
        box.sh(script)
    box.start("echo late > kept; echo ready; exec sleep 300")
    listed = kill(box, victim)
    assert listed["status"] == "ended" and "after its last finished command" in listed["message"]
    assert [sentry.command(word, "box").returncode for word in ("rm", "create")] == [125, 125]
    assert sentry.command("apply", "--sandbox", "box").returncode == 0
    assert files_of(sentry.directory) == {"kept": "one\ntwo\n", "renamed": "old"}
    assert (sentry.directory / "kept").stat().st_mode & 0o777 == 0o700
    box.do("rm")


def test_they_outlast_a_suspension(sentry):
    box = sentry.create()
    box.sh("echo one > kept")
    box.do("suspend")
    box.do("resume")
    assert kill(box)["status"] == "ended"
    assert sentry.command("apply", "--sandbox", "box").returncode == 0
    assert files_of(sentry.directory) == {"kept": "one\n"}


def test_only_what_has_changed_is_saved_again(sentry):
    def saved():
        return {path.stat().st_size: path.stat().st_ino
                for path in (box.path / "checkpoint").glob("*/*")}

    box = sentry.create()
    box.sh("echo > /tmp/elsewhere")
    assert not (box.path / "checkpoint").exists()
    box.sh("yes | head -c 200000 > same; yes | head -c 300000 > rewritten; echo > small")
    first = saved()
    box.sh("cat same small; ls -l")
    assert saved() == first
    box.sh("printf N | dd of=rewritten conv=notrunc")
    assert saved()[200000] == first[200000] and saved()[300000] != first[300000]
    assert len(list((box.path / "checkpoint-contents").iterdir())) == 2
    kill(box)
    assert sentry.command("apply", "--sandbox", "box").returncode == 0
    assert files_of(sentry.directory) == {
        "same": "y\n" * 100000, "rewritten": "N\n" + "y\n" * 149999, "small": "\n"}


def test_a_store_through_a_mapping_is_seen(sentry):
    box = sentry.create()
    process = box.start("""head -c 200000 /dev/zero > mapped; exec python3 -uc 'if 1:
        import mmap
        with open("mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
            print(); input(); mapped[:3] = b"new"'""")
    box.sh("true")
    process.communicate("\n")
    kill(box)
    assert sentry.command("apply", "--sandbox", "box").returncode == 0
    assert files_of(sentry.directory)["mapped"].startswith("new")


def test_what_was_applied_is_not_offered_again(sentry):
    box = sentry.create()
    box.sh("echo work > file")
    assert sentry.command("apply", "--sandbox", "box").returncode == 0
    assert kill(box)["changes"] is None


def test_one_from_before_a_restart_may_be_torn(sentry):
    box = sentry.create()
    box.sh("echo work > file")
    kill(box)
    label = box.path / "checkpoint/checkpoint.json"
    label.write_text(json.dumps(json.loads(label.read_text()) | {"boot": "an earlier one"}))
    assert box.listed()["status"] == "lost"

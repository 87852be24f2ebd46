"""A named sandbox, when its launcher or a command on it is killed, or the disk is full."""

import os
import random
import shutil
import signal

import pytest

from support.faults import (FULL_DISK, Moments, assert_orderly, each_shortage, growing_room,
                            rounds)
from support.named import Box
from support.processes import wait_until
from support.snapshots import succeed

COMMANDS = {
    "exec": ["exec", "box", "--", "sh", "-c", "echo more > more"],
    "apply": ["apply", "--sandbox", "box"],
    "snapshot": ["snapshot", "box", "../saves/new"],
    "fork": ["fork", "box", "copy"],
    "suspend": ["suspend", "box"],
    "resume": ["resume", "box"],
    "rollback": ["rollback", "box", "../saves/old"],
}
each_command = pytest.mark.parametrize("command", COMMANDS)


class Scene:
    """A sandbox with a process, a file of its own and an unapplied change, ready for a command.

    `reach` gives the name by which the test reaches a path.
    """

    def __init__(self, sentry, command, reach=lambda path: path):
        self.sentry, self.command = sentry, command
        self.project, self.state = reach(sentry.directory), reach(sentry.state)
        self.saves = self.project.parent / "saves"
        self.saves.mkdir()
        self.box = sentry.create()
        self.box.sh("echo own > /tmp/own; echo work > work; sleep 3000 >/dev/null 2>&1 &")
        wait_until(lambda: "sleep 3000" in self.box.commands())
        if command == "rollback":
            succeed(sentry, "snapshot", "box", "../saves/old")
        if command == "resume":
            self.box.do("suspend")

    def assert_whole(self, box):
        assert box.sh("cat /tmp/own work") == "own\nwork\n"
        assert "sleep 3000" in box.commands()

    def assert_result_is_whole_or_absent(self, succeeded):
        copy = Box(self.sentry, "copy")
        if self.command == "snapshot" and (succeeded or (self.saves / "new").exists()):
            succeed(self.sentry, "create", "--from", "../saves/new", "--verify", "copy")
            self.assert_whole(copy)
        if self.command == "fork" and succeeded:
            self.assert_whole(copy)
        if self.command == "apply" and (succeeded or (self.project / "work").exists()):
            assert (self.project / "work").read_text() == "work\n"

    def assert_a_repeat_leaves_no_scraps(self):
        wait_until(lambda: self.sentry.command("rm", "--force", "copy").returncode != 0)
        shutil.rmtree(self.saves / "new", ignore_errors=True)
        succeed(self.sentry, *COMMANDS[self.command])
        self.box.do("resume")
        assert {path.name for path in self.saves.iterdir()} <= {"old", "new"}
        assert {path.name for path in self.project.iterdir()} <= {"work", "more"}
        assert [path for pattern in ("**/manifest.json", "**/*partial*", "**/saves/*")
                for path in self.state.glob(pattern)] == []

    def clear(self, family):
        def remove_all():
            if names := succeed(self.sentry, "ls", "--quiet").split():
                succeed(self.sentry, "rm", "--force", *names)
            return not family.living()

        # What a killed command has started may still be making a sandbox.
        wait_until(remove_all, 30)
        remove_all()
        assert list(self.state.glob("sandboxes/*")) == []
        shutil.rmtree(self.saves)
        for path in self.project.iterdir():
            path.unlink()


@pytest.fixture
def roomy(sentry):
    sentry.directory /= "project"
    sentry.directory.mkdir()
    return sentry


@each_command
@rounds(1, 60)
def test_a_command_is_killed(roomy, family, command, rounds):
    moments = Moments(random.Random())
    for _ in range(rounds):
        scene = Scene(roomy, command)
        process = roomy.start_command(*COMMANDS[command])
        result = moments.interrupt(process, lambda: process.returncode is None and process.pid)
        # The sandbox may still be carrying out a request to suspend itself.
        wait_until(lambda: scene.box.exec("true").returncode == 0, 30)
        scene.assert_whole(scene.box)
        scene.assert_result_is_whole_or_absent(result.returncode == 0)
        wait_until(lambda: not any(" fork " in title for title in family.titles().values()))
        scene.assert_a_repeat_leaves_no_scraps()
        scene.clear(family)


@each_command
@rounds(1, 60)
def test_the_launcher_is_killed_under_a_command(roomy, family, command, rounds):
    moments = Moments(random.Random())
    for _ in range(rounds):
        scene = Scene(roomy, command)
        process = roomy.start_command(*COMMANDS[command])
        result = moments.interrupt(process, lambda: scene.box.listed()["pid"])
        assert_orderly(result)
        assert result.returncode in (0, 125), result.stderr
        scene.assert_result_is_whole_or_absent(result.returncode == 0)
        if scene.box.exec("true").returncode == 0:
            scene.assert_whole(scene.box)
        wait_until(lambda: roomy.command("apply", "--sandbox", "box").returncode == 0
                   or scene.box.listed()["status"] == "lost")
        assert (scene.project / "work").read_text() == "work\n"
        if command == "exec" and result.returncode == 0:
            assert (scene.project / "more").read_text() == "more\n", result.stderr
        scene.clear(family)


@each_command
@each_shortage
def test_the_disk_is_full_under_a_command(cramped, family, command, unit, growth):
    for room in growing_room(growth):
        scene = Scene(cramped, command, cramped.outside)
        with cramped.left_with(unit, room):
            result = cramped.command(*COMMANDS[command])
        assert_orderly(result)
        is_clean = (result.returncode, result.stderr) == (0, "")
        assert is_clean or FULL_DISK.search(result.stderr), result.stderr
        scene.assert_whole(scene.box)
        scene.assert_result_is_whole_or_absent(result.returncode == 0)
        scene.assert_a_repeat_leaves_no_scraps()
        scene.clear(family)
        if is_clean:
            break


@each_shortage
def test_the_disk_is_full_under_create(cramped, family, unit, growth):
    for room in growing_room(growth):
        with cramped.left_with(unit, room):
            result = cramped.command("create", "box")
        if result.returncode == 0:
            break
        assert result.returncode == 125 and FULL_DISK.search(result.stderr), result.stderr
        assert succeed(cramped, "ls", "--quiet") == ""
        family.assert_gone()
    assert Box(cramped, "box").sh("echo ran") == "ran\n"


@each_shortage
def test_the_disk_is_full_as_a_sandbox_ends(cramped, family, unit, growth):
    for room in growing_room(growth):
        scene = Scene(cramped, "exec", cramped.outside)
        with cramped.left_with(unit, room):
            os.kill(scene.box.listed()["pid"], signal.SIGTERM)
            family.assert_gone()
        listed = scene.box.listed()
        succeed(cramped, "apply", "--sandbox", "box")
        assert (scene.project / "work").read_text() == "work\n"
        scene.clear(family)
        if listed["changes"].endswith("/changes"):
            break


def test_a_pause_that_cannot_be_recorded_is_refused(cramped):
    box = cramped.create()
    with cramped.left_with("blocks", 0):
        result = cramped.command("pause", "box")
    assert result.returncode == 125 and FULL_DISK.search(result.stderr), result.stderr
    assert box.listed()["status"] == "running" and box.sh("echo ran") == "ran\n"


@pytest.mark.parametrize("unit", ["blocks", "files"])
@pytest.mark.parametrize("command", ["exec", "resume"])
def test_rm_makes_room_on_a_full_disk(cramped, family, command, unit):
    scene = Scene(cramped, command, cramped.outside)
    with cramped.left_with(unit, 0):
        scene.box.do("rm", "--force")
    assert list(scene.state.glob("sandboxes/*")) == []
    family.assert_gone()

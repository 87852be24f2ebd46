"""`sentry diff --sandbox` and `sentry apply --sandbox`, while the sandbox runs."""

import os
import random
import signal
import subprocess
from pathlib import Path

import pytest

from files import random_editor
from files.test_changes import RANDOM_EDITS
from files.test_concurrent_edits import (SEEDS, apply_all_but_conflicts, ask,
                                         assert_nothing_is_lost, edit_in_turns)
from support.processes import wait_until
from support.saved_changes import copy_of, on_host, snapshot

NAME = "box"
VIEW = "find . -printf '%p %y %m %l\\n' -type f -exec cksum {} + | sort"


class Box:
    """A named sandbox on the project."""

    def __init__(self, sentry, *flags):
        self.sentry, self.named = sentry, sentry.create(*flags, name=NAME)
        self.sh = self.named.sh

    def start(self, *command):
        return self.sentry.start_command("exec", NAME, "--", *command, stdin=subprocess.PIPE)

    def summary(self):
        result = self.sentry.command("diff", "--summary", "--sandbox", NAME)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    def apply(self, *flags):
        result = self.sentry.command("apply", "--sandbox", NAME, *flags)
        assert (result.returncode, result.stderr) == (0, ""), result.stderr
        return result.stdout


@pytest.fixture
def box(sentry, project):
    return Box(sentry)


def test_what_was_applied_is_no_longer_a_change(box, project):
    box.sh("echo one >> src/a; echo new > new; rm numbers; mv src/deep deep")
    assert box.summary() == box.summary() == [
        "rename deep (from src/deep)", "create new (file 644)", "delete numbers (file 644)",
        "modify src/a"]
    assert box.apply("--dry-run") == "would apply 5 changes\n" and (project / "numbers").exists()
    assert box.apply() == "applied 5 changes\n"
    assert box.summary() == [] and box.apply() == "applied 0 changes\n"

    box.sh("echo two >> src/a; rm new; echo back > numbers; echo more >> deep/b; ! test -e new")
    assert box.summary() == ["modify deep/b", "delete new (file 644)", "create numbers (file 644)",
                             "modify src/a"]
    box.apply()
    assert (project / "src/a").read_text() == "a\none\ntwo\n" and not (project / "new").exists()


def test_what_was_applied_follows_the_host_again(box, sentry, project):
    box.sh("echo guest > src/a; mkdir new; echo guest > new/f; rm numbers")
    box.apply()
    on_host(sentry, "sed -i s/guest/host/ src/a; rm -r new; echo back > numbers")
    assert box.sh("cat src/a numbers; ! test -e new") == "host\nback\n"
    box.sh("echo guest >> src/a")
    box.apply()
    assert (project / "src/a").read_text() == "host\nguest\n"


@pytest.mark.parametrize("resolution", ["guest", "host"])
def test_a_conflict_lasts_until_the_two_sides_agree(box, sentry, project, resolution):
    box.sh("echo first > src/a")
    box.apply()
    on_host(sentry, "echo host > src/a")
    box.sh("echo guest > src/a; echo new > new")
    assert sentry.command("apply", "--sandbox", NAME).returncode == 1
    assert not (project / "new").exists()
    box.apply("--skip", "src/a")
    assert box.summary()[0] == "modify [conflict] src/a"
    box.sh("echo host > src/a") if resolution == "host" else on_host(sentry, "echo guest > src/a")
    assert box.apply() == "applied 0 changes\n"
    box.sh("echo later >> src/a")
    box.apply()
    assert (project / "src/a").read_text() == f"{resolution}\nlater\n"


BUSY_PROGRAM = """if 1:
    import ctypes, mmap, os, select, socket, sqlite3
    os.rename("src", "lib"); os.mkdir("new"); os.chdir("new")
    log, moved = open("log", "ab", 0), open("../lib/deep/b")
    database = sqlite3.connect("data.db", isolation_level=None)
    database.execute("pragma journal_mode=wal"); database.execute("create table t(x)")
    with open("mapped", "w+b") as file:
        file.truncate(4); mapped = mmap.mmap(file.fileno(), 4)
    server = socket.socket(socket.AF_UNIX); server.bind("socket"); server.listen()
    os.mkdir("many"); [open(f"many/{number}", "w").close() for number in range(3000)]
    listing = os.scandir("many"); listed = [next(listing)]
    libc = ctypes.CDLL(None); watcher = libc.inotify_init()
    for watched in [b"../lib", b"../lib/deep", b"many"]:
        libc.inotify_add_watch(watcher, watched, 0xfc6)
    numbers = [os.stat(name).st_ino for name in [".", "log", "data.db"]]
    for turn in range(3):
        log.write(b"%d" % turn); mapped[turn] = ord("x")
        database.execute("insert into t values(1)")
        input("ready\\n")
        assert numbers == [os.stat(name).st_ino for name in [".", "log", "data.db"]]
        socket.socket(socket.AF_UNIX).connect("socket")
    assert moved.read() == "b\\n" and len({entry.name for entry in [*listed, *listing]}) == 3000
    assert not select.select([watcher], [], [], 0)[0], os.read(watcher, 999)
    input("ready\\n")
    assert b"host" in os.read(watcher, 999)"""


def test_a_program_does_not_notice_an_apply(box, sentry, project):
    guest = box.start("python3", "-c", BUSY_PROGRAM)
    for turn in range(3):
        assert guest.stdout.readline() == "ready\n", guest.communicate()
        box.apply()
        assert (project / "new/log").read_text() == "012"[:turn + 1]
        assert (project / "new/mapped").read_bytes() == (b"x" * (turn + 1)).ljust(4, b"\0")
        assert box.summary() == []
        print(file=guest.stdin, flush=True)
    assert guest.stdout.readline() == "ready\n", guest.communicate()
    on_host(sentry, "touch lib/deep/host")
    assert guest.communicate("\n") == ("", "")
    assert subprocess.check_output(["sqlite3", "new/data.db", "select count(*) from t"],
                                   cwd=project) == b"3\n"


def test_owners_that_the_host_cannot_have_stay_in_the_sandbox(sentry, project):
    box = Box(sentry, "--user", "0")
    box.sh("mkdir -m 1777 data; echo x > data/f; chown 70:70 data data/f")
    box.apply()
    assert box.sh("stat -c '%u %a' data data/f") == "70 1777\n70 644\n" and box.summary() == []


def test_an_apply_gives_the_sandbox_its_room_back(sentry, project):
    box = Box(sentry, "--disk", "3M")
    for name in "abc":
        box.sh(f"head -c 2M /dev/urandom > {name}")
        box.apply()


def test_a_mount_of_one_file_is_applied_again_and_again(sentry, project):
    (project.parent / "single").write_text("0")
    box = Box(sentry, "--cow", "../single:/single")
    for text in ["01", "012"]:
        box.sh(f"printf {text[-1]} >> /single")
        box.apply()
        assert box.sh("cat /single") == (project.parent / "single").read_text() == text


def test_a_root_is_applied_again_and_again(sentry, project):
    on_host(sentry, "mkdir -p ../root/bin; cp /bin/busybox ../root/bin; "
            "ln -s busybox ../root/bin/sh")
    box = Box(sentry, "--rootfs", "../root", "--user", "0")
    for text in ["1", "12"]:
        box.sh(f"printf {text[-1]} >> /file")
        box.apply()
        assert (project.parent / "root/file").read_text() == text


def test_rm_refuses_only_while_something_is_unapplied(box, sentry):
    box.sh("echo work > file")
    assert "unapplied changes" in sentry.command("rm", NAME).stderr
    box.named.do("pause")
    box.apply()
    box.named.do("resume")
    box.sh("touch numbers; cp src/a copy; mv copy src/a; mkfifo fifo")
    assert box.named.do("rm") == "" and box.named.listed() is None


def test_a_sandbox_that_has_ended_or_never_was(sentry, project):
    box = Box(sentry)
    box.sh("echo work > file")
    os.kill(box.named.listed()["pid"], signal.SIGTERM)
    wait_until(lambda: box.named.listed()["status"] == "ended")
    assert box.summary() == ["create file (file 644)"] and box.apply() == "applied 1 change\n"
    result = sentry.command("diff", "--sandbox", "nameless")
    assert result.returncode == 125 and "nameless" in result.stderr


def test_the_whole_round_as_any_user(caller):
    box = caller.create()
    for text in ["1", "12"]:
        box.sh(f"mkdir -p d; printf {text[-1]} >> d/f")
        assert f"+{text}" in caller.command("diff", "--sandbox", NAME, "d").stdout
        assert caller.command("apply", "--sandbox", NAME).returncode == 0
        assert (caller.directory / "d/f").read_text() == text
    assert box.do("rm") == ""


def test_git_goes_on_between_applies(sentry, project):
    git = "git -c user.name=A -c user.email=a@example.com"
    on_host(sentry, f"git init -q; git add .; {git} commit -qm 0")
    box = Box(sentry)
    for turn in "123":
        box.sh(f"echo {turn} >> numbers; {git} commit -qam guest; git gc -q")
        on_host(sentry, "touch one; git status")
        assert [line[20:] for line in box.summary() if line.startswith("commit")] == ["guest"]
        box.apply()
        on_host(sentry, f"git fsck; echo {turn} >> src/a; {git} commit -qam host")
        assert box.sh("git status --porcelain; git log -1 --format=%s") == "host\n"
    assert box.summary() == []


def test_an_apply_that_is_killed_leaves_the_sandbox_running(box, sentry, project):
    box.sh("mv src lib; echo new > new")
    killed = subprocess.run(["strace", "-qqo/dev/null", "-e", "inject=linkat:signal=9", sentry.path,
                             "apply", "--sandbox", NAME], cwd=project,
                            env={"SENTRY_HOME": sentry.state})
    assert killed.returncode == -signal.SIGKILL
    assert box.sh("cat new") == "new\n"
    box.apply()
    assert box.sh("cat lib/a lib/deep/b") == "a\nb\n" and box.summary() == []
    assert not list(box.named.path.glob("saves/*"))


@pytest.mark.parametrize("suspends", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_rounds_of_random_edits_and_applies_end_as_on_linux(sentry, project, seed, suspends):
    """Odd seeds skip some changes. Even ones make hard links, which a skip could part."""
    variant = "skips" if int(seed) % 2 else "links"
    trees, generator = 30, random.Random(seed)
    for number in range(trees):
        (project / str(number)).mkdir()
    python = ["/usr/bin/python3", "-Bc", RANDOM_EDITS]
    subprocess.run([*python, seed, "3000", str(trees), variant], cwd=project, check=True)
    expected = copy_of(project)
    box = Box(sentry)
    for turn in range(6):
        edits = [*python, f"{seed} {turn}", generator.choice(["200", "1500"]), str(trees), variant]
        subprocess.run(edits, cwd=expected, check=True)
        assert box.named.exec(*edits).returncode == 0
        assert not suspends or sentry.command("suspend", NAME).returncode == 0
        paths = [line.split()[1] for line in box.summary()]
        count = turn % 3 * 3 if variant == "skips" else 0
        skipped = [f"--skip={path}" for path in generator.sample(paths, count)]
        result = sentry.command("apply", "--sandbox", NAME, *skipped)
        assert result.returncode == 0 or (skipped and result.returncode == 1), result.stderr
        assert box.sh(VIEW) == subprocess.check_output(VIEW, shell=True, cwd=expected, text=True)
        if not skipped:
            assert snapshot(project) == snapshot(expected) and box.summary() == []
    box.apply()
    assert snapshot(project) == snapshot(expected)


@pytest.mark.parametrize("snapshots", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_each_of_many_applies_finds_conflicts_or_loses_nothing(sentry, project, monkeypatch, seed,
                                                               snapshots):
    monkeypatch.chdir(project)
    trees, skipped = [str(number) for number in range(60)], set()
    for tree in trees:
        os.mkdir(tree)
        for turn in range(20):
            random_editor.edit(tree, f"first-{seed}-{tree}-{turn}")
    guest = Box(sentry).start("python3", "-c", Path(random_editor.__file__).read_text())
    for turn in range(3):
        histories = {tree: edit_in_turns(guest, tree, f"{seed}.{turn}") for tree in trees}
        if snapshots:
            assert sentry.command("snapshot", NAME, f"{project}-{turn}").returncode == 0
        for tree in trees:
            histories[tree].guest_view = ask(guest, tree)
        before = {tree: random_editor.lines_at(tree) for tree in trees}
        skipped |= apply_all_but_conflicts(sentry, "--sandbox", NAME)
        assert all(any("by" in done for done in histories[tree].log)
                   for tree in skipped.intersection(trees)), "a conflict with nobody"
        trees = [tree for tree in trees if tree not in skipped]
        for tree in trees:
            print(tree, histories[tree].log)
            assert_nothing_is_lost(histories[tree], before[tree], random_editor.lines_at(tree))
            assert ask(guest, tree) == random_editor.lines_at(tree)
    assert len(trees) > 5

"""An `apply` that is killed, or meets a full disk, tears no file, and the next one finishes."""

import random
import shutil
import subprocess

import pytest

from support.faults import FULL_DISK, Moments, each_shortage, growing_room, rounds
from support.saved_changes import snapshot
from support.snapshots import succeed

BEFORE = """mkdir -p src/deep; for n in 1 2 3 4 5 6; do seq ${n}000 > src/$n; done
    seq 30000 > large; echo a > a; echo b > b; echo c > src/deep/c; ln -s a link"""
EDITS = """mv src lib; for n in 1 2 3; do seq ${n}500 > lib/$n; done; rm lib/4; seq 2 40000 > large
    mv a swap; mv b a; mv swap b; ln -sf b link; mkdir new; seq 5000 > new/one; ln new/one two"""
SOURCES = {"saved": ["../out"], "sandbox": ["--sandbox", "box"], "snapshot": ["../snapshot"]}
each_source = pytest.mark.parametrize("source", SOURCES)


def prepare(sentry, project, source):
    """Returns the tree as it is, and as it should become."""
    for path in project.parent.iterdir():
        if path.name in ("project", "expected", "out", "snapshot"):
            shutil.rmtree(path)
    for name, script in ("project", BEFORE), ("expected", f"{BEFORE}; {EDITS}"):
        (project.parent / name).mkdir()
        subprocess.run(["sh", "-ec", script], cwd=project.parent / name, check=True)
    if source == "saved":
        sentry.output("--changes", "../out", "sh", "-ec", EDITS)
    else:
        sentry.create().sh(EDITS)
    if source == "snapshot":
        succeed(sentry, "snapshot", "box", "../snapshot")
        succeed(sentry, "rm", "--force", "box")
    return snapshot(project), snapshot(project.parent / "expected")


def assert_it_can_be_finished(sentry, project, source, result, before, after):
    found = snapshot(project)
    assert result.returncode != 0 or found == after
    assert set(found.values()) <= {*before.values(), *after.values()}
    succeed(sentry, "apply", *SOURCES[source])
    assert snapshot(project) == after and (project / "two").samefile(project / "new/one")
    if source == "sandbox":
        succeed(sentry, "rm", "box")
    assert sentry.command("ls", "--quiet").stdout == ""


@each_source
@rounds(3, 200)
def test_an_apply_is_killed(sentry, source, rounds):
    sentry.directory /= "project"
    moments = Moments(random.Random())
    for _ in range(rounds):
        trees = prepare(sentry, sentry.directory, source)
        process = sentry.start_command("apply", *SOURCES[source])
        result = moments.interrupt(process, lambda: process.returncode is None and process.pid)
        assert_it_can_be_finished(sentry, sentry.directory, source, result, *trees)


@each_source
@each_shortage
def test_the_disk_is_full_under_an_apply(cramped, source, unit, growth):
    project = cramped.outside(cramped.directory)
    for room in growing_room(growth):
        trees = prepare(cramped, project, source)
        with cramped.left_with(unit, room):
            result = cramped.command("apply", *SOURCES[source])
        assert result.returncode == 0 or FULL_DISK.search(result.stderr), result.stderr
        assert_it_can_be_finished(cramped, project, source, result, *trees)
        if result.returncode == 0:
            break


def test_a_snapshots_save_is_kept_only_while_it_is_needed(sentry):
    sentry.directory /= "project"
    for _ in range(2):
        _, after = prepare(sentry, sentry.directory, "snapshot")
        succeed(sentry, "apply", "--skip", "large", "../snapshot")
        for count in "1 change", "0 changes":
            assert sentry.command("apply", "../snapshot").stdout == f"applied {count}\n"
        assert snapshot(sentry.directory) == after
        assert len(list(sentry.state.glob("applies/*"))) == 1
    shutil.rmtree(sentry.directory / "../snapshot")
    sentry.create().sh("echo more >> large")
    succeed(sentry, "snapshot", "box", "../snapshot")
    succeed(sentry, "apply", "../snapshot")
    assert list(sentry.state.glob("applies/*")) == []

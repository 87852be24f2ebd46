"""The modification times that `apply` leaves, with `make` as their judge."""

import subprocess

import pytest

from support.saved_changes import apply, on_host, project, save
from support.snapshots import succeed

__all__ = ["project"]

# What is built is binary, as a compiler's output is. The pause lets the files' clock tick.
MAKEFILE = """all: a.o b.o
%.o: %.c common.h
\t@sleep .02; { cat $^; printf '\\0'; } > $@; echo $@; sleep .02
"""
REPOSITORY = "git init -q; echo '*.o' > .gitignore"


@pytest.fixture(autouse=True)
def sources(sentry, project):
    (project / "Makefile").write_text(MAKEFILE)
    on_host(sentry, "rm -r .git; echo a > a.c; echo b > b.c; echo old > common.h; echo new > new.h")


def rebuilt(project):
    return subprocess.check_output(["make", "-s"], cwd=project, text=True).split()


@pytest.mark.parametrize("edit", ["echo new > common.h", "mv new.h common.h",
                                  "cp -p new.h common.h", "mv new.h common.h; touch common.h"])
def test_what_the_host_built_meanwhile_is_stale(sentry, project, edit):
    save(sentry, f"{edit}; make a.o")
    on_host(sentry, "make b.o")
    apply(sentry)
    assert rebuilt(project) == ["b.o"]
    assert apply(sentry) == "applied 0 changes\n" and rebuilt(project) == []


@pytest.mark.parametrize("source", [["--sandbox", "box"], ["../snapshot"]])
def test_so_it_is_after_an_apply_from_a_sandbox(sentry, project, source):
    on_host(sentry, REPOSITORY)
    sentry.create().sh("echo new > common.h; make a.o")
    succeed(sentry, "snapshot", "box", "../snapshot")
    on_host(sentry, "make b.o")
    succeed(sentry, "apply", *source)
    assert rebuilt(project) == ["b.o"]
    assert sentry.command("apply", *source).stdout == "applied 0 changes\n"


@pytest.mark.parametrize("skipped", [[], ["a.c"], ["b.o"]])
def test_what_the_guest_built_keeps_its_order(sentry, project, skipped):
    on_host(sentry, "make")
    save(sentry, "touch common.h; echo 2 > b.c; make; echo 2 > a.c")
    apply(sentry, *(f"--skip={path}" for path in skipped))
    apply(sentry)
    assert rebuilt(project) == ["a.o"]


@pytest.mark.parametrize("setup", [":", REPOSITORY])
def test_what_the_guest_built_is_stale_after_a_hosts_edit(sentry, project, setup):
    on_host(sentry, setup)
    save(sentry, "echo 2 > b.c; make")
    on_host(sentry, "echo 2 > a.c")
    apply(sentry)
    assert "a.o" in rebuilt(project)


def test_times_that_are_no_edits_stay(sentry, project):
    names = ["numbers", "moved", "d", "d/link", "d/old", "future"]
    show = ["stat", "-c", "%n=%y", *names]
    result = save(sentry, "echo more >> src/a; touch -d @-1.5 numbers; mv one moved; mkdir d; "
                  "ln -s x d/link; echo old > d/old; touch -h -d @7 d/* d; "
                  f"echo > future; touch -d '1 year' future; {' '.join(show)}")
    apply(sentry)
    assert subprocess.check_output(show, cwd=project, text=True, env={"TZ": "UTC"}) == result.stdout

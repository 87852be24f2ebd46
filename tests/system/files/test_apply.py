"""What `sentry apply` keeps, of the guest's work and of the host's."""

import json
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from support.saved_changes import (apply, assert_refused, on_host, save, save_around, snapshot,
                                   summary)

ACL = "system.posix_acl_access"


def edit_list(project, edit):
    listing = project.parent / "out/changes.jsonl"
    lines = [json.loads(line) for line in listing.read_text().splitlines()]
    for line in lines[1:-1]:
        edit(line)
    listing.write_text("".join(json.dumps(line) + "\n" for line in lines))


def saved_bytes(project):
    return sum(file.stat().st_blocks * 512 for file in (project.parent / "out/contents").iterdir())


@pytest.mark.parametrize("guest, host, words", [
    ("echo guest >> src/a", "rm src/a", "src/a: the host removed it"),
    ("echo guest >> src/a", "mv src ../old; mv ../prepared src", "src/a: the host changed it"),
    ("rm src/a", "mv src ../old; mv ../prepared src", "src/a: the host changed it"),
    ("rm -r src/deep", "echo host > src/deep/new", "src/deep: it holds files"),
    ("echo guest > new", "mv ../prepared/a new", "new: the host changed it"),
    ("chmod 755 src/a", "chmod 600 src/a", "src/a: the host changed it"),
    ("chmod 700 src", "chmod 750 src", "src: the host changed it"),
    ("mv src/a b", "rm src/a", "b: the host changed the renamed file"),
    ("mv src/a b; echo guest >> b", "echo host >> src/a", "b: the host changed the renamed file"),
])
def test_conflicts_are_judged_by_what_the_guest_saw(sentry, project, guest, host, words):
    on_host(sentry, "mkdir ../prepared; echo host > ../prepared/a")
    save_around(sentry, guest, host)
    assert_refused(sentry, words)


@pytest.mark.parametrize("guest, host, path, text", [
    ("touch src/a", "echo host > src/a", "src/a", "host\n"),
    ("chmod 755 src/a", "echo host > src/a", "src/a", "host\n"),
    ("mv src/a b", "echo host >> src/a", "b", "a\nhost\n"),
    ("mv src/a b", "mv src/a b", "b", "a\n"),
    ("echo same > src/a", "echo same > src/a", "src/a", "same\n"),
    ("rm src/a", "rm src/a; echo host > src/b", "src/b", "host\n"),
])
def test_what_costs_neither_side_anything_is_no_conflict(sentry, project, guest, host, path, text):
    save_around(sentry, guest, host)
    apply(sentry)
    assert (project / path).read_text() == text


def test_overwriting_a_newer_version_than_the_guest_read_is_a_conflict(sentry, project):
    guest = sentry.start("--changes", "../out", "sh", "-ec", "cat src/a numbers; read go; "
                         "echo guest > src/a; mv numbers moved", stdin=subprocess.PIPE)
    while guest.stdout.readline() != "20\n":
        pass
    on_host(sentry, "sed -i s/a/host/ src/a; sed -i s/20/host/ numbers")
    guest.communicate("go\n")
    assert summary(sentry)[:2] == ["rename moved (from numbers)", "modify [conflict] src/a"]


def private_acl():
    """The owner and user 4242 may read and write, and the group may not."""
    entries = [(1, 7, -1), (2, 6, 4242), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        pytest.skip(f"the filesystem has no {name}: {error}")


@pytest.mark.parametrize("script, old, new", [
    ("echo more >> numbers", "numbers", "numbers"),
    ("sed -i s/1/one/ numbers", "numbers", "numbers"),
    ("mv numbers moved; echo more >> moved", "numbers", "moved"),
    ("mv src moved", "src", "moved"),
])
def test_an_acl_and_attributes_stay_with_a_file(sentry, project, script, old, new):
    set_attribute(project / old, ACL, private_acl())
    set_attribute(project / old, "user.note", b"kept")
    save(sentry, script)
    apply(sentry)
    assert os.getxattr(project / new, ACL) == private_acl()
    assert os.getxattr(project / new, "user.note") == b"kept"


def test_a_replaced_file_gains_no_acl_from_its_directory(sentry, project):
    set_attribute(project, "system.posix_acl_default", private_acl())
    save(sentry, "echo more >> numbers; echo new > new")
    apply(sentry)
    assert ACL not in os.listxattr(project / "numbers") and ACL in os.listxattr(project / "new")


def test_the_guests_attributes_are_applied(caller):
    set_attribute(caller.write("old", "text"), "user.gone", b"1")
    caller.output("--changes", "out", "python3", "-c", """if 1:
        import os
        os.removexattr("old", "user.gone"); os.setxattr("old", "user.set", b"\\0\\xff")
        open("new", "w"); os.setxattr("new", "user.new", b""); os.chmod("new", 0o444)""")
    shown = caller.command("diff", "out").stdout
    assert "modify old (extended attributes)\n  user.set=\\x00\\xff\n" in shown
    assert caller.command("apply", "out").stdout == "applied 2 changes\n"
    assert os.listxattr(caller.directory / "old") == ["user.set"]
    assert os.getxattr(caller.directory / "old", "user.set") == b"\0\xff"
    assert os.listxattr(caller.directory / "new") == ["user.new"]


def test_a_rename_is_saved_and_applied_as_one(sentry, project):
    on_host(sentry, "head -c 3M /dev/urandom > src/deep/large")
    inode = (project / "src/deep/large").stat().st_ino
    save(sentry, "mv src lib; mv numbers count; echo 21 >> count", "--disk", "1M")
    assert sentry.command("diff", "../out").stdout == """rename count (from numbers)
--- numbers
+++ count
@@ -18,3 +18,4 @@
 18
 19
 20
+21
rename lib (from src)
"""
    assert saved_bytes(project) < 100_000
    apply(sentry)
    assert (project / "lib/deep/large").stat().st_ino == inode and not (project / "src").exists()


@pytest.mark.parametrize("script, skipped", [
    ("mv numbers moved", "moved"), ("mv numbers moved", "numbers"), ("mv src lib", "lib"),
    ("mv src lib", "src"), ("mv numbers moved; mv private numbers", "moved"),
    ("mv numbers t; mv private numbers; mv t private", "private"),
])
def test_skipping_half_of_a_rename_skips_all_of_it(sentry, project, script, skipped):
    before = snapshot(project)
    save(sentry, script)
    assert apply(sentry, "--skip", skipped) == "applied 0 changes\n"
    assert snapshot(project) == before


def test_a_skipped_file_keeps_its_directory(sentry, project):
    save(sentry, "mv src lib")
    apply(sentry, "--skip", "lib/deep/b")
    assert sorted(os.listdir(project / "src")) == ["deep"] and (project / "src/deep/b").exists()
    apply(sentry)
    assert (project / "lib/deep/b").exists() and not (project / "src").exists()


def test_new_hard_links_stay_linked(sentry, project):
    save(sentry, "head -c 1M /dev/urandom > a; ln a b; ln a src/c; echo more >> one")
    assert saved_bytes(project) < 1_500_000
    apply(sentry)
    assert (project / "a").stat().st_nlink == 3 and (project / "one").samefile(project / "src/two")


def test_a_save_costs_only_what_changed(sentry, project):
    on_host(sentry, "truncate -s 200G gone.img; head -c 9M /dev/urandom > large; "
            "head -c 3M /dev/urandom | tee touched > closed")
    large = (project / "large").read_bytes()
    save(sentry, "rm gone.img large; touch touched; chmod 600 closed; truncate -s 100G new.img; "
         "echo end >> new.img; echo work > numbers", "--disk", "1M")
    assert saved_bytes(project) < 100_000
    apply(sentry)
    with open(project / "new.img", "rb") as image:
        image.seek(100 << 30)
        assert image.read() == b"end\n" and os.fstat(image.fileno()).st_blocks < 200
    assert (project / "numbers").read_text() == "work\n" and not (project / "gone.img").exists()
    kept = [file for file in (project.parent / "out/replaced").iterdir()
            if file.stat().st_size == len(large)]
    assert [file.read_bytes() for file in kept] == [large]


@pytest.mark.slow
def test_a_save_that_makes_progress_is_never_cut_off(sentry, project):
    """Each write of the launcher's is delayed, so that the save takes well over a minute."""
    result = subprocess.run(["strace", "-qqo/dev/null", "-e", "inject=pwrite64:delay_enter=750ms",
                             sentry.path, "run", "--timeout", "3s", "--changes", "../out", "--",
                             "sh", "-c", "yes | head -c 6400K > large; sleep 600"], cwd=project,
                            env={"PATH": "/usr/bin:/bin"}, capture_output=True)
    assert result.returncode == 124, result.stderr
    apply(sentry)
    assert (project / "large").read_bytes() == b"y\n" * (3200 << 10)


def test_a_large_file_that_the_host_edited_unnoticeably_is_not_deleted(sentry, project):
    on_host(sentry, "truncate -s 9M large; touch -d @1 large")
    save(sentry, "rm large")
    on_host(sentry, "echo host 1<> large; touch -d @1 large")
    assert_refused(sentry, "large: the host has changed it")


INTERRUPTED = """mv src lib; mv numbers t; mv private numbers; mv t private; echo more >> private
    mkdir closed; echo new > closed/f; chmod 555 closed; ln -sfn lib link; echo more >> lib/a"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_apply_that_is_ended_at_any_step_can_be_run_again(sentry, project, ending):
    expected = shutil.copytree(project, project.parent / "expected", symlinks=True)
    original = shutil.copytree(project, project.parent / "original", symlinks=True)
    subprocess.run(["sh", "-ec", INTERRUPTED], cwd=expected, check=True)
    for call in ["renameat2", "linkat", "chmod"]:
        for step in range(1, 100, 1 if call == "renameat2" else 2):
            on_host(sentry, f"chmod -R u+w .; rm -rf ./* ../out; cp -a {original}/* .")
            save(sentry, INTERRUPTED)
            first = subprocess.run(["strace", "-qqo/dev/null", "-e",
                                    f"inject={call}:signal={ending.value}:when={step}",
                                    sentry.path, "apply", "../out"], cwd=project,
                                   capture_output=True)
            assert ending == signal.SIGKILL or not list(project.rglob(".sentry-*"))
            apply(sentry)
            assert snapshot(project) == snapshot(expected), (call, step)
            if first.returncode == 0:
                break
        assert step > 1


@pytest.mark.parametrize("setup, script", [
    (":", "echo evil > .git/hooks/pre-commit"),
    ("git init -q; git config core.hooksPath src", "echo evil > src/pre-commit"),
    ("echo off > .git/hooks/pre-commit; ln .git/hooks/pre-commit alias", "chmod +x alias"),
    (":", "mv numbers .git/hooks/pre-commit"),
])
def test_the_list_cannot_lift_a_protection(sentry, project, setup, script):
    on_host(sentry, setup)
    save(sentry, script)
    edit_list(project, lambda line: line.update(protected=False))
    assert "[protected]" in "".join(summary(sentry))
    assert_refused(sentry, "--unprotect")


def test_the_list_cannot_hide_a_change_as_a_touch(sentry, project):
    save(sentry, "echo more >> numbers")
    edit_list(project, lambda line: line.update(action="touch"))
    assert summary(sentry) == ["modify numbers"]


def test_the_list_cannot_give_a_file_an_acl_or_capabilities(sentry, project):
    save(sentry, "echo x > new")
    edit_list(project, lambda line: line["after"].update(attributes={"security.capability": "00"}))
    result = sentry.command("apply", "../out")
    assert result.returncode == 125 and 'expected names in "user."' in result.stderr


def test_changes_saved_in_format_1_still_apply(sentry, project):
    """The sample is the first release's, from a project at /tmp/sample/project."""
    on_host(sentry, "rm -r ./* .git/hooks; mkdir old; echo one > edited; echo two > old/moved; "
            "echo three > script; ln -s edited link")
    out = shutil.copytree(Path(__file__).parent / "saved_in_format_1", project.parent / "out")
    listing = out / "changes.jsonl"
    listing.write_text(listing.read_text().replace("2f746d702f73616d706c652f70726f6a656374",
                                                   os.fsencode(project).hex())
                       .replace("/tmp/sample/project", str(project)))
    assert "+more" in sentry.command("diff", "../out").stdout
    assert_refused(sentry, "--unprotect")
    assert apply(sentry, "--unprotect", ".git") == "applied 10 changes\n"
    assert snapshot(project) == {
        b".git": (0o40755, None), b".git/hooks": (0o40755, None),
        b".git/hooks/pre-commit": (0o100644, b"hook\n"), b"caf\xe9": (0o100644, b"x\n"),
        b"edited": (0o100644, b"one\nmore\n"), b"link": (0o120777, b"script"),
        b"new": (0o40755, None), b"new/moved": (0o100644, b"two\n"),
        b"script": (0o100755, b"three\n")}
    assert apply(sentry) == "applied 0 changes\n"

"""sentry cp."""

import json
import os
import stat
from pathlib import Path

import pytest
from support.processes import wait_until

DESCRIBE = "find . -printf '%p %y %m %T@ %l\\n' | sort; find . -type f | sort | xargs -d'\\n' cksum"


@pytest.fixture
def box(sentry):
    return sentry.create()


@pytest.fixture
def outside(tmp_path_factory):
    """A directory that no sandbox sees."""
    return tmp_path_factory.mktemp("outside")


def cp(sentry, *arguments):
    result = sentry.command("cp", *arguments)
    assert (result.returncode, result.stderr) == (0, "")


def refused(sentry, *arguments):
    result = sentry.command("cp", *arguments)
    assert result.returncode == 125
    return result.stderr


def describe(directory):
    return os.popen(f"cd {directory}; export LC_ALL=C.UTF-8; {DESCRIBE}").read()


def test_a_tree_keeps_its_content_modes_times_and_symlinks_both_ways(sentry, box, outside):
    tree = outside / "tree"
    (tree / "closed/empty").mkdir(parents=True)
    (tree / "closed/large").write_bytes(os.urandom(300_001))
    (tree / "-odd: näme").touch(0o751)
    (tree / "link").symlink_to("closed/large")
    (tree / "dangling").symlink_to("/nowhere")
    for number in range(400):  # more than one answer's worth of names
        (tree / f"{number:0200}").touch()
    for path in [*tree.rglob("*"), tree]:
        os.utime(path, ns=(1, 1_234_567_890_123_456_789), follow_symlinks=False)
    (tree / "closed").chmod(0o555)

    cp(sentry, tree, "box:/tmp")
    assert box.sh(f"cd /tmp/tree; export LC_ALL=C.UTF-8; {DESCRIBE}") == describe(tree)
    cp(sentry, "box:/tmp/tree", outside / "back")
    assert describe(outside / "back") == describe(tree)


@pytest.mark.parametrize("source, target, expected", [
    ("d/f", "new", "new"), ("d/f", "old", "old/f"), ("d/f", "old/", "old/f"),
    ("d", "new", "new/f"), ("d", "new/", "new/f"), ("d", "old", "old/d/f"),
    ("d/", "old", "old/d/f"), ("d/.", "old", "old/f"), ("d/.", "new", "new/f"),
])
def test_the_copy_lands_where_cp_would_put_it(sentry, box, outside, source, target, expected):
    box.sh("cd /tmp; mkdir d old; echo hello > d/f")
    (outside / "old").mkdir()
    cp(sentry, f"box:/tmp/{source}", f"{outside}/{target}")
    assert (outside / expected).read_text() == "hello\n"

    cp(sentry, "box:/tmp/d", outside / "d")
    cp(sentry, f"{outside}/{source}", f"box:/tmp/{target}")
    assert box.sh(f"cat /tmp/{expected}") == "hello\n"


def test_holes_cost_nothing(sentry, outside):
    box = sentry.create("--disk", "8M")
    with open(outside / "sparse", "wb") as file:
        file.seek(1 << 35)
        file.write(b"middle")
        file.truncate(1 << 36)
    cp(sentry, outside / "sparse", "box:/tmp")
    assert box.sh("stat -c %s /tmp/sparse") == f"{1 << 36}\n"
    cp(sentry, "box:/tmp/sparse", outside / "back")
    status = (outside / "back").stat()
    assert status.st_size == 1 << 36 and status.st_blocks < 1024
    with open(outside / "back", "rb") as file:
        assert os.pread(file.fileno(), 8, (1 << 35) - 1) == b"\0middle\0"


@pytest.mark.parametrize("flags", [(), ("--rw", ".")])
def test_the_project_can_be_copied_onto_and_into_itself(sentry, flags):
    (sentry.directory / "file").write_text("kept")
    box = sentry.create(*flags)
    cp(sentry, "box:file", "file")
    cp(sentry, "file", "box:file")
    cp(sentry, "box:.", "out")
    assert os.listdir(sentry.directory / "out") == ["file"]
    assert (sentry.directory / "file").read_text() == box.sh("cat file") == "kept"


@pytest.mark.parametrize("source, target", [(".", "."), (".env", "."), ("/tmp/empty", ".env")])
@pytest.mark.parametrize("edit", ["true", "echo B=2 >> .env"])
def test_credentials_are_not_replaced_by_their_masked_form(sentry, source, target, edit):
    files = {".env": "A=secret\n", ".npmrc": "_auth=secret\nfund=false\n"}
    for name, text in files.items():
        (sentry.directory / name).write_text(text)
    sentry.create().sh(f": > /tmp/empty; {edit}")
    assert ".env may hold credentials that the sandbox's copy lacks" in \
        refused(sentry, f"box:{source}", target)
    assert {path.name: path.read_text() for path in sentry.directory.iterdir()} == files


def test_credentials_that_the_guest_made_can_be_copied_again(sentry, box, outside):
    box.sh("echo A=1 > /tmp/.env")
    for _ in range(2):
        cp(sentry, "box:/tmp/.env", outside)
    assert (outside / ".env").read_text() == "A=1\n"


def test_no_symlink_steers_a_write_on_the_host(sentry, box, outside):
    victim, out = outside / "victim", outside / "out"
    victim.mkdir(0o700)
    (victim / "file").write_text("safe")
    box.sh(f"""cd /tmp; mkdir first second second/dir
               ln -s {victim} first/dir; ln -s {victim}/file first/file
               echo bad > second/dir/file; echo bad > second/file; chmod 777 second second/dir""")
    cp(sentry, "box:/tmp/first", out)
    assert f"{out}/./dir: Not a directory" in refused(sentry, "box:/tmp/second/.", out)
    assert "is a symlink" in refused(sentry, "box:/tmp/second/file", f"{out}/dir/")
    assert (out / "file").read_text() == "bad\n" and not (out / "file").is_symlink()
    assert (victim / "file").read_text() == "safe"
    assert stat.S_IMODE(victim.stat().st_mode) == 0o700
    assert stat.S_IMODE(out.stat().st_mode) != 0o777


def test_no_set_id_bit_or_special_file_arrives(sentry, box, outside):
    box.sh("cd /tmp; mkdir d; touch d/program; chmod 6755 d/program d; mkfifo d/fifo")
    result = sentry.command("cp", "box:/tmp/d", outside)
    assert result.returncode == 0 and "box:/tmp/d/fifo" in result.stderr
    assert os.listdir(outside / "d") == ["program"]
    assert [stat.S_IMODE((outside / path).stat().st_mode) for path in ["d", "d/program"]] == [
        0o755, 0o755]


def test_symlinks_in_the_sandbox_resolve_there(sentry, box, outside):
    (outside / "secret").write_text("host")
    box.sh(f"cd /tmp; echo old > real; ln -s real link; ln -s {outside}/secret escape")
    assert "No such file" in refused(sentry, "-L", "box:/tmp/escape", outside / "got")
    cp(sentry, outside / "secret", "box:/tmp/link")
    cp(sentry, "-L", "box:/tmp/link", outside / "got")
    assert box.sh("cat /tmp/real") == (outside / "got").read_text() == "host"


@pytest.mark.parametrize("source, target, message", [
    ("absent:/etc/passwd", "x", "absent"),
    ("box:/absent", "x", "box:/absent: No such file"),
    ("absent", "box:/tmp", "absent: No such file"),
    ("/etc/passwd", "box:/absent/x", "box:/absent/x: No such file"),
    ("/etc/passwd", "box:/tmp/absent/", "box:/tmp/absent/ is not a directory"),
    ("box:/dev/zero", "x", "box:/dev/zero: it is not a file"),
    ("/etc/passwd", "box:/dev/null", "box:/dev/null: it is not a file"),
    ("box:/proc/1/mem", "x", "box:/proc/1/mem: files of /proc"),
    ("box:/proc/self", "x", "box:/proc/self: files of /proc"),
    ("a", "b", "exactly one"), ("box:a", "box:b", "exactly one"), ("box:a", "-", "tar"),
])
def test_a_wrong_name_or_path_is_named(sentry, box, source, target, message):
    assert message in refused(sentry, source, target)
    assert os.listdir(sentry.directory) == [] and box.sh("echo alive") == "alive\n"


def test_the_guests_permissions_hold_and_the_rest_is_copied(caller):
    box = caller.create("--user", "1234")
    box.sh("mkdir /tmp/d; cd /tmp/d; echo a > a; echo b > b; echo c > c; chmod 600 b",
           "--user", "0")
    assert "box:/tmp/d/b: Permission denied" in refused(caller, "box:/tmp/d", "d")
    assert sorted(os.listdir(caller.directory / "d")) == ["a", "c"]
    assert "Permission denied" in refused(caller, "d/a", "box:/tmp/d/new")
    cp(caller, "--user", "0", "d/a", "box:/tmp/d/new")
    cp(caller, "d/a", "box:/tmp/own")
    assert box.sh("stat -c %u /tmp/d/new /tmp/own") == "0\n1234\n"


def test_the_sandboxs_rules_hold(sentry, outside):
    (outside / "large").write_bytes(os.urandom(3 << 20))
    (outside / "data").mkdir()
    box = sentry.create("--disk", "1M", "--ro", f"{outside}/data:/data", "--audit",
                        outside / "audit")
    box.sh("echo old > /tmp/large")
    assert "No space left" in refused(sentry, outside / "large", "box:/tmp")
    assert box.sh("ls -A /tmp | grep -c sentry-cp || cat /tmp/large") == "0\nold\n"
    assert "Read-only" in refused(sentry, "/etc/passwd", "box:/data")
    cp(sentry, "/etc/passwd", "box:/tmp/recorded")
    box.do("rm")
    events = [json.loads(line) for line in (outside / "audit").read_text().splitlines()]
    assert any(event.get("path") == "/tmp/recorded" for event in events)


def test_a_protected_path_is_held(sentry):
    assert os.system(f"git init -q {sentry.directory}") == 0
    box = sentry.create("--rw", ".")
    cp(sentry, "/etc/passwd", "box:.git/hooks/pre-commit")
    assert box.sh("cat .git/hooks/pre-commit") == Path("/etc/passwd").read_text()
    assert not (sentry.directory / ".git/hooks/pre-commit").exists()


def test_a_paused_sandbox_can_be_copied_from(sentry, box, outside):
    box.sh("echo still > /tmp/file")
    box.do("pause")
    cp(sentry, "box:/tmp/file", outside)
    assert (outside / "file").read_text() == "still\n"


def test_what_a_program_wrote_is_there_though_it_makes_no_further_call(sentry, box, outside):
    script = ("import os\n"
              "file = os.open('/tmp/out', os.O_WRONLY | os.O_CREAT)\n"
              "os.write(file, b'one '); os.write(file, b'two')\n"
              "while True: pass")
    box.sh("touch /tmp/out")
    assert sentry.command("exec", "--detach", "box", "python3", "-c", script).returncode == 0

    def has_arrived():
        cp(sentry, "box:/tmp/out", outside / "out")
        return (outside / "out").read_text() == "one two"
    wait_until(has_arrived)

"""A snapshot grants nothing, and never runs on files that have changed under it."""

import json
import shutil

import pytest

from support.snapshots import ask, refusal, settle_in, snapshot, succeed


@pytest.fixture
def data(tmp_path_factory):
    directory = tmp_path_factory.mktemp("data")
    (directory / "file").write_text("private\n")
    return directory


def edit_manifest(path, change):
    manifest = json.loads((path / "snapshot.json").read_text())
    change(manifest)
    (path / "snapshot.json").unlink()
    (path / "snapshot.json").write_text(json.dumps(manifest))


def test_a_missing_mount_is_named_by_its_flag(sentry, data):
    path = snapshot(sentry.create("--ro", f"{data}:/data"))
    assert f"add --ro {data}:/data" in refusal(sentry, "create", "--from", path, "copy")
    assert sentry.command("ls", "--quiet").stdout == "box\n"
    copy = sentry.create("--from", path, "--ro", f"{data}:/data", name="copy")
    assert copy.sh("cat /data/file") == "private\n"


def test_a_manifest_that_lies_gains_nothing(sentry, data):
    path = snapshot(sentry.create("--ro", f"{data}:/data"))
    edit_manifest(path, lambda manifest: manifest.update(mounts=[]))
    assert "cannot mount /data again" in refusal(sentry, "create", "--from", path, "copy")


def test_another_directory_needs_the_project_and_may_add_mounts(sentry, data):
    box = sentry.create()
    box.sh("echo pending > change")
    path = snapshot(box)
    message = refusal(sentry, "create", "--from", path, "copy", cwd=data)
    assert f"add --cow {sentry.directory}" in message
    copy = sentry.create("--from", path, "--cow", sentry.directory, name="copy", cwd=data)
    assert copy.sh(f"cat file {sentry.directory}/change") == "private\npending\n"


def test_the_new_callers_rules_hold_for_old_processes(sentry):
    (sentry.directory / "file").write_text("text")
    path = snapshot(settle_in(sentry.create()))
    copy = sentry.create("--from", path, "--hide", "file", "--deny-syscall", "mkdir", name="copy")
    assert ask(copy, "print(os.path.exists('file'), ctypes.CDLL(None).mkdir(b'/tmp/d', 0))") \
        == "False -1"


def test_a_changed_mapped_file_is_refused_and_other_edits_are_seen(sentry):
    mapped, opened = sentry.directory / "mapped", sentry.directory / "opened"
    mapped.write_text("old")
    opened.write_text("old")
    box = settle_in(sentry.create(), """
view = mmap.mmap(os.open("mapped", os.O_RDONLY), 3, mmap.MAP_PRIVATE, mmap.PROT_READ)
opened = open("opened")
""")
    box.sh("echo pending > change")
    path = snapshot(box)
    opened.write_text("newer")
    (sentry.directory / "added").write_text("added")
    copy = sentry.create("--from", path, name="copy")
    assert ask(copy, "print(view[:], opened.read(), open('added').read())") == "b'old' newer added"

    ask(box, "mark = 'present'")
    mapped.write_text("new")
    expected = f"a process has {mapped} mapped, and the host has changed that file"
    assert expected in refusal(sentry, "create", "--from", path, "another")
    assert expected in refusal(sentry, "rollback", "box", path)
    assert ask(box, "print(mark)") == "present"


def test_a_sandbox_that_cannot_be_woken_stays_suspended(sentry):
    shutil.copy("/bin/sleep", sentry.directory)
    box = sentry.create()
    box.exec("./sleep", "600", flags=["--detach"])
    box.do("suspend")
    (sentry.directory / "sleep").rename(sentry.directory / "away")
    assert "the host no longer has that file" in refusal(sentry, "exec", "box", "true")
    assert box.listed()["status"] == "suspended"
    (sentry.directory / "away").rename(sentry.directory / "sleep")
    succeed(sentry, "resume", "box")
    assert box.commands() == ["./sleep 600"]


def overwrite(file, offset, data):
    file.chmod(0o600)
    with open(file, "r+b") as opened:
        opened.seek(offset)
        opened.write(data)


def test_damage_gets_a_clear_error(sentry, data):
    original = snapshot(settle_in(sentry.create()))
    pages = next(original.glob("pages.*")).name

    def link_out(path):
        (path / pages).unlink()
        (path / pages).symlink_to(data / "file")

    cases = [
        (lambda path: overwrite(path / "state", 40000, b"\xff\xfe"), "state is damaged"),
        (lambda path: overwrite(path / pages, 9999, b"\xff\xfe"), f"{pages} is damaged"),
        (lambda path: overwrite(path / pages, 2**26, b"more"), "bytes, and had"),
        (lambda path: (path / "state").unlink(), "cannot read its file state"),
        (lambda path: (path / "snapshot.json").unlink(), "it is no snapshot"),
        (lambda path: overwrite(path / "snapshot.json", 0, b"]"), "snapshot.json"),
        (lambda path: edit_manifest(path, lambda it: it.update(version=99)), "version"),
        (lambda path: edit_manifest(path, lambda it: it["files"].update({"../x": {}})), "../x"),
        (lambda path: edit_manifest(path, lambda it: it["files"].pop(pages)), "damaged"),
        (link_out, "is no regular file"),
    ]
    for number, (damage, expected) in enumerate(cases):
        path = shutil.copytree(original, sentry.state / f"case{number}")
        damage(path)
        assert expected in refusal(sentry, "create", "--from", path, "--verify", "copy")
    assert sentry.command("ls", "--quiet").stdout == "box\n"


def test_a_copy_keeps_what_its_original_was_forbidden(sentry):
    def copy(source, name, *flags):
        snapshot = f"{sentry.directory}-{name}"
        assert sentry.command("snapshot", source, snapshot).returncode == 0
        return sentry.create("--from", snapshot, "--rw", ".", *flags, name=name)

    for name in ("secret", "other"):
        (sentry.directory / name).write_text(name)
    sentry.create("--rw", ".", "--hide", "sec*", "--protect", "Makefile", "--allow-exec", "sh",
                  "--allow-exec", "mkdir", "--deny-syscall", "mkdir,mkdirat")
    attempts = "echo *; : > Makefile; /bin/true && echo ran; mkdir /tmp/d && echo made; true"
    copy("box", "first")
    assert copy("first", "second", "--hide", "other").exec("sh", "-c", attempts).stdout == "*\n"
    assert not (sentry.directory / "Makefile").exists()

    free = copy("box", "free", "--reveal", "secret", "--unprotect", "Makefile", "--allow-exec", "/",
                "--deny-syscall", "reboot")
    assert free.exec("sh", "-c", attempts).stdout == "other secret\nran\nmade\n"
    assert (sentry.directory / "Makefile").exists()


def test_a_sandbox_that_wakes_has_only_what_it_had_left_of_its_limits(sentry):
    box = sentry.create("--rw", ".", "--disk", "10M", "--max-output", "1K")
    assert len(box.sh("head -c 8M /dev/zero > a; head -c 800 a")) == 800
    assert sentry.command("suspend", "box").returncode == 0
    assert box.exec("sh", "-c", "head -c 8M /dev/zero 2>&- > b").returncode == 1
    assert box.exec("sh", "-c", "rm a b; head -c 8M /dev/zero > c").returncode == 0
    result = box.exec("head", "-c", "800", "c")
    assert result.returncode == 137 and len(result.stdout) <= 224

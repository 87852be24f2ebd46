"""Files, watches and signed URLs, through the Python SDK."""

import gzip
import io
import os
import signal
import socket
import urllib.parse
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2b import (FileNotFoundException, FilesystemEventType, FileType, NotEnoughSpaceException,
                 SandboxException)
from support.processes import wait_until


@pytest.mark.parametrize("options", [{}, {"use_octet_stream": True}, {"gzip": True}])
def test_bytes_come_back_as_they_were_sent(box, options):
    for data in [b"", b"\r\n--", os.urandom(1_000_001) + b"\r\n"]:
        written = box.files.write("new/directory/a b+ü%.bin", data, **options)
        assert written.path == "/home/user/new/directory/a b+ü%.bin"
        assert box.files.read(written.path, format="bytes") == data
    box.files.write("~/stream", io.BytesIO(data), **options)
    assert b"".join(box.files.read("stream", format="stream")) == data


def test_several_files_in_one_upload(box):
    files = {"a": "1", "sub/b; c=d": "", '/tmp/"q" \\ é': "3"}
    box.files.write_files([{"path": path, "data": data} for path, data in files.items()])
    assert {path: box.files.read(path) for path in files} == files


def test_names(box):
    assert box.files.make_dir("a/b") and not box.files.make_dir("a/b")
    box.commands.run("echo hello > a/b/file; chmod 640 a/b/file; ln -s b a/link")
    assert [entry.name for entry in box.files.list("a")] == ["b", "link"]
    assert [entry.name for entry in box.files.list("a", depth=5)] == ["b", "file", "link"]
    info = box.files.get_info("a/b/file")
    assert (info.type, info.size, info.mode, info.permissions, info.owner, info.group) == (
        FileType.FILE, 6, 0o640, "-rw-r-----", "user", "user")
    assert box.files.get_info("a/link").symlink_target == "b"
    assert box.files.rename("a", "c/d").path == "/home/user/c/d"
    box.files.rename("c/d", "/tmp/moved")  # to another mount
    assert box.files.read("/tmp/moved/link/file") == "hello\n" and not box.files.exists("c/d")
    box.files.remove("/tmp/moved")
    assert not box.files.exists("/tmp/moved") and not box.files.exists("/etc/passwd/x")


def test_a_move_to_another_mount_loses_nothing(serve):
    box = serve("--tmpfs", "/tmp/outer/inner").create()
    box.commands.run("echo kept > file; ln -s ~/file /tmp/link")
    box.files.rename("file", "/tmp/link")
    assert box.files.read("/tmp/link") == "kept\n" and not box.files.exists("file")
    with pytest.raises(SandboxException, match="into itself"):
        box.files.rename("/tmp", "/tmp/outer/inner/moved", user="root")
    assert box.files.read("/tmp/link") == "kept\n"


def test_failures_name_the_path(box):
    for action in (box.files.read, box.files.list, box.files.get_info, box.files.watch_dir):
        with pytest.raises(FileNotFoundException, match="/absent"):
            action("/absent")
    for path in ("/tmp", "/dev/zero"):
        with pytest.raises(SandboxException, match=path):
            box.files.read(path)
    box.files.write("/root/own", "a", user="root")
    with pytest.raises(SandboxException, match="Permission denied"):
        box.files.write("/root/own", b"b" * 5_000_000)


def test_the_disk_limit_holds_against_gzip(serve):
    box = serve("--disk", "1M").create()
    with pytest.raises(NotEnoughSpaceException):
        box.files.write("large", b"a" * 50_000_000, gzip=True)


def test_a_full_disk_leaves_a_file_as_it_was(serve):
    box = serve("--disk", "2M").create()
    box.commands.run("echo old > file; : > empty; truncate -s 3M sparse")
    before = box.commands.run("cksum *; ls -A . /tmp").stdout
    for name, size in [("file", 3_000_000), ("empty", 3_000_000), ("new", 3_000_000),
                       ("sparse", 1_500_000)]:
        with pytest.raises(NotEnoughSpaceException):
            box.files.write(name, b"a" * size)
    assert box.commands.run("cksum *; ls -A . /tmp").stdout == before


def test_a_broken_upload_leaves_a_file_as_it_was(service, box):
    box.files.write("file", "old")
    for name in "file", "new":
        url = urllib.parse.urlsplit(box.upload_url(name))
        with socket.create_connection(service.address) as client:
            client.sendall(f"POST /files?{url.query} HTTP/1.1\r\nHost: localhost\r\n"
                           "Content-Length: 900000\r\n\r\n".encode() + b"a" * 500_000)
            client.shutdown(socket.SHUT_WR)
            assert b" 200 " not in client.makefile("rb").read()
    assert box.commands.run("ls -A; cat file").stdout == "file\nold"


def test_an_upload_that_has_begun_to_replace_a_file_outlasts_the_service(sentry, serve):
    service, data = serve(), b"a" * 30_000_000
    box = service.create()
    box.files.write("file", "old")
    watch = box.files.watch_dir(".")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(box.files.write, "file", data)
        wait_until(watch.get_new_events, 30)
        service.stop(signal.SIGKILL)
    count = ["exec", box.sandbox_id, "--", "grep", "-c", "[^a]", "file"]
    wait_until(lambda: sentry.command(*count).stdout == "0\n", 30)


def test_an_upload_writes_to_the_same_file(box):
    box.commands.run("mkdir d; echo old > d/file; chmod 750 d/file; ln d/* twin; ln -s d/* link")
    watch = box.files.watch_dir("d")
    for data in os.urandom(2_500_000), b"short", b"":
        box.files.write("link", data)
        assert box.files.read("twin", format="bytes") == data
    assert {(event.name, event.type) for event in watch.get_new_events()} == {
        ("file", FilesystemEventType.WRITE)}
    assert box.files.get_info("d/file").mode == 0o750


def test_a_watch(box):
    box.files.make_dir("watched/old")
    watch = box.files.watch_dir("watched", recursive=True)
    box.commands.run("cd watched; echo a > old/a; mv old/a b; rm b; mkdir -p new/deep")
    kind = FilesystemEventType
    assert [(event.name, event.type) for event in watch.get_new_events()][:6] == [
        ("old/a", kind.CREATE), ("old/a", kind.WRITE), ("old/a", kind.RENAME), ("b", kind.CREATE),
        ("b", kind.REMOVE), ("new", kind.CREATE)]
    box.files.write("watched/new/deep/c", "")
    assert "new/deep/c" in [event.name for event in watch.get_new_events()]
    watch.stop()


def test_a_signed_url_opens_one_file_in_one_way_for_a_time(service, box):
    def status(method, url, body=None, **headers):
        return service.request(method, url.removeprefix(service.url), body, headers)[0]

    upload, download = box.upload_url("a"), box.download_url("a", use_signature_expiration=60)
    assert status("POST", upload, gzip.compress(b"hello"), **{"Content-Encoding": "gzip"}) == 200
    assert service.request("GET", download.removeprefix(service.url), headers={}) == (200, "hello")
    assert status("GET", upload) == status("POST", download, b"x") == 401
    assert status("GET", download.replace("path=a", "path=b")) == 401
    assert status("GET", download + "&username=root") == 401
    assert status("GET", download + "0") == 401
    assert status("GET", box.download_url("a", use_signature_expiration=-5)) == 401

"""Where a container meets the host: networks, user ids and set-id files."""

import os
import re
import shutil
import stat
import struct
import tempfile
from pathlib import Path

import pytest
from support.bundles import attended_runtime, descendants, needs_root
from support.command import BUILD
from tools.environments import veth
from tools.environments.runtimes import Unavailable

pytestmark = needs_root
USER = 54321
SERVE = "echo hello > /page; httpd -p 8080 -h /; echo ready; sleep 600"
FETCH = f"busybox wget -qO- {veth.INSIDE}:8080/page"


@pytest.fixture
def runtime(tmp_path):
    yield from attended_runtime(tmp_path)


@pytest.fixture
def open_runtime():
    """In a directory that every user can reach."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        yield from attended_runtime(Path(directory))


@pytest.fixture
def pair():
    try:
        with veth.pair() as sides:
            yield sides
    except Unavailable as reason:
        pytest.skip(str(reason))


def test_a_network_namespace_by_path(runtime, pair):
    inside, outside = pair
    container = runtime.container(SERVE)
    container.linux["namespaces"][1]["path"] = inside.path
    container.start().wait_for("ready")
    assert outside.shell(FETCH) == "hello\n"
    assert os.path.samefile(f"/proc/{container.pid}/ns/net", inside.path)


def test_links_that_come_between_create_and_start(runtime, pair):
    inside, outside = pair
    container = runtime.container(SERVE).create()
    inside.shell(f"ip link set {veth.LINK} netns {container.pid}")
    veth.Namespace(container.pid).shell(
        f"ip address add {veth.INSIDE}/24 dev {veth.LINK}; ip link set {veth.LINK} up")
    container.start().wait_for("ready")
    assert outside.shell(FETCH) == "hello\n"


def test_network_none_takes_no_link(runtime, pair):
    container = runtime.container("grep -c : /proc/net/dev")
    container.linux["namespaces"][1]["path"] = pair[0].path
    assert container.run().stdout == "2\n"
    assert container.run("--network=none").stdout == "1\n"


def test_the_callers_own_network_is_refused(runtime, pair):
    container = runtime.container("true")
    container.linux["namespaces"][1]["path"] = pair[0].path
    runtime.command[:0] = pair[0].enter
    assert "is the host's own network" in container.run().stderr


def test_a_container_on_anothers_network_joins_its_sandbox(runtime):
    server = runtime.container(SERVE).start().wait_for("ready")
    client = runtime.container("wget -qO- 127.0.0.1:8080/page; echo /proc/[0-9]*")
    client.linux["namespaces"][1]["path"] = f"/proc/{server.pid}/ns/net"
    result = client.run()
    assert result.stdout == "hello\n/proc/1\n"


def memory_of(pid):
    with open(f"/proc/{pid}/mem", "rb") as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            if line.split()[1] == "rw-p" and end - start < 2**28:
                yield os.pread(memory.fileno(), end - start, start)


def test_a_sentry_holds_no_secret_of_the_host_or_of_another_container(runtime, pair):
    other = runtime.container()
    other.process["env"].append("TOKEN=secret-of-another")
    other.start()
    container = runtime.container()
    container.process["env"].append("TOKEN=secret-of-its-own")
    container.linux["namespaces"][1]["path"] = pair[0].path
    container.config["hooks"] = {"prestart": [{"path": "/bin/true", "env": ["A=secret-of-a-hook"]}]}
    earlier = descendants()
    container.start().wait_for("ready")
    [sentry] = [pid for pid in descendants() - earlier
                if f"NSpid:\t{pid}\t1\n" in Path(f"/proc/{pid}/status").read_text()]
    found = {secret for region in memory_of(sentry)
             for secret in re.findall(rb"secret-of-(?:another|its-own|a-hook)", region)}
    assert found == {b"secret-of-its-own"}


def give_to(directory, user):
    for path in [directory, *directory.rglob("*")]:
        os.chown(path, user, user, follow_symlinks=False)


def map_ids(container, *ranges):
    container.linux["namespaces"].append({"type": "user"})
    container.linux["uidMappings"] = container.linux["gidMappings"] = [
        {"containerID": inside, "hostID": outside, "size": size}
        for inside, outside, size in ranges]


@pytest.mark.parametrize("size", [65536, 1000])
def test_mapped_ids_reach_the_host(runtime, size):
    container = runtime.container("stat -c %u /bin /secret; cat /secret; touch /a; chown 5:6 /a")
    give_to(container.rootfs, 200000)
    (container.rootfs / "secret").touch(0o600)
    map_ids(container, (0, 200000, size))
    result = container.run()
    assert (result.returncode, result.stdout) == (0, "0\n65534\n"), result.stderr
    assert "Permission denied" in result.stderr
    made = (container.rootfs / "a").stat()
    assert (made.st_uid, made.st_gid) == (200005, 200006)


@pytest.mark.parametrize("ranges, message", [
    ([], "linux.uidMappings: it lacks 0"),
    ([(0, 1000, 10), (5, 2000, 10)], "linux.uidMappings[1]: it overlaps linux.uidMappings[0]"),
    ([(0, 1000, 2**32)], "linux.uidMappings[0].size: it is out of range"),
    ([(0, 0, 1)], "linux.uidMappings: it must map 65534"),
])
def test_bad_mappings(runtime, ranges, message):
    container = runtime.container("true")
    map_ids(container, *ranges)
    assert message in container.run().stderr


@pytest.mark.parametrize("in_namespace", [False, True])
def test_without_root(open_runtime, in_namespace):
    """As an ordinary user; and as Podman calls it, from a user namespace of its own."""
    runtime = open_runtime
    container = runtime.container("stat -c %u /bin; touch /a; echo ready; sleep 600")
    if not in_namespace:
        map_ids(container, (0, USER, 1))
    shutil.copy(BUILD / "sentry", runtime.directory / "runsc-c")
    give_to(runtime.directory, USER)
    runtime.command[:1] = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups",
                           *(["unshare", "--map-root-user"] if in_namespace else []),
                           runtime.directory / "runsc-c"]
    container.start().wait_for("ready")
    assert container.stdout == "0\nready\n" and container.shell("ls /a") == "/a\n"
    assert (container.rootfs / "a").stat().st_uid == USER


SET_ID = "echo > /p; chmod 4755 /p && ln /p /q; echo > /v/p; chmod 4755 /v/p; true"


def is_set_id(path):
    return bool(path.stat().st_mode & stat.S_ISUID)


def test_set_id_files_are_kept_in_a_private_root_alone(runtime, open_runtime):
    for place, kept in ((runtime, True), (open_runtime, False)):
        place.directory.chmod(0o700 if kept else 0o755)
        container = place.container(SET_ID)
        container.bind(container.bundle, "/v")
        assert container.run().returncode == 0
        assert is_set_id(container.rootfs / "p") == (container.rootfs / "q").exists() == kept
        assert not is_set_id(container.bundle / "p")


@pytest.mark.parametrize("option", ["rw", "ro"])
def test_inotify_on_a_volume_hears_the_host(runtime, tmp_path, option):
    container = runtime.container().use_python("""if True:
        import ctypes, os
        libc, IN_CREATE = ctypes.CDLL(None), 0x100
        events = libc.inotify_init()
        libc.inotify_add_watch(events, b"/v", IN_CREATE)
        print("ready")
        print(os.read(events, 4096)[16:].rstrip(bytes(1)).decode())""")
    container.config["root"]["readonly"] = True
    (tmp_path / "volume").mkdir()
    container.bind(tmp_path / "volume", "/v", option)
    container.start().wait_for("ready")
    (tmp_path / "volume/new").touch()
    assert (container.wait(), container.stdout) == (0, "ready\nnew\n")


def test_a_socket_on_a_volume_joins_a_pod(runtime, tmp_path):
    """The file that it passes outlives the container that it came from, and that one's gofer."""
    pod = runtime.container().start()
    server = runtime.container().use_python("""if True:
        import socket, struct, os
        listener = socket.create_server("/v/socket", family=socket.AF_UNIX)
        print("ready")
        connection = listener.accept()[0]
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        [fd] = socket.recv_fds(connection, 1, 1)[1]
        listener.accept()[0].recv(1)
        print(struct.unpack("3i", peer)[0], os.read(fd, 9).decode())""")
    client = runtime.container().use_python("""if True:
        import socket, os
        connection = socket.socket(socket.AF_UNIX)
        connection.connect("/v/socket")
        socket.send_fds(connection, [b"x"], [os.open("/etc/mine", os.O_RDONLY)])""")
    (client.rootfs / "etc/mine").write_text("passed")
    (tmp_path / "volume").mkdir()
    server.bind(tmp_path / "volume", "/v")
    client.bind(tmp_path / "volume", "/v", "ro")
    server.join(pod).start().wait_for("ready")
    client.join(pod).output()
    client.output()
    assert (server.wait(), server.stdout) == (0, "ready\n0 passed\n")


@pytest.mark.parametrize("no_new_privileges, granted", [(False, 1 << 5), (True, 0)])
def test_a_program_of_the_image_gets_its_capabilities(runtime, no_new_privileges, granted):
    container = runtime.container("/able/busybox grep CapEff /proc/self/status")
    (container.rootfs / "able").mkdir()
    program = shutil.copy(container.rootfs / "bin/busybox", container.rootfs / "able")
    os.setxattr(program, "security.capability", struct.pack("5I", 0x2000001, 1 << 5, 0, 0, 0))
    container.process |= {"user": {"uid": USER, "gid": USER}, "noNewPrivileges": no_new_privileges,
                          "capabilities": {"bounding": ["CAP_KILL"]}}
    assert container.output().split() == ["CapEff:", f"{granted:016x}"]

"""The broker from outside: how it is confined, and what a sentry that was taken over could ask."""

import base64
import contextlib
import errno
import ipaddress
import os
import select
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from security.test_isolation import needs_root
from support.command import BUILD
from support.egress_mocks import ADDRESS, OTHER_ADDRESS
from support.egress_world import IS_ROOT
from support.processes import all_below, children, status

SECRET = "sk-" + os.urandom(32).hex()
FLAGS = ("--allow-host=api.test", "--secret=KEY=api.test")


def find_broker(launcher):
    return next(pid for pid in children(launcher.pid) if status(pid)["Name"] == ["sentry-broker"])


def start_and_use_the_secret(online):
    script = ('reply=$(curl -sS -H "Authorization: $KEY" https://api.test/repeat); '
              'echo "$reply"; cat')
    launcher = online.start(*FLAGS, *online.trust, "--", "sh", "-c", script, env={"KEY": SECRET},
                            stdin=subprocess.PIPE)
    assert launcher.stdout.readline() == f"<{'*' * len(SECRET)}>\n"
    return launcher


def resident_memory(pid):
    """Each run of pages that the process has touched."""
    with open(f"/proc/{pid}/mem", "rb", 0) as memory, open(f"/proc/{pid}/smaps") as maps:
        for fields in map(str.split, maps):
            if not fields[0].endswith(":"):
                start, end = (int(bound, 16) for bound in fields[0].split("-"))
            elif fields[0] == "Rss:" and int(fields[1]) > 0 and end - start < 1 << 30:
                try:
                    yield os.pread(memory.fileno(), end - start, start)
                except OSError:
                    pass


def holds_a_piece(pid):
    texts = (SECRET.encode(), base64.b64encode(SECRET.encode()))
    pieces = [text[start:start + 16] for text in texts for start in (3, 19, 35, 51)]
    # A stub that was killed before the sentry stopped may end at any time.
    with contextlib.suppress(ProcessLookupError):
        return any(piece in pages for pages in resident_memory(pid) for piece in pieces)
    return False


@needs_root
def test_only_the_broker_has_the_secret_in_its_memory(online):
    launcher = start_and_use_the_secret(online)
    # Stopped, the sentry cannot start or reap a stub while the test looks.
    os.kill(next(pid for pid in children(launcher.pid) if children(pid)), signal.SIGSTOP)
    everyone = [pid for pid in (launcher.pid, *all_below(launcher.pid)) if "VmRSS" in status(pid)]
    assert len(everyone) >= 6
    assert [pid for pid in everyone if holds_a_piece(pid)] == [find_broker(launcher)]
    for pid in everyone:
        for name in ("cmdline", "environ"):
            with contextlib.suppress(ProcessLookupError):
                assert SECRET.encode() not in Path(f"/proc/{pid}/{name}").read_bytes()


@pytest.mark.parametrize("user", ["caller", "ordinary"])
def test_the_broker_is_confined(online, user):
    if user == "ordinary":
        online.become_ordinary_user()
    broker = find_broker(start_and_use_the_secret(online))
    fields = status(broker)
    assert (fields["Seccomp"], fields["NoNewPrivs"]) == (["2"], ["1"])
    assert int(fields["CapPrm"][0], 16) == 0 and "0" not in fields["Uid"] + fields["Gid"]
    assert os.getsid(broker) == broker
    if IS_ROOT:
        assert os.listdir(f"/proc/{broker}/root") == []
        assert os.stat(f"/proc/{broker}/mem").st_uid == 0, "it is dumpable"


@needs_root
def test_a_root_that_cannot_mount_gets_a_confined_broker_too(online):
    result = online.outside("setpriv", "--bounding-set=-sys_admin", online.path, "run", FLAGS[0],
                            "--", "curl", "-sS", "http://api.test/hello")
    assert (result.stdout, result.stderr) == ("hello\n", "")


def test_its_messages_reach_a_terminal_as_whole_lines(online):
    command = f"{online.path} run {FLAGS[0]} -- getent ahostsv4 other.test"
    shown = online.outside("script", "-qc", command, "/dev/null", text=False).stdout
    assert shown.endswith(b"--allow-host other.test\r\n")


def test_the_sentry_itself_has_no_tls_library_to_load():
    symbols = subprocess.run(["nm", BUILD / "sentry"], capture_output=True, text=True).stdout
    assert " broker_image\n" in symbols
    assert " T CRYPTO_malloc\n" not in symbols and " T ares_query\n" not in symbols


def test_there_is_no_broker_without_a_network(online):
    launcher = online.start("sh", "-c", "echo ready; read line", stdin=subprocess.PIPE)
    assert launcher.stdout.readline() == "ready\n"
    assert ["sentry-broker"] not in [status(pid)["Name"] for pid in children(launcher.pid)]


def test_the_sandbox_ends_with_the_broker(online):
    launcher = start_and_use_the_secret(online)
    os.kill(find_broker(launcher), signal.SIGKILL)
    assert launcher.wait(60) == 125
    assert "the broker was killed by SIGKILL" in launcher.stderr.read()


def test_the_broker_ends_with_the_launcher(online):
    launcher = start_and_use_the_secret(online)
    broker = find_broker(launcher)
    handle = os.pidfd_open(broker)
    os.kill(broker, signal.SIGSTOP)
    launcher.kill()
    assert select.select([handle], [], [], 60)[0]
    os.close(handle)


RESOLVE, CONNECT, FINISH, DATAGRAM, CLOSED, OPEN_SOCKET, INBOUND, ENDED, NOTE = range(1, 10)
MESSAGE = struct.Struct("=IiQ16sII256s")


def message(kind, address="0.0.0.0", port=0, name=b"", identifier=1):
    packed = ipaddress.IPv6Address(f"::ffff:{address}").packed
    return MESSAGE.pack(kind, 0, identifier, packed, port, 1, name)


class Client:
    """Starts the broker as the launcher does, and takes the sentry's place."""

    def __init__(self, online):
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.channel.settimeout(60)
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 0<&- 1>&-', "sh", BUILD / "sentry-broker",
                   *FLAGS, f"--ca-file={online.mocks.ca_file}"]
        with theirs:
            self.broker = subprocess.Popen(
                command, **online._options({"stdin": theirs, "env": {"KEY": SECRET}}))
        online.started.append(self.broker)
        self.greeting = self.broker.stdout.read()
        assert self.greeting.startswith("+")

    def ask(self, request):
        """Returns the errno, the address and the stream of the answer."""
        self.channel.send(request)
        while True:
            data, descriptors, _, _ = socket.recv_fds(self.channel, 4096, 1)
            kind, error, _, address, *_ = MESSAGE.unpack_from(data)
            if kind not in (ENDED, NOTE):
                stream = socket.socket(fileno=descriptors[0]) if descriptors else None
                return -error, str(ipaddress.IPv4Address(address[12:])), stream

    def talk(self, port, request):
        stand_in = self.ask(message(RESOLVE, name=b"api.test"))[1]
        with self.ask(message(CONNECT, stand_in, port))[2] as stream:
            assert stream.family == socket.AF_UNIX
            stream.settimeout(60)
            stream.sendall(request)
            return stream.recv(4096)


@pytest.fixture
def client(online):
    return Client(online)


def test_a_direct_client_gets_what_the_policy_allows(client):
    assert client.talk(80, b"GET /hello HTTP/1.0\r\n\r\n").startswith(b"HTTP/1.1 200 ")
    assert SECRET not in client.greeting and "PRIVATE" not in client.greeting


def test_a_direct_client_gets_nothing_more(online, client):
    for name in (b"other.test", b"api.test.other.test", b"x.api.test", b"api.test\n", b"", b"."):
        assert client.ask(message(RESOLVE, name=name)) == (errno.ENOENT, "0.0.0.0", None)
    stand_in = client.ask(message(RESOLVE, name=b"api.test"))[1]
    for address, port in ((ADDRESS, 80), (OTHER_ADDRESS, 443), (stand_in, 8080), (stand_in, 0),
                          ("198.18.1.1", 80), ("198.18.0.1", 54)):
        answer = client.ask(message(CONNECT, address, port, name=b"api.test"))
        assert answer == (errno.EACCES, "0.0.0.0", None)
    assert client.ask(message(OPEN_SOCKET)) == (errno.EACCES, "0.0.0.0", None)
    reply = client.talk(80, b"GET / HTTP/1.1\r\nHost: other.test\r\n\r\n")
    assert reply.startswith(b"HTTP/1.1 403")
    assert {query["name"] for query in online.seen("dns")} == {"api.test"}
    assert online.seen("http") == []

    client.talk(80, b"GET /hello HTTP/1.0\r\nKey: sentry-secret-KEY-placeholder\r\n\r\n")
    assert online.seen("http")[0]["headers"]["Key"] == "sentry-secret-KEY-placeholder"


def test_a_direct_client_cannot_plant_descriptors(client):
    ours, theirs = socket.socketpair()
    with theirs:
        socket.send_fds(client.channel, [message(FINISH)], [theirs.fileno()])
    ours.settimeout(60)
    assert ours.recv(1) == b"" and client.broker.poll() is None


@pytest.mark.parametrize("request_bytes", [
    b"x", message(RESOLVE) + b"x", message(0), message(INBOUND), message(2 ** 31),
    message(RESOLVE, name=b"a" * 256), message(CONNECT, port=65536 + 80),
    message(CONNECT, identifier=1 << 63),
], ids=range(8))
def test_a_malformed_request_ends_the_broker(client, request_bytes):
    client.channel.send(request_bytes)
    assert client.broker.wait(60) == 1 and "malformed request" in client.broker.stderr.read()

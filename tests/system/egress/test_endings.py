"""Each side of a connection sees the end that the other gave, and loses nothing before it."""

import signal
import subprocess
import time

import pytest

from support.egress_mocks import ADDRESS, SILENT_PORT, SINK_PORT, SLOW_PORT, TLS_SINK_PORT
from support.egress_world import CURL, PYTHON
from support.processes import wait_until

PUBLIC = ("--network", "public")
WITH_SECRET = (*PUBLIC, "--secret", "KEY=api.test")
ENVIRONMENT = {"KEY": "a-made-up-key"}
RESET = 'peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))'
FILL_THE_BUFFERS = f"""
import socket
peer, sent = socket.create_connection(("api.test", {SLOW_PORT})), 0
peer.settimeout(1)
try:
    while True:
        sent += peer.send(bytes(65536))
except TimeoutError:
    print(sent, flush=True)
"""
TLS = """
import os, socket, ssl, struct
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
context.load_verify_locations(os.environ["NODE_EXTRA_CA_CERTS"])
def connect(port):
    return context.wrap_socket(socket.create_connection(("api.test", port)),
                               server_hostname="api.test", suppress_ragged_eofs=False)
"""


def received(online):
    [entry] = wait_until(lambda: online.seen("sink"))
    return entry["length"], entry["end"]


def release(online):
    online.outside(*CURL, "http://api.test/release", check=True)


@pytest.mark.parametrize("grant", [PUBLIC, ("--allow-host", f"api.test:{SINK_PORT}")])
@pytest.mark.parametrize("ending, end", [("", "close"), (RESET, "reset")], ids=["close", "reset"])
def test_a_server_sees_how_the_guest_ended(online, grant, ending, end):
    online.python(grant, f"""
import socket, struct
peer = socket.create_connection(("api.test", {SINK_PORT}))
peer.sendall(b"\\0half")
{ending}
""")
    assert received(online) == (5, end)


def test_a_sandbox_that_is_killed_resets_its_connections(online):
    guest = online.start(*PUBLIC, "--", PYTHON, "-Sc", f"""
import socket
peer = socket.create_connection(("api.test", {SINK_PORT}))
print(flush=True)
input()""", stdin=subprocess.PIPE)
    guest.stdout.readline()
    guest.kill()
    assert received(online) == (0, "reset")


def test_an_upload_that_is_pending_at_exit_is_delivered(online):
    guest = online.start(*PUBLIC, "--", PYTHON, "-Sc", FILL_THE_BUFFERS)
    sent = int(guest.stdout.readline())
    assert "waiting for a slow server" in guest.stderr.readline()
    release(online)
    assert (guest.communicate()[1], guest.returncode) == ("", 0)
    assert received(online) == (sent, "close")


@pytest.mark.parametrize("cause", ["signal", pytest.param("timeout", marks=pytest.mark.slow),
                                   pytest.param("stall", marks=pytest.mark.slow)])
def test_an_upload_that_is_given_up_does_not_look_whole(online, cause):
    flags = ("--timeout", "4s") if cause == "timeout" else ()
    guest = online.start(*PUBLIC, *flags, "--", PYTHON, "-Sc", FILL_THE_BUFFERS)
    sent = int(guest.stdout.readline())
    while cause == "signal" and guest.poll() is None:
        time.sleep(0.5)
        guest.send_signal(signal.SIGTERM)
    guest.wait(100 if cause == "stall" else 30)
    release(online)
    length, end = received(online)
    assert length < sent and end == "reset"
    assert guest.returncode != 0 or "not all that the program sent" in guest.stderr.read()


def test_a_closed_connection_frees_its_place_though_the_server_stays(online):
    result = online.python(PUBLIC, f"""
import socket
for count in range(1100):
    with socket.create_connection(("{ADDRESS}", {SILENT_PORT})) as peer:
        if count % 2:
            peer.shutdown(socket.SHUT_WR)
""")
    assert result.stderr == ""


@pytest.mark.parametrize("flags", [PUBLIC, WITH_SECRET], ids=["passed", "opened"])
def test_the_guest_sees_whether_tls_was_closed_or_cut(online, flags):
    result = online.python(flags + online.trust, TLS + r"""
for query in "alert", "":
    peer = connect(443)
    peer.sendall(f"GET /until_close?{query} HTTP/1.1\r\nHost: api.test\r\n\r\n".encode())
    reply = b""
    try:
        while data := peer.recv(999):
            reply += data
        print(reply[-4:], "whole")
    except ssl.SSLError:
        print(reply[-4:], "cut")
""", env=ENVIRONMENT)
    assert result.stdout == "b'body' whole\nb'body' cut\n"


@pytest.mark.parametrize("ending, ends", [
    ("peer.setblocking(False)\ntry: peer.unwrap()\nexcept ssl.SSLError: pass", ["close"]),
    ("", ["no alert"]),
    (RESET, ["reset", "no alert"]),  # Python's ssl does not always tell these apart
], ids=["alert", "cut", "reset"])
def test_a_server_sees_whether_opened_tls_was_closed_or_cut(online, ending, ends):
    online.python(WITH_SECRET + online.trust, TLS + f"""
peer = connect({TLS_SINK_PORT})
peer.sendall(b"GET / HTTP/1.1\\r\\n\\r\\n")
{ending}
""", env=ENVIRONMENT)
    assert received(online)[1] in ends

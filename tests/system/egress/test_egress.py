"""Which hosts a guest can reach, and how. The rules on addresses are in tests/unit/egress."""

import hashlib
import json
import os
import shutil

import pytest

from support.egress_mocks import ADDRESS, IPV6_ADDRESS, OTHER_ADDRESS, PROXY_PORT
from support.egress_world import PYTHON
from support.processes import wait_until

API = ("--allow-host", "api.test")
COULD_NOT_RESOLVE, COULD_NOT_CONNECT = 6, 7


def exchange(online, flags, port, *pieces, host="api.test"):
    """Sends each piece, then the stream's end, and returns the result with all that came back."""
    return online.python(flags, f"""
import socket, sys
with socket.create_connection(({host!r}, {port})) as peer:
    try:
        for piece in {pieces!r}:
            peer.sendall(piece)
        peer.shutdown(socket.SHUT_WR)
        while data := peer.recv(65536):
            sys.stdout.buffer.write(data)
    except OSError:
        print("RESET")
""")


def test_without_a_grant_there_is_no_network(online):
    for flags in ((), ("--network", "none")):
        result = online.curl(flags, f"http://{ADDRESS}:8080/hello", "http://api.test/hello")
        assert (result.returncode, result.stdout) == (COULD_NOT_RESOLVE, "")
        assert [line for line in result.stderr.splitlines() if line.startswith("sentry:")] == [
            f"sentry: blocked a connection to {ADDRESS}:8080; allow it with --allow-host "
            f"{ADDRESS}:8080",
            "sentry: blocked a lookup of api.test; allow it with --allow-host api.test"]
    assert online.seen("dns") == online.seen("http") == []


@pytest.mark.parametrize("user", ["caller", "ordinary"])
def test_an_allowed_name_is_reached_on_both_web_ports(online, user):
    if user == "ordinary":
        online.become_ordinary_user()
    result = online.curl(API + online.trust, "http://API.test./hello", "https://api.test/hello")
    assert (result.stdout, result.stderr) == ("hello\nhello\n", "")


def test_another_name_does_not_exist_and_is_not_looked_up(online):
    result = online.curl(API, "http://stolen-data.other.test/")
    assert result.returncode == COULD_NOT_RESOLVE
    assert result.stderr.count("sentry: blocked a lookup of stolen-data.other.test; allow it with "
                               "--allow-host stolen-data.other.test\n") == 1
    assert online.seen("dns") == []


def test_a_wildcard_covers_only_what_is_below_it(online):
    result = online.python(["--allow-host", "*.site.test"], """
import socket
for name in "a.site.test", "a.b.site.test", "site.test", "evilsite.test", "a.site.test.x.test":
    try:
        print(socket.gethostbyname(name))
    except socket.gaierror as error:
        print(error.errno == socket.EAI_NONAME)
""")
    assert result.stdout.split() == ["198.18.1.0", "198.18.1.1", "True", "True", "True"]
    assert {query["name"] for query in online.seen("dns")} == {"a.site.test", "a.b.site.test"}


def test_names_resolve_as_on_the_host_but_without_its_search_domains(online):
    flags = [f"--allow-host={name}" for name in ("missing.test", "listed.example", "six.test", "a")]
    for name in ("missing.test", "a"):
        result = online.curl(flags, f"http://{name}/")
        assert result.returncode == COULD_NOT_RESOLVE and "blocked" not in result.stderr
        assert f"cannot look up {name}: the host's name servers have no address" in result.stderr
    assert online.curl(flags, "http://listed.example/hello", "http://six.test/hello").stdout
    assert [request["address"] for request in online.seen("http")] == [OTHER_ADDRESS, IPV6_ADDRESS]


def test_a_long_answer_is_fetched_over_tcp_and_a_lost_one_again(online):
    urls = ["http://long.test/hello", "http://lossy.test/hello"]
    assert online.curl(["--allow-host", "*.test"], *urls).stdout == 2 * "hello\n"


@pytest.mark.parametrize("settings", ["absent", "dangling link", "public server"])
def test_names_resolve_in_another_root(online, settings):
    root = online.directory / "root"
    (root / "etc").mkdir(parents=True)
    shutil.copy("/bin/busybox", root)
    if settings == "dangling link":
        (root / "etc/resolv.conf").symlink_to("../run/systemd/resolve/stub-resolv.conf")
    elif settings == "public server":
        (root / "etc/resolv.conf").write_text("nameserver 11.0.0.99\nsearch site.test\n")
    fetch = ("/busybox", "wget", "-qO-", "http://api.test/hello")
    assert online.output("--rootfs", root, *API, "--", *fetch) == "hello\n"


def test_a_question_for_any_server_is_answered_locally(online):
    lookup = ("busybox", "nslookup", "-type=a")
    assert "198.18.1.0" in online.output(*API, "--", *lookup, "api.test", "11.0.0.99")
    assert "NXDOMAIN" in online.run(*API, "--", *lookup, "other.test", "11.0.0.53").stdout
    assert {query["name"] for query in online.seen("dns")} == {"api.test"}


@pytest.mark.parametrize("server", ["198.18.0.1", "11.0.0.53", "127.0.0.53"])
def test_questions_over_tcp_are_answered_locally_too(online, server):
    result = online.python(API, f"""
import socket, struct
peer = socket.create_connection(({server!r}, 53))
for name in b"\\3api\\4test", b"\\5other\\4test":
    question = struct.pack("!6H", 7, 256, 1, 0, 0, 0) + name + struct.pack("!BHH", 0, 1, 1)
    peer.sendall(struct.pack("!H", len(question)) + question)
replies = peer.makefile("rb")
found, missing = (replies.read(int.from_bytes(replies.read(2), "big")) for _ in "12")
print(socket.inet_ntoa(found[-4:]), missing[3] & 15)
""")
    assert result.stdout == "198.18.1.0 3\n" and "blocked a lookup of other.test" in result.stderr
    assert {query["name"] for query in online.seen("dns")} == {"api.test"}


def test_a_port_must_be_named_and_then_is_the_only_one(online):
    result = online.curl(API, "http://api.test:8080/hello")
    assert result.returncode == COULD_NOT_CONNECT
    assert "allow it with --allow-host api.test:8080\n" in result.stderr
    flags = ["--allow-host", "api.test:8080"]
    assert online.curl(flags, "http://api.test:8080/hello").stdout == "hello\n"
    assert online.curl(flags, "http://api.test/hello").returncode == COULD_NOT_CONNECT
    assert online.paths_seen() == ["/hello"]


@pytest.mark.parametrize("rule, allowed, refused", [
    (ADDRESS, ADDRESS, OTHER_ADDRESS),
    ("11.0.0.2/31", OTHER_ADDRESS, ADDRESS),
    (f"[{IPV6_ADDRESS}]:8080", f"[{IPV6_ADDRESS}]:8080", f"[{IPV6_ADDRESS}]"),
    ("api.test", "api.test", ADDRESS),
    ("localhost:8080", "localhost:8080", "localhost"),
])
def test_an_address_needs_a_rule_of_its_own(online, rule, allowed, refused):
    result = online.curl(["--allow-host", rule], f"http://{allowed}/hello", f"http://{refused}/no")
    assert (result.stdout, result.returncode) == ("hello\n", COULD_NOT_CONNECT)
    assert online.paths_seen() == ["/hello"]


def test_network_public_allows_any_name_address_and_port(online):
    urls = ["http://other.test:8080/hello", f"http://{ADDRESS}/hello"]
    assert online.curl(["--network", "public"], *urls).stdout == "hello\nhello\n"


@pytest.mark.parametrize("grant", [("--allow-host", "inward.test"), ("--network", "public")])
def test_the_address_behind_a_name_is_judged_too(online, grant):
    result = online.curl(grant, "http://inward.test/hello")
    assert result.returncode == COULD_NOT_CONNECT and online.seen("http") == []
    assert "a loopback address; allow that with --add-host inward.test:127.0.0.1" in result.stderr
    for remedy in (("--add-host", "inward.test:127.0.0.1"), ("--allow-host", "127.0.0.1")):
        assert online.curl(grant + remedy, "http://inward.test/hello").stdout == "hello\n"


def test_only_the_permitted_addresses_of_a_name_are_tried(online):
    assert online.curl(["--allow-host", "mixed.test"], "http://mixed.test/hello").stdout
    assert [request["address"] for request in online.seen("http")] == [ADDRESS]


def test_a_pinned_name_is_not_looked_up(online):
    online.curl(API + ("--add-host", f"api.test:{OTHER_ADDRESS}"), "http://api.test/hello")
    assert [request["address"] for request in online.seen("http")] == [OTHER_ADDRESS]
    assert online.seen("dns") == []


def test_the_server_name_must_be_the_name_that_was_dialled(online):
    detour = ("--connect-to", "::api.test:")
    result = online.curl(API + online.trust, *detour, "https://a.site.test/", f"https://{ADDRESS}/")
    assert "its server name (SNI) is a.site.test;" in result.stderr
    assert online.seen("tls") == []
    flags = ("--allow-host", ADDRESS) + API + online.trust
    assert online.curl(flags, *detour, "https://a.site.test/hello").stdout == "hello\n"


def request(path, *headers, host="api.test", method="GET", body=""):
    return "\r\n".join([f"{method} {path} HTTP/1.1", f"Host: {host}", *headers, "", body]).encode()


@pytest.mark.parametrize("port", [80, 8080])
def test_every_request_on_a_connection_must_be_for_its_host(online, port):
    result = exchange(online, ["--allow-host", f"api.test:{port}"], port, request("/hello")
                      + request("/hello") + request("/no", host="other.test") + request("/late"))
    assert [line[9:12] for line in result.stdout.splitlines() if line.startswith("HTTP/")] == [
        "200", "200", "403"]
    assert f"its Host is other.test:{port};" in result.stderr
    assert online.paths_seen() == ["/hello", "/hello"]


def test_a_request_cannot_hide_in_another(online):
    hidden = request("/no", host="other.test").decode()
    result = exchange(online, API, 80, request("/hello", "Transfer-Encoding: chunked",
                                               "Content-Length: 0", method="POST", body=hidden))
    assert result.stdout.startswith("HTTP/1.1 400 ") and online.seen("http") == []


def test_a_request_cannot_pass_for_another_protocol(online):
    result = online.python(["--allow-host", "api.test:7"], r"""
import socket
with socket.create_connection(("api.test", 7)) as peer:
    peer.sendall(b"GET /")
    assert peer.recv(99) == b"GET /"
    peer.sendall(b" HTTP/1.1\r\nHost: other.test\r\n\r\n")
    try:
        print(peer.recv(99))
    except ConnectionResetError:
        print("reset")
""")
    assert result.stdout == "reset\n" and "came too slowly" in result.stderr


def test_other_protocols_pass_on_a_named_port_only(online):
    flags = ["--allow-host", "api.test:7", "--allow-host", "api.test:22", *API]
    assert exchange(online, flags, 7, b"\0binary", b"PING\r\n").stdout == "\0binaryPING\n."
    assert exchange(online, flags, 443, b"\0binary").stdout.startswith("HTTP/1.1 400 ")
    banner = "import socket; print(socket.create_connection(('api.test', 22)).recv(12))"
    assert online.python(flags, banner).stdout == "b'SSH-2.0-mock'\n"


def test_udp_and_ping_do_not_leave(online):
    result = online.python(["--network", "public"], f"""
import socket
for protocol, port, message in (0, 123, b"x"), (1, 0, bytes([8] + [0] * 7)):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM, protocol) as peer:
        peer.setsockopt(socket.IPPROTO_IP, 11, 1)  # IP_RECVERR
        peer.connect(("{ADDRESS}", port))
        peer.send(message)
        try:
            peer.recv(99)
        except OSError as error:
            print(error.strerror)
""")
    assert result.stdout == "Connection refused\nNo route to host\n"
    assert f"blocked UDP to {ADDRESS}:123" in result.stderr


def test_a_servers_refusal_and_reset_reach_the_guest_as_such(online):
    result = online.python(["--network", "public"], r"""
import errno, socket
for attempt in range(3):
    assert socket.socket().connect_ex(("api.test", 1)) == errno.ECONNREFUSED
with socket.create_connection(("api.test", 80)) as peer:
    peer.sendall(b"GET /cut HTTP/1.1\r\n\r\n")
    while not peer.recv(999).endswith(b"half"):
        pass
    socket.create_connection(("api.test", 80)).sendall(b"GET /release HTTP/1.1\r\n\r\n")
    try:
        peer.recv(1)
    except ConnectionResetError:
        print("reset")
""")
    assert result.stdout == "reset\n"
    assert result.stderr == ("sentry: cannot connect to api.test:1: Connection refused, "
                             f"at {ADDRESS}\n")


def test_what_a_guest_wrote_last_is_delivered(online):
    online.python(["--allow-host", "api.test:9"], """
import os, socket
peer = socket.create_connection(("api.test", 9))
peer.sendall(bytes(20_000_000))
os._exit(0)
""")
    assert wait_until(lambda: online.seen("sink"))[0]["length"] == 20_000_000


def test_bodies_pass_whole_in_both_directions(online):
    data = os.urandom(3_000_000)
    (online.mocks.www / "random").write_bytes(data)
    script = ("curl -sS http://api.test/random -o /tmp/copy; for header in X:y "
              "Transfer-Encoding:chunked; do curl -sS -H $header --data-binary @/tmp/copy "
              "https://api.test/digest http://api.test/digest; done")
    result = online.shell(script, *API, *online.trust)
    assert result.stdout == 4 * hashlib.sha256(data).hexdigest()


def test_the_gateway_takes_no_port_and_shows_no_socket(online):
    result = online.python(API + ("--user", "0"), """
import socket
peer = socket.create_connection(("api.test", 80))
assert len(open("/proc/net/tcp").readlines() + open("/proc/net/tcp6").readlines()) == 3
own = socket.create_server(("", 80)), socket.socket(type=socket.SOCK_DGRAM)
own[1].bind(("", 53))
with socket.create_connection(("api.test", 80)) as second:
    second.sendall(b"GET /hello HTTP/1.0\\r\\n\\r\\n")
    print(peer.getsockname()[0], second.makefile().read().split()[-1])
""")
    assert result.stdout == "198.18.0.2 hello\n"


def test_connections_are_limited_and_come_back(online):
    result = online.python(["--allow-host", f"{ADDRESS}:9"], f"""
import resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (2000, 2000))
peers = []
while (peer := socket.socket()).connect_ex(("{ADDRESS}", 9)) == 0:
    peers.append(peer)
print(len(peers))
peers.pop().close()
while socket.socket().connect_ex(("{ADDRESS}", 9)) != 0:
    pass
""")
    assert result.stdout == "1024\n" and "beyond the limit of 1024" in result.stderr
    wait_until(lambda: len(online.seen("sink")) == 1025)


SERVE_ONCE = """
import socket, sys
server = socket.create_server((sys.argv[1], 5000), family=10 if ":" in sys.argv[1] else 2)
print("listening", flush=True)
peer = server.accept()[0]
peer.sendall(peer.makefile("rb").read().upper() * 500_000)
"""
CALL = """
import socket, sys
peer = socket.create_connection((sys.argv[1], 6000))
peer.sendall(b"ab")
peer.shutdown(socket.SHUT_WR)
print(peer.makefile().read() == "AB" * 500_000)
"""


@pytest.mark.parametrize("flag, guest_address, reached, unreached", [
    ("6000:5000", "0.0.0.0", "127.0.0.1", ADDRESS),
    ("0.0.0.0:6000:5000", "127.0.0.1", ADDRESS, "::1"),
    ("[::1]:6000:5000", "::1", "::1", "127.0.0.1"),
])
def test_a_published_port_lets_connections_in(online, flag, guest_address, reached, unreached):
    guest = online.start("--publish", flag, "--", PYTHON, "-Sc", SERVE_ONCE, guest_address)
    assert guest.stdout.readline() == "listening\n"
    assert "ConnectionRefusedError" in online.outside(PYTHON, "-Sc", CALL, unreached).stderr
    assert online.outside(PYTHON, "-Sc", CALL, reached).stdout == "True\n"
    assert (guest.communicate()[1], guest.returncode) == ("", 0)


def test_publishing_allows_nothing_outward(online):
    result = online.curl(["--publish", "6000:5000"], f"http://{ADDRESS}/hello")
    assert result.returncode == COULD_NOT_CONNECT and online.seen("http") == []


PROXY = {"HTTPS_PROXY": f"http://me:p%40ss@proxy.test:{PROXY_PORT}/"}


def test_the_hosts_proxy_is_used_for_what_is_allowed(online):
    flags = ("--allow-host", "*.test") + online.trust
    urls = ["https://api.test/hello", "https://behind-proxy.test/hello", "https://six.test/hello",
            "http://api.test/hello", "https://inward.test/", "https://api.example/"]
    result = online.curl(flags, *urls, env=PROXY | {"NO_PROXY": "x.test, .six.test"})
    assert result.stdout == 4 * "hello\n"
    tunnels = online.seen("proxy")
    assert [tunnel["target"] for tunnel in tunnels] == ["api.test:443", "behind-proxy.test:443"]
    assert tunnels[0]["headers"]["Proxy-Authorization"] == "Basic bWU6cEBzcw=="
    assert "PROXY" not in online.output(*flags, "--", "env", env=PROXY)


BOTH_PROXIES = PROXY | {"HTTP_PROXY": PROXY["HTTPS_PROXY"]}


@pytest.mark.parametrize("grant", [("--allow-host=api.test", "--allow-host=api.test:8080"),
                                   ("--network=public",)])
def test_plain_http_needs_no_tunnel_through_the_proxy(online, grant):
    urls = ["http://api.test/a?b", "http://api.test:8080/c"]
    result = online.curl(grant, *urls, env=BOTH_PROXIES)
    assert (result.stdout, result.stderr) == (2 * "fetched\n", "")
    requests = [entry for entry in online.seen("proxy") if entry["method"] == "GET"]
    assert [entry["target"] for entry in requests] == urls
    assert requests[0]["headers"]["Proxy-Authorization"] == "Basic bWU6cEBzcw=="


def test_the_proxy_is_no_way_to_another_host_or_to_its_password(online):
    for detour in (["-H", "Host: other.test"], ["--request-target", "http://other.test/"],
                   ["-X", "TRACE"], ["-X", "CONNECT", "--request-target", "other.test:443"]):
        online.curl(API, *detour, "http://api.test/", env=BOTH_PROXIES)
    assert online.seen("proxy") == []
    page = online.curl(API, "http://api.test/error", env=BOTH_PROXIES).stdout
    assert "Proxy-Authorization: ******************\n" in page


def test_a_proxys_refusal_is_explained(online):
    result = online.curl(["--allow-host", "*.test"], "https://forbidden.test/", env=PROXY)
    assert result.returncode == COULD_NOT_CONNECT
    assert "the proxy of HTTPS_PROXY answered with status 403" in result.stderr


def test_the_record_has_each_question_connection_and_refusal(online):
    online.curl(API + ("--audit", "record"), "-4", "http://api.test/hello", "http://other.test/",
                "http://api.test:81/")
    lines = map(json.loads, (online.directory / "record").read_text().splitlines())
    events = [[value for key, value in line.items() if key not in ("version", "time", "source")]
              for line in lines if line["source"] == "broker"]
    assert events == [
        ["dns", "api.test", 1, True],
        ["connect", "api.test", 80, ADDRESS, True],
        ["request", "api.test", 80, "GET", "/hello", True],
        ["dns", "other.test", 1, False],
        ["refusal", "dns", "other.test", "allow it with --allow-host other.test"],
        ["dns", "api.test", 1, True],
        ["connect", "api.test", 81, ADDRESS, False],
        ["refusal", "connect", "api.test:81", "allow it with --allow-host api.test:81"],
    ]


@pytest.mark.parametrize("flags, environment, message", [
    (["--allow-host", "https://api.test/"], {}, "expected a host's name, not a URL"),
    (["--network", "host"], {}, "expected public or none"),
    (["--add-host", "api.test:11.0.0.1"], {}, "add --allow-host api.test"),
    (["--publish", "8080:80"], {}, "cannot listen on 127.0.0.1:8080: Address already in use"),
    (["--ca-file", "/etc/passwd", *API], {}, "--ca-file /etc/passwd: expected whole certificates"),
    (["--ca-file", "absent", *API], {}, "--ca-file absent: No such file or directory"),
    (["--allow-url", "https://api.example/"], {"SSL_CERT_FILE": "/absent"},
     "SSL_CERT_FILE /absent: No such file or directory"),
    (["--netns", "/proc/self/ns/net", *API], {}, "cannot be combined"),
    (API, {"HTTPS_PROXY": "socks5://me:password@proxy.test"}, "only an http:// proxy"),
])
def test_a_bad_setting_stops_the_run(online, flags, environment, message):
    result = online.run(*flags, "--", "echo", "ran", env=environment)
    assert (result.returncode, result.stdout) == (125, "")
    assert message in result.stderr and "password" not in result.stderr

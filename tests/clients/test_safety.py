"""Keys, tokens, the ceiling, the bounds, and bad requests."""

import contextlib
import http.server
import json
import os
import socket
import ssl
import stat
import subprocess
import threading

import pytest
from e2b import AuthenticationException, RateLimitException, SandboxException
from e2b_code_interpreter import Sandbox
from support.processes import wait_until

KEY = "e2b_" + "0123456789" * 4


def inside(box, port=49983, **more):
    return {"E2b-Sandbox-Id": box.sandbox_id, "E2b-Sandbox-Port": str(port),
            "X-Access-Token": box._envd_access_token} | more


def test_the_key_is_needed_and_kept_privately(service, box):
    with pytest.raises(AuthenticationException):
        Sandbox.create(**service.options | {"api_key": KEY})
    for headers in [{}, {"X-API-Key": ""}, {"X-API-Key": box._envd_access_token}]:
        for path in ["/v2/sandboxes", "/metrics", f"/sandboxes/{box.sandbox_id}"]:
            assert service.request("GET", path, headers=headers)[0] == 401
    assert stat.S_IMODE((service.sentry.state / "serve/key").stat().st_mode) == 0o600
    log = service.log.read_text()
    assert service.key not in log and box._envd_access_token not in log
    assert any(json.loads(line).get("status") == 401 for line in log.splitlines())


def test_each_connection_makes_tokens_of_its_own(serve):
    service = serve()
    made = [json.loads(service.request("POST", "/sandboxes", {"templateID": "base"})[1])
            for _ in range(3)]
    assert len({sandbox[key] for sandbox in made
                for key in ("sandboxID", "envdAccessToken", "trafficAccessToken")}) == 9


def test_a_token_opens_only_its_sandbox(service, box):
    with service.create() as other:
        for token in ["", other._envd_access_token, box.traffic_access_token, service.key]:
            for method, path, port in [("GET", "/files?path=/etc/passwd", 49983),
                                       ("POST", "/process.Process/List", 49983),
                                       ("POST", "/execute", 49999), ("GET", "/", 8000)]:
                headers = inside(box, port, **{"X-Access-Token": token})
                assert service.request(method, path, headers=headers)[0] == 401
        headers = inside(box, 49999, **{"X-Access-Token": "",
                                        "E2B-Traffic-Access-Token": box.traffic_access_token})
        assert service.request("POST", "/execute", {"code": "1"}, headers)[0] == 401
    assert service.request("GET", "/files?path=/etc/passwd", headers={})[0] == 401


def test_a_guest_sees_nothing_of_the_service(sentry, serve):
    (sentry.directory / "project-file").touch()
    (sentry.directory / "cache/pip").mkdir(parents=True)
    if os.geteuid() == 0:  # root shows a cache only to its owner
        os.chown(sentry.directory / "cache/pip", 1000, 1000)
    service = serve(env={"SENTRY_API_KEY": KEY, "LC_SECRET": "hidden",
                         "XDG_CACHE_HOME": str(sentry.directory / "cache")})
    box = service.create(allow_internet_access=True)
    assert not box.files.exists(str(sentry.directory)) and not box.files.exists(str(sentry.state))
    assert box.commands.run("env | grep -c 'e2b_\\|hidden' || ls -A ~ /sys/class/net").stdout == (
        "0\n/home/user:\n\n/sys/class/net:\nlo\n")
    run = box.run_code(f"import socket; socket.create_connection({service.address})")
    assert run.error.name == "ConnectionRefusedError"


@pytest.mark.parametrize("flags, env, message", [
    (["--listen", "0.0.0.0:0"], {}, "--behind-tls-proxy"),
    (["--listen", "8000"], {}, "ADDRESS:PORT"),
    ([], {"SENTRY_API_KEY": ""}, "SENTRY_API_KEY must be"),
    ([], {"SENTRY_API_KEY": "e2b_1"}, "SENTRY_API_KEY must be"),
    (["--publish", "8000:80"], {}, "--publish is for a single sandbox"),
    (["--max-output", "1M"], {}, "--max-output is for a single sandbox"),
    (["--memory", "2G", "--total-memory", "1G"], {}, "--total-memory"),
    (["--template", "absent.json"], {}, "absent.json"),
])
def test_unsafe_or_wrong_settings_are_refused(sentry, flags, env, message):
    result = sentry.command("serve", "--listen", "127.0.0.1:0", *flags, env=env, timeout=30)
    assert result.returncode == 125 and message in result.stderr


@pytest.mark.parametrize("keys, message", [
    ('"name": "a", "pool": "4"', "pool: expected a whole number, not a string"),
    ('"name": "a", "pool": 4294967297', "pool: it must be from 0 to"),
    ('"name": "a", "preload": ["import os"]', "preload: expected a string"),
    ('"name": "a", "pools": 4', 'unknown key "pools"'),
    ('"pool": 4', "name"),
])
def test_a_bad_template_is_refused_by_its_key(sentry, keys, message):
    path = sentry.directory / "template.json"
    path.write_text(f'{{"version": 1, {keys}}}')
    result = sentry.command("serve", "--template", path, "--explain")
    assert result.returncode == 125 and message in result.stderr


@pytest.mark.parametrize("options, message", [
    ({"network": {"allow_out": ["a.test"]}}, "--allow-host a.test"),
    ({"memory_mb": 2048}, "--memory"),
    ({"timeout": 10 ** 6}, "timeout"),
    ({"template": "absent"}, "--template"),
    ({"volume_mounts": {"/data": "volume"}}, "does not support volumeMounts"),
    ({"envs": {"A=B": "c"}}, "cannot name a variable"),
])
def test_no_request_raises_the_ceiling(service, options, message):
    with pytest.raises(SandboxException, match=message):
        service.create(**options)


@pytest.mark.parametrize("ceiling, host, status", [
    (["--allow-host", "*.a.test"], "b.a.test", 201), (["--allow-host", "*.a.test"], "a.test", 403),
    (["--allow-host", "a.test"], "a.test:22", 403), (["--allow-host", "a.test"], "*.a.test", 403),
    (["--allow-download", "a.test"], "a.test", 403), (["--network", "public"], "a.test", 201),
    (["--network", "public"], "127.0.0.1", 403), (["--network", "public"], "localhost", 403),
    (["--network", "public", "--add-host", "a.test:127.0.0.1"], "a.test:22", 403),
])
def test_a_host_must_lie_under_the_ceiling(serve, ceiling, host, status):
    """No guest runs, so no packet is sent."""
    network = {"allowOut": [host], "denyOut": ["0.0.0.0/0"]}
    request = {"templateID": "base", "network": network}
    assert serve(*ceiling).request("POST", "/v2/sandboxes", request)[0] == status


def test_a_request_can_narrow_the_network(serve):
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        a, b = (f"{name}.test:{mock.server_port}" for name in "ab")
        service = serve("--allow-host", a, "--allow-host", b,
                        "--add-host", "a.test:127.0.0.1", "--add-host", "b.test:127.0.0.1")

        def reached(box=None, **options):
            return (box or service.create(**options)).commands.run(
                f"for h in {a} {b}; do curl -so /dev/null $h && echo $h; done; true").stdout.split()

        assert reached() == [a, b] and reached(allow_internet_access=False) == []
        assert reached(network={"allow_out": [b], "deny_out": ["0.0.0.0/0"]}) == [b]
        with pytest.raises(SandboxException, match="denyOut"):
            service.create(network={"deny_out": ["127.0.0.1"]})

        box = service.create(allow_internet_access=False)
        box.update_network({"allow_out": [a], "deny_out": ["0.0.0.0/0"]})
        assert reached(box) == [a]
        assert box.get_info().network == {"allow_out": [a], "deny_out": ["0.0.0.0/0"],
                                          "allow_public_traffic": False}
        for network, message in [({"allow_out": ["c.test"]}, "--allow-host c.test"),
                                 ({"allow_internet_access": False}, "only add hosts")]:
            with pytest.raises(SandboxException, match=message):
                box.update_network(network)
        box.update_network({})
        assert reached(box) == [a, b] and "allow_out" not in box.get_info().network
        mock.shutdown()


def test_a_pooled_sandbox_and_a_copy_show_their_rules(sentry, serve):
    template = sentry.directory / "pool.json"
    template.write_text('{"version": 1, "name": "pooled", "pool": 1}')
    service = serve("--allow-host", "a.test", "--template", template)
    wait_until(lambda: any('"stage":"pooled"' in path.read_text()
                           for path in sentry.state.glob("serve/box*.json")), 30)
    box = service.create("pooled", network={"allow_out": ["a.test"]})
    for each in box, *box.fork():
        assert each.get_info().network["allow_out"] == ["a.test"]


def test_a_rule_adds_a_header_that_the_guest_never_sees(sentry, serve):
    class Echo(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers.get_all("Authorization"))
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Length: {len(str(seen[-1]))}\r\n\r\n"
                             f"{seen[-1]}".encode())

    seen, secret, pem = [], "Bearer 0123456789", sentry.directory / "mock.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=mock", "-addext",
                    "subjectAltName=DNS:a.test", "-keyout", f"{pem}.key", "-out", pem],
                   check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem, f"{pem}.key")
    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as mock:
        mock.socket = context.wrap_socket(mock.socket, server_side=True)
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        host = f"a.test:{mock.server_port}"
        service = serve("--allow-host", host, "--add-host", "a.test:127.0.0.1", "--ca-file", pem)

        def create(name, headers):
            return service.create(network={"rules": {name: [{"transform": {"headers": headers}}]}})

        box = create(host, {"Authorization": secret})
        assert box.get_info().network["rules"] == {host: [{"transform": {"headers": {}}}]}
        output = box.commands.run(f"env; curl -sS -H 'authorization: own' https://{host}/").stdout
        mock.shutdown()
    assert seen == [[secret]] and secret not in output and "*" * len(secret) in output
    assert not any(secret.encode() in path.read_bytes()
                   for path in sentry.state.rglob("*") if path.is_file())
    for name, headers, message in [("b.test", {"A": secret}, "not allowed"),
                                   (host, {"Host": secret}, "cannot be set"),
                                   (host, {"A": f"{secret}\r\nB: c"}, "the rule for A")]:
        with pytest.raises(SandboxException, match=message):
            create(name, headers)


def test_the_operators_user_is_the_only_one(serve):
    box = serve("--user", "1234").create()
    assert box.commands.run("id -u", user="user").stdout == "1234\n"
    with pytest.raises(SandboxException, match="--user"):
        box.files.read("/etc/passwd", user="root")


@pytest.mark.parametrize("flags", [("--max-sandboxes", "2"), ("--total-memory", "2G")])
def test_sandboxes_are_bounded(serve, flags):
    service = serve(*flags)
    first, _ = service.create(), service.create()
    with pytest.raises(RateLimitException, match=flags[0]):
        service.create()
    assert first.kill() and service.create().is_running()


def test_stalled_strangers_and_a_greedy_sandbox_leave_room_for_others(serve):
    service = serve("--max-connections", "8")
    greedy, other = service.create(), service.create()
    with contextlib.ExitStack() as stack:
        def stall(text):
            stack.enter_context(socket.create_connection(service.address)).sendall(text.encode())

        for _ in range(20):
            stall("GET /")
        lines = "".join(f"{name}: {value}\r\n" for name, value in inside(greedy).items())

        def is_refused():
            # A new one each time, since an upload that meets the probe may itself be refused.
            stall(f"POST /files?path=a HTTP/1.1\r\n{lines}Content-Length: 9\r\n\r\n")
            return service.request("GET", "/health", headers=inside(greedy))[0] == 429

        wait_until(is_refused)
        assert service.request("GET", "/health", headers=inside(other))[0] == 204


@pytest.mark.parametrize("text, status", [
    ("nonsense\r\n\r\n", 400),
    ("GET /sandboxes HTTP/1.1\r\nA: " + "a" * 40000 + "\r\n\r\n", 413),
    ("POST /sandboxes HTTP/1.1\r\nKEY\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
     400),
    ("POST /sandboxes HTTP/1.1\r\nKEY\r\nContent-Length: 99999999999\r\n\r\n", 413),
    ("POST /sandboxes HTTP/1.1\r\nKEY\r\nContent-Length: 9000\r\n\r\n" + "[" * 9000, 400),
    ("GET /sandboxes?a=%zz HTTP/1.1\r\nKEY\r\n\r\n", 400),
    ("GET /sandboxes/.. HTTP/1.1\r\nKEY\r\n\r\n", 404),
    ("GET /health HTTP/1.1\r\nE2b-Sandbox-Id: ../key\r\n\r\n", 502),
], ids=range(8))
def test_a_bad_request_gets_an_error(service, text, status):
    with socket.create_connection(service.address) as client:
        client.sendall(text.replace("KEY", f"X-API-Key: {service.key}").encode())
        assert client.makefile("rb").readline().split()[1] == str(status).encode()

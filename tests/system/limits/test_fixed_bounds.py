"""What lies past a stated bound is refused."""

import json
import resource

import pytest

from cli.test_command_line import assert_fails
from egress.test_egress import API
from tools.environments import veth

MEMORY_CAP = 256 << 20
SECONDS = 30


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))


def assert_bound(start, bound, *words):
    """`start(N)` runs a sandbox with N of something."""
    within = start(bound)
    assert (within.returncode, within.stderr) == (0, "")
    assert_fails(start(bound + 1), 125, bound, *words)


def with_paths(sentry, flag, count):
    paths = [sentry.directory / str(number) for number in range(count)]
    for path in paths:
        path.touch()
    return sentry.run("--rw=.", *(f"{flag}={path}" for path in paths), "ls",
                      preexec_fn=cap_memory, timeout=SECONDS)


def test_hidden_paths(sentry):
    within = with_paths(sentry, "--hide", 1000)
    assert (within.returncode, within.stdout, within.stderr) == (0, "", "")
    assert_fails(with_paths(sentry, "--hide", 1025), 125, "hidden", "limit is 1024")


def test_protected_paths_have_no_bound(sentry):
    many = with_paths(sentry, "--protect", 2000)
    assert (many.returncode, many.stderr) == (0, "")


def test_git_works_beside_credentials_with_little_memory(sentry):
    (sentry.directory / ".env").write_text("KEY=value\n")
    result = sentry.shell("git init -q; touch a; git add -A; git ls-files", "--rw=.",
                          preexec_fn=cap_memory, timeout=SECONDS)
    assert (result.returncode, result.stdout) == (0, "a\n")


def test_allowed_hosts(online):
    def start(count):
        return online.run(*(f"--allow-host={number}.site.test" for number in range(count)), "true",
                          timeout=SECONDS)

    assert_bound(start, 4096, "--allow-host")


def test_secrets(online):
    def start(count):
        values = {f"KEY_{number}": f"value-number-{number}." for number in range(count)}
        return online.run(*API, *(f"--secret={name}=api.test" for name in values), "true",
                          env=values, timeout=SECONDS)

    assert_bound(start, 64, "--secret")


def test_the_length_of_a_secret(online):
    def start(length):
        return online.run(*API, "--secret=KEY=api.test", "true", env={"KEY": "k" * length},
                          timeout=SECONDS)

    assert start(8192).returncode == 0
    assert_fails(start(8193), 125, "KEY", "8 KiB")


def test_a_tls_hello_past_the_bound_is_reset(online):
    record = b"\x16\3\1\x40\0"
    first = record + b"\1\1\0\0".ljust(0x4000, b"\0")
    result = online.python(API, f"""
import socket
peer = socket.create_connection(("api.test", 443), timeout={SECONDS})
try:
    peer.sendall({first!r} + 2 * ({record!r} + bytes(0x4000)))
    print(peer.recv(1))
except ConnectionError:
    print("reset")
""")
    assert result.stdout == "reset\n"


@pytest.mark.parametrize("bound, command", [
    (8, "link add extra{n} up type bridge"),
    (16, "address add 203.0.113.{n}/32 dev {link}"),
    (32, "neighbour add 203.0.113.{n} lladdr 2:0:0:0:0:1 dev {link} nud permanent"),
    (1024, "route add 2001:db8:ffff:{n}::/64 dev {link}")])
def test_what_a_namespace_holds(network, bound, command):
    batch = network.sentry.directory / "batch"
    batch.write_text("".join(command.format(n=number, link=veth.LINK) + "\n"
                             for number in range(bound + 1)))
    network.inside.shell(f"ip -batch {batch}")
    assert_fails(network.sentry.run("--netns", network.inside.path, "true", preexec_fn=cap_memory,
                                    timeout=SECONDS), 125, "more than", bound)


@pytest.mark.slow
def test_names_looked_up(online):
    result = online.python(["--allow-host=*.site.test", "--memory=256M"], """
import itertools, socket
for number in itertools.count():
    try:
        socket.gethostbyname(f"{number}.site.test")
    except socket.gaierror as error:
        print(number, error.errno == socket.EAI_AGAIN, socket.gethostbyname("0.site.test"))
        break
""", timeout=600)
    assert result.stdout == "65536 True 198.18.1.0\n" and "65536" in result.stderr


@pytest.mark.slow
def test_a_full_audit_log_ends_the_sandbox(sentry):
    log = sentry.directory / "audit"
    result = sentry.shell("word=$(printf %060000d 0); while /bin/true $word; do :; done",
                          "--audit", log, "--memory=256M")
    assert result.returncode == 125 and "256 MiB" in result.stderr
    assert 255 << 20 < log.stat().st_size < 257 << 20
    with log.open() as lines:
        assert {json.loads(line)["event"] for line in lines} >= {"start", "exec"}
    log.unlink()

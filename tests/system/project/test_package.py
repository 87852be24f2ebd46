"""The packages, installed outside the checkout."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.command import BUILD, ENVIRONMENT, REPOSITORY

PYTHON = ["run", "--", "python3", "-c", "print(6 * 7)"]

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs Debian's tools")


def output(*command, **options):
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True,
                          **{"env": ENVIRONMENT} | options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """The tarball and the .deb."""
    return output(sys.executable, "-m", "tools.package", "--program", BUILD / "sentry", "--output",
                  tmp_path_factory.mktemp("packages"), cwd=REPOSITORY).splitlines()


@pytest.fixture(scope="module")
def prefix(packages, tmp_path_factory):
    directory = tmp_path_factory.mktemp("prefix")
    output("tar", "--extract", "--strip-components=1", "--file", packages[0], cwd=directory)
    return directory


def test_the_tarball_runs_python(prefix, tmp_path):
    assert output(prefix / "bin/sentry", *PYTHON, cwd=tmp_path) == "42\n"
    assert output(prefix / "bin/runsc-c", "--version").startswith("runsc-c version")


def test_the_program_is_static_and_hardened(prefix):
    listing = output("readelf", "--wide", "--headers", "--dynamic", "--syms", prefix / "bin/sentry")
    assert "INTERP" not in listing and "NEEDED" not in listing
    for mark in ["Flags: NOW PIE", "GNU_RELRO", "__stack_chk_fail"]:
        assert mark in listing
    assert re.search(r"GNU_STACK.* RW ", listing)


@pytest.mark.parametrize("apparmor", ["3.0", "4.0"])
def test_the_deb_installs_runs_python_and_goes_away(packages, tmp_path, apparmor):
    root = tmp_path / "root"
    for directory in ["var/lib/dpkg", "etc/apparmor.d/abi"]:
        (root / directory).mkdir(parents=True)
    (root / "etc/apparmor.d/abi" / apparmor).touch()
    dpkg = ["dpkg", f"--root={root}", "--force-script-chrootless", "--force-not-root",
            f"--log={tmp_path}/log"]
    output(*dpkg, "--install", packages[1])
    assert output(root / "usr/bin/sentry", *PYTHON, cwd=tmp_path) == "42\n"
    assert (root / "etc/apparmor.d/sentry").exists() == (apparmor == "4.0")
    output(*dpkg, "--purge", "sentry")
    assert not list(root.rglob("*sentry*"))


def test_every_linked_library_has_its_notice(prefix):
    links = " ".join(re.findall(r"LIBRARIES ([^)]*)", (REPOSITORY / "CMakeLists.txt").read_text()))
    notices = " ".join(os.listdir(prefix / "share/doc/sentry/libraries")).replace("-", "")
    # Those two come with OpenSSL and with the C library.
    for library in set(links.split()) - {"crypto", "resolv"}:
        assert f"lib{library}dev" in notices.replace("zlib1g", "libz")


def test_the_version_and_the_deb_name_every_linked_library(packages, prefix):
    notices = os.listdir(prefix / "share/doc/sentry/libraries")
    count = len([name for name in notices if "GPL" not in name])
    printed = output(prefix / "bin/sentry", "--version")
    versions = dict(re.findall(r"^  (\S+) (\d.*)", printed, re.M))
    assert len(versions) == count
    field = output("dpkg-deb", "--field", packages[1], "Static-Built-Using")
    sources = dict(re.findall(r"([\w.+-]+) \(= (\S+)\)", field))
    assert len(sources) == count
    # The first is only in the broker and the unpacker, and the second only in the unpacker.
    for name in ["openssl", "libarchive", "glibc"]:
        assert sources[name].startswith(versions[name])


def helps(program, *command):
    """Each command, as a tuple of words, with its --help."""
    text = output(program, *command, "--help")
    yield command, text
    for name in re.findall(r"^  ([a-z][\w-]*) ", text, re.M):
        yield from helps(program, *command, name)


def flags_in(text):
    return re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.M)


def complete(prefix, *words):
    script = """source "$1/share/bash-completion/completions/$2"; shift
                COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); "_${1/-/_}"; echo "${COMPREPLY[*]}" """
    return output("bash", "-c", script, "bash", prefix, *words).split()


@pytest.mark.parametrize("name", ["sentry", "runsc-c"])
def test_the_manual_page_has_every_command_and_flag(prefix, name):
    if not shutil.which("man"):
        pytest.skip("man is not installed")
    shown = subprocess.run(["man", "--warnings", "-l", prefix / f"share/man/man1/{name}.1.gz"],
                           env=ENVIRONMENT | {"MANWIDTH": "200"}, capture_output=True, text=True)
    assert shown.stderr == ""
    sections = dict(re.findall(r"^(\S.*)\n((?: .*\n|\n)*)", shown.stdout, re.M))
    for command, text in helps(prefix / "bin" / name):
        heading = " ".join([name, *command]).upper() if command else "DESCRIPTION"
        assert flags_in(sections[heading]) == flags_in(text), heading


@pytest.mark.parametrize("name", ["sentry", "runsc-c"])
def test_completion_offers_every_command_and_flag(prefix, name):
    for command, text in helps(prefix / "bin" / name):
        assert set(complete(prefix, name, *command, "--")) == {"--help", *flags_in(text)}, command
        assert not command or command[-1] in complete(prefix, name, *command[:-1], "")


@pytest.mark.parametrize("words, offered", [
    ("sentry ru", "run"),
    ("sentry run --hi", "--hide"),
    ("sentry run --ro a : /b --env = A = 1 --strace --tm", "--tmpfs"),
    ("sentry run --cwd --h", ""),
    ("sentry run ls --h", ""),
    ("sentry run -- --h", ""),
    ("sentry doctor --j", "--json"),
    ("sentry image pu", "pull"),
    ("sentry allow box --network public --allow-h", "--allow-host"),
    ("sentry exec box ls --h", ""),
    ("runsc-c --root list dele", "delete"),
    ("runsc-c create --bun", "--bundle"),
])
def test_completion(prefix, words, offered):
    assert complete(prefix, *words.split()) == offered.split()


# The root gets mount and PID namespaces of its own, and the host's network for apt alone.
IN_A_FRESH_ROOT = """
mount --rbind . . && cd "$PWD" && mount -t proc proc proc && mount --rbind /dev dev
mount --rbind /sys sys
pivot_root . mnt && umount --lazy /mnt
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
apt-get -q update >&2 && apt-get -qy --no-install-recommends install git python3 >&2
dpkg --install /srv/sentry_*.deb >&2
cd /tmp && sentry "$@"
git clone --quiet file:///srv/sentry.git clone && cd clone && ./dev "$@"
./dev test >/srv/tests.log 2>&1 || { grep ^FAIL /srv/tests.log >&2; exit 1; }
"""


@pytest.mark.slow
@pytest.mark.timeout(3600)
def test_the_deb_and_the_readme_s_commands_work_in_a_fresh_minimal_debian(packages, tmp_path):
    if os.geteuid() != 0 or not shutil.which("debootstrap", path=ENVIRONMENT["PATH"]):
        pytest.skip("needs root and debootstrap")
    root = tmp_path / "root"
    proxies = {name: text for name, text in os.environ.items() if name.lower().endswith("_proxy")}
    private = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
    output(*private, "debootstrap", "--variant=minbase", "bookworm", root,
           env=ENVIRONMENT | proxies)
    shutil.copy("/etc/hosts", root / "etc")
    shutil.copy(packages[1], root / "srv")
    # A site's mirrors may have an authority of its own.
    shutil.copy("/etc/ssl/certs/ca-certificates.crt", root / "srv/roots.pem")
    roots = dict.fromkeys(["PIP_CERT", "NPM_CONFIG_CAFILE"], "/srv/roots.pem")
    output("git", "clone", "--bare", "--no-local", REPOSITORY, root / "srv/sentry.git")
    assert output(*private, "sh", "-ec", IN_A_FRESH_ROOT, "sh", *PYTHON, cwd=root,
                  env=ENVIRONMENT | proxies | roots) == "42\n42\n"
    shutil.rmtree(root)

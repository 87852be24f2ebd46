"""When the host fails a sandbox, it ends with a clear error: no hang, no crash and no leftover."""

import contextlib
import errno
import os
import random
import re
import resource
import select
import signal
import subprocess
from pathlib import Path

import pytest

from support.command import BUILD, REPOSITORY
from support.faults import FAULTY_SENTRY, OUR_BUG, assert_orderly, each_failure
from support.processes import all_below

SECRET = "hunter2"
# The last is how the guest's dynamic linker reports ENOMEM.
SHORTAGE = "memory|No space left|temporarily unavailable|fork|failed to map segment"


# Allocations.

def each_allocation_failing(sentry, ledger, callers, *arguments):
    """Yields each run that had one."""
    sentry.path = FAULTY_SENTRY
    for result, in_libseccomp in each_failure(
            ledger, callers, lambda env: sentry.run(*arguments, env=env)):
        if in_libseccomp:
            # It may crash then, or leave rules out. Either way nothing may run.
            assert (result.returncode, result.stdout) == (125, ""), result.stderr
        else:
            yield result


@pytest.mark.parametrize("callers", [2, pytest.param(6, marks=pytest.mark.slow)])
def test_each_allocation_of_a_short_run_can_fail(sentry, tmp_path, tmp_path_factory, callers):
    (tmp_path / "secret").write_text(SECRET)
    script = "read line <secret; echo $line >kept >/tmp/file >/etc/passwd; cat kept | cat"
    runs = list(each_allocation_failing(sentry, tmp_path_factory.mktemp("faults") / "ledger",
                                        callers, "--rw", ".", "--hide", "secret", "sh", "-c",
                                        script))
    assert len(runs) > 50
    for result in runs:
        assert_orderly(result)
        assert SECRET not in result.stdout
        if result.returncode in (125, 126, 127):
            assert re.search(SHORTAGE, result.stderr), result.stderr


@pytest.fixture(scope="module")
def shared_ledger(tmp_path_factory):
    return tmp_path_factory.mktemp("faults") / "ledger"


@pytest.mark.slow
@pytest.mark.parametrize("subject", sorted(
    source.stem for source in (REPOSITORY / "tests/behaviour").glob("*.c")))
def test_each_allocation_of_the_behaviour_tests_can_fail(sentry, shared_ledger, subject):
    program = BUILD / f"tests/behaviour/behaviour_{subject}"
    problems = []
    for name in subprocess.check_output([program, "--list"], text=True).split():
        for result in each_allocation_failing(sentry, shared_ledger, 4, "--user", "0:0",
                                              "--cap-add", "ALL", "--cwd", "/tmp", program, name):
            if result.returncode < 0 or OUR_BUG.search(result.stderr):
                problems.append(f"{name}: {result.stderr}")
    assert not problems, "\n".join(problems)


# Processes.

DEATH_REPORT = r"the \w+ (was killed|ended before it was ready)|cannot start the stub"
RECORD = "".join(f"{line}\n" for line in range(1, 3001))
# An assignment fails if its command is killed. The list of a `for` would only be empty.
WRITER = """numbers=$(seq 25); for number in $numbers; do
    seq 3000 | dd of=record$number conv=fsync status=none && echo $number
done"""


def role_of(pid):
    """A process that has yet to take a name of its own passes for the sentry."""
    name = Path(f"/proc/{pid}/comm").read_text().strip()
    return name.removeprefix("sentry-")


def parts_of(launcher):
    """Pairs of a role and a pidfd."""
    parts = [("launcher", os.pidfd_open(launcher.pid))]
    for pid in all_below(launcher.pid):
        with contextlib.suppress(OSError):
            parts.append((role_of(pid), os.pidfd_open(pid)))
    return parts


def kill_at_a_random_moment(runner, role, chance):
    """Returns whether there was such a process to kill."""
    launcher = runner.start("--rw", ".", "--allow-host", "unused.test", "bash",
                            "-o", "pipefail", "-ec", WRITER)
    # Half of the kills land while the sandbox starts, and half while it works.
    early = launcher.stdout.readline() if chance.random() < 0.5 else ""
    select.select([], [], [], chance.random() * 0.02)
    parts = parts_of(launcher)
    victims = [handle for name, handle in parts if name == role]
    with contextlib.suppress(ProcessLookupError):
        if victims:
            signal.pidfd_send_signal(chance.choice(victims), signal.SIGKILL)
    launcher.wait(60)
    for name, handle in parts:
        assert select.select([handle], [], [], 30)[0], f"a {name} is left"
        os.close(handle)

    synced, errors = (early + launcher.stdout.read()).split(), launcher.stderr.read()
    for number in synced:
        assert (runner.directory / f"record{number}").read_text() == RECORD
    assert not re.search("internal error|crashed|Sanitizer", errors), errors
    if role in ("sentry", "gofer", "broker") and launcher.returncode != 0:
        assert launcher.returncode == 125 and re.search(DEATH_REPORT, errors), errors
    if role == "stub" and len(synced) < 25:
        assert errors or launcher.returncode != 0
    return bool(victims)


@pytest.mark.parametrize("rounds", [5, pytest.param(100, marks=pytest.mark.slow)])
@pytest.mark.parametrize("role", ["launcher", "sentry", "gofer", "broker", "stub"])
def test_a_process_is_killed_at_a_random_moment(caller, role, rounds):
    chance = random.Random(rounds)
    assert sum(kill_at_a_random_moment(caller, role, chance) for _ in range(rounds)) > 0


# The disk.

FILL_THE_DISK = """
import errno, mmap, os, signal
def code_of(action):
    try:
        action()
    except OSError as error:
        return errno.errorcode[error.errno]
with open("whole", "w") as whole:
    whole.write("synced")
    whole.flush()
    os.fsync(whole.fileno())
big, sparse = (os.open(name, os.O_RDWR | os.O_CREAT) for name in ("big", "sparse"))
print(code_of(lambda: [os.write(big, bytes(65536)) for _ in range(100)]))
print(code_of(lambda: os.posix_fallocate(sparse, 0, 65536)))
print(code_of(lambda: [os.mkdir(str(number)) for number in range(100)]))
os.ftruncate(sparse, 4096)
if os.fork() == 0:
    mmap.mmap(sparse, 4096)[0] = 1
    os._exit(0)
print(signal.Signals(os.WTERMSIG(os.wait()[1])).name)
os.close(big)
os.remove("big")
print(code_of(lambda: os.write(sparse, bytes(65536))))
"""


def on_a_small_disk(sentry, script, *arguments):
    script = f"mount -t tmpfs -o size=1m,nr_inodes=16 none . && cd $PWD && {script}"
    return subprocess.run(["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script,
                           sentry.path, *arguments], timeout=60, **sentry._options({}))


def test_a_full_disk_gives_enospc_until_there_is_room_again(sentry):
    result = on_a_small_disk(sentry, '"$0" run --rw . python3 -c "$1" && cat whole', FILL_THE_DISK)
    assert result.stderr == ""
    assert result.stdout.split() == ["ENOSPC"] * 3 + ["SIGBUS", "None", "synced"]


def test_standard_output_on_a_full_disk(sentry):
    result = on_a_small_disk(sentry, '"$0" run head -c 2M /dev/zero >output')
    assert result.returncode == 1 and os.strerror(errno.ENOSPC) in result.stderr


# Descriptors.

def limit_descriptors(soft, hard):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.parametrize("hard", ["equal", "high"])
def test_starting_with_few_descriptors(sentry, hard):
    ran = []
    for soft in range(3, 24):
        result = sentry.run("--rw", ".", "echo", "ran",
                            preexec_fn=limit_descriptors(soft, soft if hard == "equal" else 1024))
        assert_orderly(result)
        ran.append(result.stdout == "ran\n")
        assert ran[-1] or re.search("Too many open files|ulimit", result.stderr), result.stderr
    assert ran[-1] == (hard == "high")


USE_UP_DESCRIPTORS = """
import errno, mmap, os, resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
def host_file(number):
    fd = os.open(f"file{number}", os.O_RDWR | os.O_CREAT)
    os.write(fd, b"x")
    return open(fd, "rb")
def mapped_memory_file(number):
    with open(os.memfd_create("file"), "rb") as file:
        os.ftruncate(file.fileno(), 4096)
        return mmap.mmap(file.fileno(), 4096)
held = []
try:
    while len(held) < 2000:
        held.append(globals()[sys.argv[1]](len(held)))
except OSError as error:
    print(errno.errorcode[error.errno])
held.clear()
subprocess.run(["echo", "recovered"])
"""


@pytest.mark.parametrize("kind", ["host_file", "mapped_memory_file"])
def test_a_guest_uses_up_the_hosts_descriptors(caller, kind):
    result = caller.run("--rw", ".", "python3", "-uc", USE_UP_DESCRIPTORS, kind,
                        preexec_fn=limit_descriptors(512, 512))
    assert result.stderr == ""
    assert re.fullmatch(r"(EMFILE\n|ENFILE\n|ENOMEM\n)?recovered\n", result.stdout)


# Standard streams.

def test_standard_output_is_closed_under_a_writer(caller):
    launcher = caller.start("yes")
    launcher.stdout.readline()
    launcher.stdout.close()
    assert launcher.wait(30) == 128 + signal.SIGPIPE
    assert launcher.stderr.read() == ""


def test_standard_output_was_never_open(sentry):
    result = sentry.run("/bin/echo", "lost", preexec_fn=lambda: os.close(1))
    assert result.returncode == 1 and os.strerror(errno.EBADF) in result.stderr


def test_standard_error_is_closed_under_the_sentrys_own_messages(sentry):
    launcher = sentry.start("--strace", "sh", "-c", "read line; echo $line; kill -SEGV $$",
                            stdin=subprocess.PIPE)
    launcher.stderr.close()
    launcher.stdin.write("through\n")
    launcher.stdin.close()
    assert launcher.stdout.read() == "through\n"
    assert launcher.wait(30) == 128 + signal.SIGSEGV

"""Ways to make the host fail a command, and to see what that leaves behind."""

import contextlib
import ctypes
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.command import BUILD, Sentry
from support.processes import all_below, children, is_running, wait_until

LIBC = ctypes.CDLL(None, use_errno=True)
SET_CHILD_SUBREAPER = 36
FAULTY_SENTRY = BUILD / "tests/faults/faulty_sentry"
IS_ROOT = os.geteuid() == 0
OUR_BUG = re.compile(r"^sentry: (internal error|.* crashed|the \w+ was killed)|Sanitizer|"
                     r"runtime error:", re.M)
CRASH = re.compile(r"sentry: internal error|crashed|killed by SIG|Sanitizer")
FULL_DISK = re.compile("No space left|would fill the disk")


def rounds(quick, slow):
    return pytest.mark.parametrize("rounds", [quick, pytest.param(slow, marks=pytest.mark.slow)])


def assert_orderly(result):
    assert result.returncode >= 0 and not OUR_BUG.search(result.stderr), result.stderr
    if result.returncode == 125:
        assert re.search(r"^sentry: .+", result.stderr, re.M)


# Allocations.

@pytest.fixture
def ledger(tmp_path_factory):
    return tmp_path_factory.mktemp("faults") / "ledger"


def faults_in(result):
    """A command may fail, but it must say so."""
    is_silent = result.returncode != 0 and not result.stderr
    is_fault = is_silent or result.returncode < 0 or CRASH.search(result.stderr)
    return [f"{result.args[1]} gave {result.returncode}: {result.stderr}"] if is_fault else []


def assert_no_faults(runs):
    """libseccomp may crash after a failed allocation, and then nothing runs."""
    faults = [fault for results, in_libseccomp in runs if not in_libseccomp
              for result in (results if isinstance(results, list) else [results])
              for fault in faults_in(result)]
    assert not faults, "\n".join(faults)


def each_failure(ledger, callers, work):
    """Calls `work` until no allocation is left to fail. It gets the variables for FAULTY_SENTRY.

    Yields each result that had a failure, and whether that was in libseccomp. Two allocations are
    the same if that many of their callers are.
    """
    ledger.touch()
    with open(ledger, "r+b", 0) as file:
        while True:
            os.pwrite(file.fileno(), bytes([callers]), 0)
            result = work({"FAULT_LEDGER": str(ledger)})
            if os.pread(file.fileno(), 1, 0) != b"\0":
                # A process that lives on must not meet the failure that this run has spared.
                os.pwrite(file.fileno(), b"\0", 0)
                return
            yield result, os.pread(file.fileno(), 1, 8) != b"\0"


# Kills.

class Family:
    """The processes that a test has started, even those that have left their parents."""

    def __init__(self):
        self.earlier = set(all_below(os.getpid()))

    def living(self):
        return [pid for pid in all_below(os.getpid())
                if pid not in self.earlier and is_running(pid)]

    def titles(self):
        found = {}
        for pid in self.living():
            with contextlib.suppress(OSError):
                found[pid] = Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ").strip()
        return found

    def assert_gone(self):
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not self.living(), 30)
        assert not (left := self.titles()), f"these are left: {left}"


@pytest.fixture
def family():
    LIBC.prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    yield (found := Family())
    LIBC.prctl(SET_CHILD_SUBREAPER, 0, 0, 0, 0)
    for pid in set(children(os.getpid())) - found.earlier:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(pid, os.WNOHANG)


def kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


class Moments:
    """Random moments within an action, however long that takes on this machine.

    The span grows after a kill that came in time, and shrinks after one that came too late.
    """

    def __init__(self, chance):
        self.chance, self.span = chance, 0.02

    def wait(self):
        time.sleep(self.chance.uniform(0, self.span))

    def note(self, was_in_time):
        self.span = min(self.span * (1.1 if was_in_time else 0.7), 2)

    def interrupt(self, process, choose_victim):
        """Kills a process, and returns how `process` has ended, as a CompletedProcess."""
        self.wait()
        self.note(process.poll() is None)
        if victim := choose_victim():
            kill(victim)
        output, errors = process.communicate(timeout=60)
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)


# Full disks.

class OnSmallDisk(Sentry):
    """A `Sentry` whose directory and state are on a tmpfs, in a mount namespace of its own."""

    def __init__(self, top, holder):
        super().__init__(top / "project")
        self.holder, self.top = holder, top
        self.outside(self.directory).mkdir()

    def outside(self, path):
        """The name by which the test itself reaches `path`."""
        return Path(f"/proc/{self.holder}/root{path}")

    def _enter(self):
        for kind in ["mnt"] if IS_ROOT else ["user", "mnt"]:
            if LIBC.setns(os.open(f"/proc/{self.holder}/ns/{kind}", os.O_RDONLY), 0) != 0:
                raise OSError(ctypes.get_errno(), "setns")
        os.chdir(self.directory)

    def _options(self, options):
        return super()._options({"preexec_fn": self._enter, "cwd": None} | options)

    @contextlib.contextmanager
    def left_with(self, unit, count):
        """Meanwhile the disk has room for only so many "blocks", or so many "files"."""
        ballast = self.outside(self.top / "ballast")
        ballast.mkdir()
        with open(ballast / "blocks", "wb") as file:
            disk = os.statvfs(ballast)
            if unit == "blocks":
                os.posix_fallocate(file.fileno(), 0, (disk.f_bavail - count) * disk.f_frsize)
        for number in range(disk.f_favail - count if unit == "files" else 0):
            (ballast / str(number)).touch()
        try:
            yield
        finally:
            for path in ballast.iterdir():
                path.unlink()
            ballast.rmdir()

    def clean_up(self):
        super().clean_up()
        if names := self.command("ls", "--quiet").stdout.split():
            self.command("rm", "--force", *names)


@pytest.fixture
def cramped(tmp_path):
    unshare = ["unshare", "--mount"] + ([] if IS_ROOT else ["--map-root-user"])
    script = 'mount -t tmpfs -o size=48m,nr_inodes=300,mode=700 none "$0" && echo && exec cat'
    with subprocess.Popen([*unshare, "sh", "-c", script, tmp_path], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("cannot mount a tmpfs in a namespace")
        runner = OnSmallDisk(tmp_path, holder.pid)
        yield runner
        runner.clean_up()


def growing_room(growth):
    """Counts of blocks or files from none up, each `growth` times the last or one more."""
    count = 0
    while count < 8000:
        yield count
        count = max(count + 1, int(count * growth))
    pytest.fail("it does not succeed with any room")


# Each step is fine enough in the slow tests to stop at every file that a command makes.
each_shortage = pytest.mark.parametrize("unit, growth", [
    ("blocks", 16), pytest.param("blocks", 1.1, marks=pytest.mark.slow),
    pytest.param("files", 1, marks=pytest.mark.slow)])

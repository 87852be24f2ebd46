"""Snapshots of a Python server with NumPy and a heap of 64 MiB. A start counts to its answer."""

import contextlib
import json
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import idle_probe
from bench.row import Row, SampleFailed
from bench.rows.named import sandbox
from tools.common import process
from tools.common.process import Finished
from tools.environments.runtimes import Job, OciRuntime, Runtime, Unavailable

ORDER = 9
HEAP_MIB = 64
LAUNCHES = 5
SERVER = """
import numpy, socket, sys
heap = numpy.random.rand(int(sys.argv[1]) * 2**17)
listener = socket.create_server(("", 8000))
print("ready", flush=True)
while True:
    with listener.accept()[0] as client:
        client.sendall(b"%d" % heap.size)
"""
# A container here has no network, so this one is asked through its standard input.
PIPED_SERVER = """
import numpy, sys
heap = numpy.random.rand(int(sys.argv[1]) * 2**17)
print("ready", flush=True)
for line in sys.stdin:
    print(heap.size, flush=True)
"""
Command = Callable[..., Finished]


@contextlib.contextmanager
def server(runtime: Runtime, heap_mib: int = HEAP_MIB) -> Iterator[tuple[Command, str]]:
    """It runs in the sandbox `box`. Also gives a place for a snapshot."""
    with sandbox(runtime) as sentry, tempfile.TemporaryDirectory() as scratch:
        sentry("exec", "box", "/usr/bin/python3", "-c", "import numpy")
        sentry("exec", "--detach", "box", "/usr/bin/python3", "-c", SERVER, str(heap_mib))
        while "ready" not in sentry("logs", "box").stdout:
            time.sleep(0.05)
        try:
            yield sentry, f"{scratch}/snapshot"
        finally:
            for name in set(sentry("ls", "--quiet").stdout.split()) - {"box"}:
                sentry("rm", "--force", name)


def seconds_to_answer(sentry: Command, *words: str) -> float:
    """Makes the sandbox `copy`, whose server is reached through a port of the loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    seconds = sentry(*words, "--publish", f"{address[1]}:8000", "copy").seconds
    start = time.monotonic()
    with socket.create_connection(address, timeout=60) as connection:
        int(connection.recv(64))
    seconds += time.monotonic() - start
    sentry("rm", "--force", "copy")
    return seconds


@contextlib.contextmanager
def container(runtime: OciRuntime, bundle: Path, *words: str) -> Iterator[float]:
    """Gives the seconds from `RUNTIME WORDS... ID` to the container's first line."""
    command = [runtime.program, "--root", bundle / "state", *runtime.flags]
    start = time.monotonic()
    with subprocess.Popen([*command, *words, bundle.name], cwd=bundle, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as started:
        try:
            assert started.stdin and started.stdout
            if words[0] == "restore":
                started.stdin.write(b"?\n")
            if not started.stdout.readline():
                raise SampleFailed(f"{words[0]} failed")
            yield time.monotonic() - start
        finally:
            process.run([*command, "delete", "--force", bundle.name], seconds=60)
            runtime.release_state(bundle / "state")


def restore_container(runtime: OciRuntime, heap_mib: int) -> float:
    job = Job(["/usr/bin/python3", "-c", PIPED_SERVER, str(heap_mib)])
    with tempfile.TemporaryDirectory() as scratch:
        bundle, image = Path(scratch), f"--image-path={scratch}/image"
        (bundle / "config.json").write_text(json.dumps(runtime.configuration(job, bundle)))
        with container(runtime, bundle, "run"):
            saved = process.run([runtime.program, "--root", bundle / "state", *runtime.flags,
                                 "checkpoint", image, bundle.name], seconds=120)
        if not saved.ok:
            raise SampleFailed(saved.explain(5))
        with container(runtime, bundle, "restore", image) as seconds:
            return 1000 * seconds


def restore(heap_mib: int) -> Callable[[Runtime], float]:
    def sample(runtime: Runtime) -> float:
        if isinstance(runtime, OciRuntime):
            return restore_container(runtime, heap_mib)
        with server(runtime, heap_mib) as (sentry, path):
            sentry("snapshot", "box", path)
            return 1000 * statistics.median(seconds_to_answer(sentry, "create", "--from", path)
                                            for _ in range(LAUNCHES))
    return sample


def snapshot(earlier_ones: int) -> Callable[[Runtime], float]:
    def sample(runtime: Runtime) -> float:
        with server(runtime) as (sentry, path):
            return 1000 * [sentry("snapshot", "box", f"{path}{number}").seconds
                           for number in range(earlier_ones + 1)][-1]
    return sample


def plain_copy(runtime: Runtime) -> float:
    """Writes as many bytes as a first snapshot has of pages, from memory to a new file."""
    with server(runtime) as (sentry, path):
        sentry("snapshot", "box", path)
        pages = b"".join(file.read_bytes() for file in Path(path).glob("pages.*"))
        start = time.monotonic()
        Path(f"{path}.copy").write_bytes(pages)
        return 1000 * (time.monotonic() - start)


def fork(count: int) -> Callable[[Runtime], float]:
    """Until the command returns, by when each copy runs. The original was never saved before."""
    def sample(runtime: Runtime) -> float:
        with server(runtime) as (sentry, _):
            return 1000 * sentry("fork", "box", *(f"copy{n}" for n in range(count))).seconds
    return sample


def idle_copy(runtime: Runtime) -> float:
    """The proportional set size of one among twenty."""
    if os.geteuid() != 0:
        raise Unavailable("only root can read the memory map of a confined process")
    with server(runtime) as (sentry, _):
        sentry("fork", "box", *(f"copy{n}" for n in range(20)))
        time.sleep(idle_probe.SETTLING_SECONDS)
        [launcher] = [each["pid"] for each in json.loads(sentry("ls", "--json").stdout)["sandboxes"]
                      if each["name"] == "copy0"]
        return idle_probe.mebibytes(idle_probe.family(Path(f"/proc/{launcher}")))


def chain(runtime: Runtime) -> float:
    """The time of the last ten of 100 forks of forks, over that of the ten after the first."""
    with server(runtime) as (sentry, _):
        seconds = [sentry("fork", "box", "link0").seconds]
        for number in range(1, 100):
            seconds.append(sentry("fork", f"link{number - 1}", f"link{number}").seconds)
            sentry("rm", "--force", f"link{number - 1}")
        return statistics.median(seconds[-10:]) / statistics.median(seconds[1:11])


ROWS = [Row(name, "snapshots", unit, sample, by_default=False) for name, unit, sample in [
    ("restore", "ms", restore(HEAP_MIB)), ("restore-512", "ms", restore(512)),
    ("plain-copy", "ms", plain_copy), ("first-snapshot", "ms", snapshot(0)),
    ("later-snapshot", "ms", snapshot(1)), ("fork-1", "ms", fork(1)), ("fork-20", "ms", fork(20)),
    ("idle-copy", "MiB", idle_copy), ("fork-chain", "times", chain)]]

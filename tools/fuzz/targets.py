"""The fuzz targets, each of which runs inside a sandbox, and their short pass for the tests."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable, Iterator

from tools.common import process
from tools.common.process import Command, Finished
from tools.common.project import CORES, PLAIN_ENVIRONMENT, SANITIZED_BUILD, build
from tools.common.results import Result, verdict
from tools.fuzz import seeds, stored_seeds

# The counted heap finds leaks. Filling whole blocks lets a target see one that was never written.
# The sentry's own options turn symbols off, and then libFuzzer reports no coverage.
SANITIZER_FLAGS = [
    "--env", "ASAN_OPTIONS=detect_leaks=0:max_malloc_fill_size=1048576:handle_sigill=1:"
    "allocator_may_return_null=1:quarantine_size_mb=32:symbolize=1",
    "--env", "UBSAN_OPTIONS=print_stacktrace=1"]
# Where one input passes thousands of edges, weighing the rare ones takes two fifths of the time.
WITH_MANY_EDGES = ("-entropic=0",)
SHORT_PASS_STRIDE = 8
SECONDS_A_SHORT_PASS = 300


@dataclass(frozen=True)
class Target:
    name: str
    seeds: Callable[[int], Iterable[bytes]]  # of many, it takes every Nth
    max_length: int
    mutants: int  # in the short pass
    sources: tuple[str, ...]  # under src/: what it is meant to reach
    hook_stages: tuple[str, ...] = ()  # it is also meant to reach the layouts' hooks of these
    fuzzer_flags: tuple[str, ...] = ()

    def write_seeds(self, directory: Path, stride: int = 1) -> None:
        directory.mkdir(parents=True)
        for seed in self.seeds(stride):
            (directory / hashlib.sha1(seed).hexdigest()).write_bytes(seed)

    def run(self, built: Path, directory: Path, arguments: Command, seconds: float,
            flags: Command = ()) -> Finished:
        """It can write to `directory`. A target may leave that, so give it absolute paths."""
        return process.run([*seeds.IN_A_SANDBOX, *SANITIZER_FLAGS, *flags, "--",
                            built / f"tests/fuzz/fuzz_{self.name}", *arguments],
                           seconds=seconds, cwd=directory, env=PLAIN_ENVIRONMENT)


TARGETS = {target.name: target for target in [
    Target("calls", seeds.calls, 8192, 600, ("syscalls", "sentry", "vfs", "sockets", "procfs"),
           fuzzer_flags=WITH_MANY_EDGES),
    Target("namespaces", seeds.phrases, 1024, 100, ("vfs/namespaces", "vfs/unionfs", "vfs/landlock",
                                                    "vfs/tree/mount", "vfs/tree/propagation")),
    Target("hostfs", seeds.phrases, 1024, 30, ("vfs/goferfs", "vfs/overlay", "vfs/tmpfs/spill",
                                               "vfs/files/host_locks"),
           fuzzer_flags=WITH_MANY_EDGES),
    Target("journal", seeds.phrases, 1024, 100, ("sentry/shortcuts", "sentry/futex/board")),
    Target("patching", seeds.patching, 400, 2000, ("platform/seccomp/patch",)),
    Target("loader", seeds.loader, 1024, 300, ("sentry/exec",)),
    Target("mailbox", seeds.mailbox, 1024, 1000, ("platform/spaces",)),
    Target("packets", seeds.packets, 4096, 3000, ("netstack",)),
    Target("gofer", seeds.gofer, 4096, 200, ("gofer/server",)),
    Target("broker", seeds.broker, 2048, 500, ("egress/broker/server", "egress/broker/dial")),
    Target("dns", seeds.dns, 600, 3000, ("egress/dns",)),
    Target("hello", seeds.hello, 2048, 3000, ("egress/inspect/opening",)),
    Target("http", seeds.http, 2048, 3000, ("egress/inspect/http_", "egress/inspect/mask",
                                            "egress/inspect/spelling", "egress/inspect/tidy",
                                            "egress/inspect/websocket")),
    Target("http2", seeds.http2, 2048, 3000, ("egress/inspect/http2", "egress/inspect/re",
                                              "egress/inspect/range", "egress/url_path")),
    Target("service", seeds.service, 2048, 1500, ("host/serve/http", "host/serve/api/ceiling",
                                                  "host/serve/api/network")),
    Target("terminal", seeds.terminal, 1024, 3000, ("host/terminal/escape_parser",
                                                    "host/terminal/screen_state",
                                                    "host/terminal/terminal_filter")),
    Target("oci", seeds.oci, 4096, 500, ("host/oci/bundle", "host/oci/schema",
                                         "host/oci/mount_config", "host/oci/process_config",
                                         "host/oci/seccomp_profile", "host/oci/engine_json",
                                         "host/cgroup/oci")),
    Target("snapshot", seeds.snapshot, seeds.MAX_STATE_BYTES, 1000,
           ("base/saving/reader", "base/saving/linking"), ("CHECKING", "LOADED")),
    Target("image", stored_seeds.image, 8192, 500, ("base/erofs", "vfs/imagefs")),
    Target("layers", stored_seeds.layers, 8192, 200, ("unpacker/layer.c", "unpacker/file_tree",
                                                      "unpacker/erofs_writer")),
    Target("changes", stored_seeds.changes, 1024, 100, tuple(
        f"host/changes/{name}" for name in ["report", "judge", "change", "plan", "apply.c"])),
    Target("git_index", stored_seeds.git_index, 2048, 2000, ("gofer/git_index",)),
    Target("git_config", stored_seeds.git_config, 1024, 1000, ("host/held/settings",
                                                               "host/held/harmless_settings")),
    Target("policy", seeds.policy, 2048, 1000, ("host/options", "host/text/json_reader")),
]}


def short_pass() -> Iterator[Result]:
    build("sentry")
    build("fuzzers", directory=SANITIZED_BUILD)
    with tempfile.TemporaryDirectory() as scratch:
        def replay(target: Target) -> Result:
            directory = Path(scratch, target.name)
            files = sorted(directory.iterdir())
            finished = target.run(SANITIZED_BUILD, directory, [str(target.mutants), *files],
                                  SECONDS_A_SHORT_PASS)
            last_input = finished.stdout.rstrip().rpartition("\n")[2]
            return verdict(target.name, finished.ok,
                           f"{finished.ending} at {last_input}\n{finished.stderr[:6000]}")

        for target in TARGETS.values():
            target.write_seeds(Path(scratch, target.name), SHORT_PASS_STRIDE)
        yield from process.in_parallel(replay, TARGETS.values(), CORES)

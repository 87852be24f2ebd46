"""`sentry serve`, through E2B's Python SDK."""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from bench.row import Row, SampleFailed
from tools.common import process
from tools.common.project import PLAIN_ENVIRONMENT, TOP
from tools.environments import clients
from tools.environments.runtimes import Runtime, Sentry, Unavailable

ORDER = 10
SECONDS = 1800
IMPORT = "import numpy, pandas"


def science_flags() -> list[str]:
    return ["--ro", f"{clients.science()}:/science", "--env", "PYTHONPATH=/science"]


def sentry_of(runtime: Runtime) -> Sentry:
    if not isinstance(runtime, Sentry):
        raise Unavailable("only sentry has a service")
    return runtime


def measured(words: Sequence[str], pool: int = 0, science: bool = False,
             flags: Sequence[str] = ()) -> Callable[[Runtime], float]:
    def sample(runtime: Runtime) -> float:
        sentry = sentry_of(runtime)
        if words[0] == "memory" and os.geteuid() != 0:
            raise Unavailable("only root can read the memory map of a confined process")
        # The service's janitor outlives it for a moment, and may still write there.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            template, home = Path(scratch, "template.json"), f"{scratch}/state"
            template.write_text(json.dumps({
                "version": 1, "name": "code-interpreter-v1", "pool": pool,
                **({"options": science_flags(), "preload": IMPORT} if science else {})}))
            environment = {**PLAIN_ENVIRONMENT, "SENTRY_HOME": home}
            service = subprocess.Popen(
                [sentry.program, "serve", *sentry.flags, *flags, "--listen", "127.0.0.1:0",
                 "--template", template, "--max-sandboxes", "2000", "--total-memory", "4T"],
                env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
            try:
                return run_client(service, words, home)
            finally:
                service.terminate()
                service.wait()
                names = [path.name for path in Path(home).glob("sandboxes/*")]
                process.run([sentry.program, "rm", "--force", *names], seconds=SECONDS,
                            env=environment)
    return sample


def run_client(service: "subprocess.Popen[str]", words: Sequence[str], home: str) -> float:
    exports = [service.stdout.readline() for _ in range(3) if service.stdout]
    if not all(exports):
        raise SampleFailed("the service did not start")
    variables = dict(shlex.split(line)[1].split("=", 1) for line in exports)
    finished = process.run(
        [clients.python(), "-m", "bench.service_client", *words], seconds=SECONDS, cwd=TOP,
        env={**PLAIN_ENVIRONMENT, **variables, "SERVICE_HOME": home,
             "SERVICE_PID": str(service.pid)})
    if not finished.ok:
        raise SampleFailed(finished.explain(5))
    return float(finished.stdout)


def cold_import(runtime: Runtime) -> float:
    sentry = sentry_of(runtime)
    with tempfile.TemporaryDirectory() as project:
        finished = process.run([sentry.program, "run", *sentry.flags, *science_flags(), "--",
                                "python3", "-c", IMPORT], seconds=SECONDS, cwd=Path(project),
                               env=PLAIN_ENVIRONMENT)
    if not finished.ok:
        raise SampleFailed(finished.explain(5))
    return finished.seconds * 1000


def row(name: str, unit: str, sample: Callable[[Runtime], float], group: str = "service") -> Row:
    return Row(f"serve-{name}", group, unit, sample, by_default=False)


ROWS = [
    row("first-command", "ms", measured(["first_command"], pool=1)),
    row("cold-import", "ms", cold_import),
    row("first-code", "ms", measured(["first_code"], pool=1, science=True)),
    row("memory-of-50", "MiB", measured(["memory", "50"], science=True)),
    row("200-clients", "ms", measured(["many_clients", "200"])),
    row("peak-for-1-GiB", "MiB", measured(["transfer", "1024"], flags=["--memory", "4G"])),
    row("memory-of-1000", "MiB", measured(["memory", "1000"], science=True), "service-large"),
]

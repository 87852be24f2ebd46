"""The ways to run one program: on Linux itself, in our sandbox, or under an OCI runtime.

Each gives the program the host's system directories, a plain environment, and an empty directory
that is its working directory and its TMPDIR.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Mapping, Sequence

from tools.common import process
from tools.common.process import Command, Finished
from tools.common.project import BUILD, PLAIN_ENVIRONMENT, say
from tools.environments import gvisor

DOCKER_CAPABILITIES = [
    f"CAP_{name}" for name in """CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID
    SETFCAP SETPCAP NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE""".split()]
SYSTEM_DIRECTORIES = ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"]
HOST_TMPFS = "/dev/shm"
PEERS = ["bwrap", "runc", "runsc"]


class Unavailable(Exception):
    """A runtime cannot be had, or cannot do this; the message says why."""


@dataclass(frozen=True)
class Job:
    command: Command
    seconds: float = 120
    exposed: Sequence[Path] = ()  # host directories that it must be able to read
    env: Mapping[str, str] = field(default_factory=dict)
    as_root: bool = False  # inside a sandbox; on Linux it is always the caller
    writes_to_host: bool = False  # its directory is a tmpfs of the host's, not the sandbox's own
    sentry_flags: Sequence[str] = ()
    wrapper: Command = ()  # runs on the host, in front of the runtime: taskset, say

    def environment(self, directory: str) -> dict[str, str]:
        return {**PLAIN_ENVIRONMENT, "HOME": directory, "TMPDIR": directory, **self.env}


class Runtime:
    name: str
    has_own_kernel: bool

    def run(self, job: Job) -> Finished:
        parent = HOST_TMPFS if job.writes_to_host else self.scratch_parent()
        with tempfile.TemporaryDirectory(prefix="sentry-job-", dir=parent,
                                         ignore_cleanup_errors=True) as scratch:
            return self.run_in(job, Path(scratch))

    def scratch_parent(self) -> str | None:
        return None

    def run_in(self, job: Job, scratch: Path) -> Finished:
        raise NotImplementedError

    def version(self) -> str:
        raise NotImplementedError


def _first_line(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True).stdout.partition("\n")[0]


class Linux(Runtime):
    name = "linux"
    has_own_kernel = False

    def __init__(self, in_memory: bool = False) -> None:
        """With `in_memory`, jobs write to a tmpfs, as they do in a sandbox."""
        self.in_memory = in_memory and not os.statvfs(HOST_TMPFS).f_flag & os.ST_NOEXEC

    def scratch_parent(self) -> str | None:
        return HOST_TMPFS if self.in_memory else None

    def run_in(self, job: Job, scratch: Path) -> Finished:
        scratch.chmod(0o1777)  # some jobs change user
        return process.run([*job.wrapper, *job.command], seconds=job.seconds, cwd=scratch,
                           env=job.environment(str(scratch)))

    def version(self) -> str:
        return f"Linux {os.uname().release}"


class Sentry(Runtime):
    has_own_kernel = True

    def __init__(self, platform: str | None = None, build: Path = BUILD) -> None:
        self.name = f"sentry:{platform}" if platform else "sentry"
        self.program = build / "sentry"
        self.flags = ["--platform", platform] if platform else []
        self.environment = PLAIN_ENVIRONMENT

    def command(self, job: Job) -> Command:
        flags = [*self.flags, *job.sentry_flags, "--cwd", "/tmp"]
        for directory in job.exposed:
            flags += ["--ro", str(directory)]
        for name, value in job.environment("/tmp").items():
            flags += ["--env", f"{name}={value}"]
        if job.as_root:
            flags += ["--user", "0:0"]
        return [*job.wrapper, self.program, "run", *flags, "--", *job.command]

    def run_in(self, job: Job, scratch: Path) -> Finished:
        if job.writes_to_host:
            job = replace(job, sentry_flags=[*job.sentry_flags, "--rw", f"{scratch}:/tmp",
                                             "--unprotect", str(scratch)])
        return process.run(self.command(job), seconds=job.seconds, cwd=scratch,
                           env=self.environment)

    def version(self) -> str:
        return _first_line(self.program, "--version")


class SentryWithImage(Sentry):
    """The jobs use the programs of one of the caller's images, in place of the host's."""

    def __init__(self, image: str) -> None:
        super().__init__()
        self.name = f"sentry@{image}"
        self.flags = ["--image", image, "--no-entrypoint"]
        self.environment = PLAIN_ENVIRONMENT | {
            name: os.environ[name] for name in ("SENTRY_HOME", "XDG_STATE_HOME", "HOME")
            if name in os.environ}


class Bubblewrap(Runtime):
    """With every namespace, as the sandboxes of coding agents use it."""

    name = "bwrap"
    has_own_kernel = False

    def run_in(self, job: Job, scratch: Path) -> Finished:
        command: list[str | Path] = [*job.wrapper, "bwrap", "--unshare-all", "--die-with-parent",
                                     "--proc", "/proc", "--dev", "/dev"]
        command += ["--bind", scratch, "/tmp"] if job.writes_to_host else ["--tmpfs", "/tmp"]
        for directory in [*SYSTEM_DIRECTORIES, *map(str, job.exposed)]:
            command += ["--ro-bind-try", directory, directory]
        return process.run([*command, "--chdir", "/tmp", *job.command], seconds=job.seconds,
                           cwd=scratch, env=job.environment("/tmp"))

    def version(self) -> str:
        return _first_line("bwrap", "--version")


def _mount(destination: str, kind: str, *options: str) -> dict[str, Any]:
    return {"destination": destination, "type": kind, "source": kind, "options": options}


def _bind(directory: str | Path) -> dict[str, Any]:
    return _mount(str(directory), "bind", "rbind", "ro") | {"source": str(directory)}


class OciRuntime(Runtime):
    """Runs a job as a container, as root with Docker's default capabilities and no network."""

    def __init__(self, program: str | Path, flags: Sequence[str] = ()) -> None:
        self.program = program
        self.flags = flags

    def root(self, scratch: Path) -> tuple[str, list[dict[str, Any]]]:
        """The root directory, and the mounts that put the system's programs in it."""
        (scratch / "root").mkdir()
        return "root", [_bind(path) for path in SYSTEM_DIRECTORIES if os.path.exists(path)]

    def configuration(self, job: Job, scratch: Path) -> dict[str, Any]:
        root, mounts = self.root(scratch)
        work = _mount("/tmp", "tmpfs", "mode=1777")
        if job.writes_to_host:
            (scratch / "work").mkdir()
            work = _mount("/tmp", "bind", "rbind") | {"source": str(scratch / "work")}
        mounts += [
            _mount("/proc", "proc"),
            _mount("/sys", "sysfs", "ro"),
            _mount("/dev", "tmpfs", "mode=755"),
            _mount("/dev/pts", "devpts", "newinstance", "ptmxmode=0666"),
            _mount("/dev/shm", "tmpfs", "mode=1777"),
            work,
            *map(_bind, job.exposed),
        ]
        return {
            "ociVersion": "1.0.2",
            "root": {"path": root},
            "mounts": mounts,
            "process": {
                # The shell stays as PID 1, to which signals mean something else.
                "args": ["/bin/sh", "-c", '"$@"; exit', "sh", *map(str, job.command)],
                "env": [f"{name}={value}" for name, value in job.environment("/tmp").items()],
                "cwd": "/tmp",
                "user": {"uid": 0, "gid": 0},
                "capabilities": dict.fromkeys(["bounding", "effective", "permitted"],
                                              DOCKER_CAPABILITIES),
            },
            "linux": {"namespaces": [{"type": kind}
                                     for kind in ["pid", "mount", "ipc", "uts", "network"]]},
        }

    def run_in(self, job: Job, scratch: Path) -> Finished:
        (scratch / "config.json").write_text(json.dumps(self.configuration(job, scratch)))
        runtime: Command = [self.program, "--root", scratch / "state", *self.flags]
        try:
            return process.run([*job.wrapper, *runtime, "run", scratch.name],
                               seconds=job.seconds, cwd=scratch, env=PLAIN_ENVIRONMENT)
        finally:
            if any((scratch / "state").glob(f"{scratch.name}*")):
                process.run([*runtime, "delete", "--force", scratch.name], seconds=30)
            self.release_state(scratch / "state")

    def release_state(self, state: Path) -> None:
        """Lets the state directory be removed, once it has no container."""

    def version(self) -> str:
        return _first_line(self.program, "--version")


class Runc(OciRuntime):
    name = "runc"
    has_own_kernel = False

    def __init__(self) -> None:
        program = shutil.which("runc", path=PLAIN_ENVIRONMENT["PATH"])
        if not program or os.geteuid() != 0:
            raise Unavailable("runc must be installed, and run by root")
        super().__init__(program)


class RunscC(OciRuntime):
    name = "runsc-c"
    has_own_kernel = True

    def __init__(self) -> None:
        super().__init__(BUILD / "runsc-c", ["--network=none", "--ignore-cgroups"])


class Runsc(OciRuntime):
    name = "runsc"
    has_own_kernel = True

    def __init__(self) -> None:
        try:
            program = os.environ.get("RUNSC") or gvisor.runsc()
        except gvisor.FetchError as error:
            raise Unavailable(f"{error}; set RUNSC to the path of a runsc") from error
        rootless = ["--rootless"] if os.geteuid() != 0 else []
        super().__init__(program, ["--network=none", "--ignore-cgroups", "--overlay2=root:memory",
                                   *rootless])

    def root(self, scratch: Path) -> tuple[str, list[dict[str, Any]]]:
        """As in `runsc do`: gVisor caches its root, but revalidates files in other mounts."""
        return "/", []

    def release_state(self, state: Path) -> None:
        """gVisor keeps a network namespace for its gofers mounted there."""
        if os.path.ismount(namespace := state / "null-netns"):
            subprocess.run(["umount", namespace], check=True)


def by_name(name: str, in_memory: bool = False) -> Runtime:
    """The runtime of that name, tried once. Raises Unavailable."""
    kind, _, platform = name.partition(":")
    runtime: Runtime
    if name.startswith("sentry@"):
        runtime = SentryWithImage(name.removeprefix("sentry@"))
    elif kind == "sentry":
        runtime = Sentry(platform or None)
    elif name == "linux":
        runtime = Linux(in_memory)
    elif name == "bwrap":
        runtime = Bubblewrap()
    elif name == "runc":
        runtime = Runc()
    elif name == "runsc-c":
        runtime = RunscC()
    elif name == "runsc":
        runtime = Runsc()
    else:
        raise Unavailable("the runtimes are linux, sentry, sentry:PLATFORM, sentry@IMAGE, "
                          "runsc-c, bwrap, runc and runsc")
    try:
        trial = runtime.run(Job(["/bin/true"], seconds=30))
    except OSError as error:
        raise Unavailable(str(error)) from error
    if not trial.ok:
        raise Unavailable(f"it cannot run /bin/true: {trial.explain(3)}")
    return runtime


def available(names: Sequence[str], in_memory: bool = False) -> list[Runtime]:
    """Those that work here. It says why the others are left out; that ours fails is an error."""
    found = []
    for name in dict.fromkeys(names):
        try:
            found.append(by_name(name, in_memory))
        except Unavailable as error:
            if name not in PEERS:
                sys.exit(f"runtime {name}: {error}")
            say(f"leaving out {name}: {error}")
    if not found:
        sys.exit("no runtime is left to run")
    return found

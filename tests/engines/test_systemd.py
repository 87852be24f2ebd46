"""Scopes and our unit, with a real systemd as the first process of namespaces of its own."""

import json
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest

import rig
from rig import Tool

pytestmark = pytest.mark.systemd

MIB = 1 << 20
SYSTEMD = "/lib/systemd/systemd"
UNITS = {
    "rig.target": "[Unit]\nRequires=dbus.service\n",
    "dbus.socket": "[Unit]\nDefaultDependencies=no\n"
                   "[Socket]\nListenStream=/run/dbus/system_bus_socket\n",
    "dbus.service": "[Unit]\nDefaultDependencies=no\nRequires=dbus.socket\n[Service]\n"
                    "ExecStart=/usr/bin/dbus-daemon --system --address=systemd: --nofork\n",
}


@pytest.fixture(scope="module")
def machine():
    if not Path(SYSTEMD).exists() or not shutil.which("dbus-daemon"):
        pytest.skip("systemd and dbus-daemon are not installed")
    for name, text in UNITS.items():
        rig.write(f"/var/lib/units/{name}", text)
    units = "/var/lib/units:/run/systemd/system.control:/run/systemd/transient"
    boot = (f"mount -t tmpfs run /run; exec env SYSTEMD_UNIT_PATH={units} "
            f"SYSTEMD_GENERATOR_PATH=/var/lib/none {SYSTEMD} --unit=rig.target")
    with rig.daemon("unshare", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child", "sh",
                    "-c", boot, ready=lambda: True) as outer:
        children = Path(f"/proc/{outer.pid}/task/{outer.pid}/children")
        inside = Tool("nsenter", "--mount", "--pid", "--target",
                      rig.wait_for(lambda: children.read_text().strip()))
        ask = inside.then("busctl", "status", "org.freedesktop.systemd1")
        rig.wait_for(ask.succeeds, ask.attempt)
        yield inside
        outer.kill()


def test_a_scope_holds_the_container_and_keeps_its_limits_through_a_reload(machine, tmp_path):
    rig.make_bundle(tmp_path, ["/bin/sleep", "100000"], cgroupsPath="pods-one.slice:test:box",
                    resources={"memory": {"limit": 128 * MIB, "swap": 128 * MIB},
                               "cpu": {"quota": 25000, "period": 50000, "shares": 512,
                                       "cpus": "0"}})
    runtime = machine.then(rig.RUNTIME, "--systemd-cgroup")
    scope = Path("/sys/fs/cgroup/pods.slice/pods-one.slice/test-box.scope")

    def limits():
        machine("systemctl", "daemon-reload")
        return [(scope / name).read_text().strip() for name in (
            "memory.max", "memory.swap.max", "cpu.max", "cpu.weight", "cpuset.cpus")]

    for _ in range(2):  # the name must be free again at once
        # The container keeps the streams of `run`, so they must not be pipes that we wait on.
        started = machine.attempt("sh", "-c", '"$@" </dev/null >/run/said 2>&1 || ! cat /run/said',
                                  "-", *runtime.command[len(machine.command):], "run", "--detach",
                                  "--bundle", tmp_path, "box")
        assert started.returncode == 0, started.stdout
        assert scope.name in machine("cat", f"/proc/{json.loads(runtime('state', 'box'))['pid']}"
                                            "/cgroup")
        assert limits() == [str(128 * MIB), "0", "25000 50000", "20", "0"]
        runtime("update", "--memory", "64m", "--memory-swap", "64m", "box")
        assert limits()[0] == str(64 * MIB)
        assert runtime("exec", "box", "/bin/echo", "inside") == "inside\n"
        runtime("delete", "--force", "box")
        assert not scope.exists()


def test_podman_uses_the_systemd_driver(machine):
    rig.write("/etc/containers/containers.conf", rig.snippet("containers.conf"))
    podman = machine.then("podman", "--runtime=runsc-c", "--cgroup-manager=systemd",
                          "--events-backend=none")
    podman("load", "--quiet", "-i", rig.IMAGE_ARCHIVE)
    container = podman("run", "-d", "--network=none", "--log-driver=k8s-file", "--memory=128m",
                       rig.IMAGE).strip()
    scope = Path(f"/sys/fs/cgroup/machine.slice/libpod-{container}.scope")
    assert int((scope / "memory.max").read_text()) == 128 * MIB
    assert podman("exec", container, "echo", "inside") == "inside\n"
    podman("rm", "--force", "--time=0", container)
    rig.wait_for(lambda: not scope.exists())


@pytest.mark.ours
def test_sentry_run_uses_a_delegated_scope(machine):
    scope = Path("/sys/fs/cgroup/system.slice/job.scope")
    job = machine.then("systemd-run", "--quiet", "--scope", "--unit=job", "--property=Delegate=yes",
                       rig.BUILD / "sentry", "run", "--memory=64M", "--", "/bin/sh", "-c",
                       "echo ready; read line; exit 3")
    with subprocess.Popen(job.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        (group,) = scope.glob("sentry-[0-9]*")
        assert int((group / "memory.max").read_text()) == 64 * MIB
        assert int((group / "memory.current").read_text()) > 0
    assert process.returncode == 3
    assert not group.exists()


@pytest.mark.ours
def test_the_unit_gives_each_sandbox_a_cgroup_and_keeps_them_through_a_restart(machine):
    """The rig has no user's manager, so the system's runs it."""
    key, url = f"e2b_{'a' * 40}", "http://127.0.0.1:49980"
    unit = (rig.TOP / "packaging/sentry-serve.service").read_text().replace(" --user", "")
    rig.write("/var/lib/units/sentry-serve.service", f"""{unit}
        [Unit]
        DefaultDependencies=no
        [Service]
        Environment=PATH={rig.BUILD}:/usr/bin SENTRY_HOME=/var/lib/sentry SENTRY_API_KEY={key}
        """)
    sentry = machine.then("env", "SENTRY_HOME=/var/lib/sentry", rig.BUILD / "sentry")

    def create(mebibytes):
        rig.wait_for(lambda: rig.fetch(f"{url}/health") is not None,
                     lambda: machine.attempt("systemctl", "status", "sentry-serve"))
        body = json.dumps({"templateID": "base", "memoryMB": mebibytes, "timeout": 3600}).encode()
        request = urllib.request.Request(f"{url}/v2/sandboxes", body, {"X-API-Key": key})
        with urllib.request.urlopen(request, timeout=rig.TIME_LIMIT) as response:
            return json.load(response)["sandboxID"]

    def limits():
        return sorted(int(file.read_text()) // MIB
                      for file in Path("/sys/fs/cgroup").glob("*/*.scope/sentry-[0-9]*/memory.max"))

    machine("systemctl", "daemon-reload")
    machine("systemctl", "start", "sentry-serve")
    boxes = [create(128), create(256)]
    machine("systemctl", "restart", "sentry-serve")
    boxes.append(create(192))
    machine("sh", "-c", "kill -KILL $(systemctl show --value -p MainPID sentry-serve)")
    boxes.append(create(64))
    assert limits() == [64, 128, 192, 256]
    machine("systemctl", "stop", "sentry-serve")
    assert rig.fetch(f"{url}/health") is None
    for box in boxes:
        assert sentry("exec", box, "echo", "alive") == "alive\n"
    sentry("rm", "--force", *boxes)
    rig.wait_for(lambda: not limits(), limits)

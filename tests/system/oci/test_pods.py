"""Several containers in one sandbox."""

import fcntl
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support.bundles import attended_runtime, descendants, needs_root
from support.processes import wait_until


@pytest.fixture
def runtime(tmp_path):
    yield from attended_runtime(tmp_path)


@pytest.fixture
def pod(runtime):
    sandbox = runtime.container("echo ready; exec sleep 600")
    sandbox.config |= {"hostname": "pod",
                       "annotations": {"io.kubernetes.cri.container-type": "sandbox"}}
    return sandbox.start().wait_for("ready")


@pytest.fixture
def volume(tmp_path):
    (tmp_path / "volume").mkdir()
    return tmp_path / "volume"


def member(pod, *script, volume=None):
    container = pod.runtime.container(*script).join(pod)
    if volume:
        container.bind(volume, "/shared")
    return container


def test_each_has_its_own_root_processes_streams_and_status(pod):
    first = member(pod).start().wait_for("ready")
    first.shell("touch /first")
    second = member(pod, "echo $$ $(hostname) /proc/[0-9]* /fir*; echo e >&2; kill -9 -1; exit 3")
    assert second.start().wait() == 3
    assert second.stdout == "1 pod /proc/1 /fir*\n" and second.stderr.startswith("e\n")
    assert (first.stdout, first.status, pod.status) == ("ready\n", "running", "running")
    namespaces = "readlink /proc/1/ns/pid; readlink /proc/1/ns/net"
    assert len({*first.shell(namespaces).split(), *pod.shell(namespaces).split()}) == 3


def test_they_share_localhost_and_a_volume(pod, volume):
    server = member(pod, "httpd -p 8080 -h /shared; echo ready; sleep 600", volume=volume)
    server.start().wait_for("ready")
    client = member(pod, "echo hi > /shared/page; wget -qO- 127.0.0.1:8080/page", volume=volume)
    assert client.output() == "hi\n"
    assert (volume / "page").read_text() == "hi\n"


def test_locks_and_pipes_on_a_volume_join_them(pod, volume):
    opening = "import fcntl, os; lock = open('/shared/lock', 'w'); "
    holder = member(pod, volume=volume).use_python(opening + """os.mkfifo('/shared/pipe')
fcntl.flock(lock, fcntl.LOCK_EX); print('ready'); print(open('/shared/pipe').read())""")
    other = member(pod, volume=volume).use_python(opening + """pass
try: fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
except BlockingIOError: open('/shared/pipe', 'w').write('taken')
else: raise SystemExit('the lock was free')
fcntl.flock(lock, fcntl.LOCK_EX)""")
    holder.start().wait_for("ready")
    assert other.output() == ""
    assert (holder.wait(), holder.stdout) == (0, "ready\ntaken\n")


def test_locks_on_a_volume_hold_against_the_host(pod, volume):
    locking = "import fcntl; lock = open('/shared/lock', 'r+'); fcntl.lockf(lock, fcntl.LOCK_{}); "
    with open(volume / "lock", "w") as lock:
        readers = [member(pod, volume=volume).use_python(
            locking.format("SH") + "print('ready', flush=True); import signal; signal.pause()")
            for _ in range(2)]
        for reader in readers:
            reader.start().wait_for("ready")
        for reader in readers:
            with pytest.raises(BlockingIOError):
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            pod.runtime.check("kill", reader.id, "KILL")
            reader.wait()
        fcntl.lockf(lock, fcntl.LOCK_EX)
        writer = member(pod, volume=volume).use_python(locking.format("EX | fcntl.LOCK_NB"))
        assert "BlockingIOError" in writer.run().stderr


def test_each_sees_its_own_limits_and_use_as_a_cgroup(pod):
    hog = member(pod).use_python("held = b'x' * (60 << 20); print('ready', flush=True); "
                                 "import signal; signal.pause()")
    hog.start().wait_for("ready")
    limited = member(pod, "cd /sys/fs/cgroup; cat memory.max cpu.max pids.max memory.current")
    limited.config["mounts"].append({"destination": "/sys/fs/cgroup", "type": "cgroup"})
    limited.linux["resources"] = {"memory": {"limit": 64 << 20}, "pids": {"limit": 30},
                                  "cpu": {"quota": 25000, "period": 50000}}
    *limits, used = map(int, limited.output().split())
    assert limits == [64 << 20, 25000, 50000, 30] and 0 < used < 10 << 20


def test_the_processes_of_another_member_can_be_joined(pod):
    target = member(pod, "echo ready; exec tail -f /dev/null").start().wait_for("ready")
    debugger = member(pod, "until grep tail /proc/1/comm; do :; done; sleep 600")
    debugger.linux["namespaces"][0]["path"] = f"/proc/{target.pid}/ns/pid"
    debugger.start().wait_for("tail")
    pod.runtime.check("kill", target.id, "KILL")
    assert debugger.wait() == 128 + signal.SIGKILL
    stranger, separate = member(pod), member(pod)
    stranger.linux["namespaces"][0]["path"] = "/proc/self/ns/pid"
    del separate.linux["namespaces"][1]["path"]
    assert "is not the pid namespace of a container" in stranger.run().stderr
    assert "cannot have a network of its own" in separate.run().stderr


@needs_root
def test_annotations_do_not_lead_into_a_pod_with_another_network(runtime, pod):
    intruder, other = runtime.container("echo ran").join(pod), runtime.container().start()
    intruder.linux["namespaces"][1]["path"] = f"/proc/{other.pid}/ns/net"
    result = intruder.run()
    assert result.stdout == "" and f"is not the network of the sandbox {pod.id}" in result.stderr


def test_ipc_objects_are_shared_unless_a_member_asks_for_its_own(pod):
    def sees_the_segment(container):
        return container.use_python("""import ctypes
libc = ctypes.CDLL(None)
print(libc.shmget(7, 0, 0) >= 0, len(open('/proc/sysvipc/shm').readlines()) - 1)
assert libc.shmget(7, 4096, 0o1666) >= 0""").output()

    def apart():
        container = member(pod)
        next(entry for entry in container.linux["namespaces"] if entry["type"] == "ipc").pop("path")
        return container

    assert [sees_the_segment(each) for each in (member(pod), apart(), apart(), member(pod))] == [
        "False 0\n", "False 0\n", "False 0\n", "True 1\n"]
    limited, joining = apart(), member(pod).join(apart().start())
    limited.linux["sysctl"] = {"kernel.shmmni": "1"}
    joining.config["annotations"]["io.kubernetes.cri.sandbox-id"] = pod.id
    joining.linux["namespaces"][1]["path"] = f"/proc/{pod.pid}/ns/net"
    assert "can be given limits" in limited.run().stderr
    assert "cannot be joined" in joining.run().stderr


def test_a_shared_view_of_processes(runtime, pod):
    joined = runtime.container("sleep 700 & cat /proc/1/comm; test $$ != 1").join(pod, "pid")
    assert joined.output() == "sleep\n"
    assert pod.shell("cat /proc/[0-9]*/cmdline | grep -c '70[0]'; true") == "0\n"


def test_pause_and_kill_concern_one_container(runtime, pod):
    paused, other = (member(pod).start().wait_for("ready") for _ in range(2))
    runtime.check("pause", paused.id)
    runtime.check("kill", "--all", paused.id, "KILL")
    assert paused.wait() == 128 + signal.SIGKILL
    assert "container not running" in runtime.refusal("kill", paused.id, "KILL")
    assert other.shell("echo well") == "well\n"


def test_the_end_of_the_sandbox_ends_them_all(runtime, pod):
    running, created = member(pod).start().wait_for("ready"), member(pod).create()
    runtime.check("kill", pod.id, "KILL")
    assert {container.wait() for container in (pod, running, created)} == {128 + signal.SIGKILL}
    late = member(pod)
    late.linux["namespaces"] = []
    assert "sandbox c1 is not running" in late.run().stderr


def test_a_member_dies_with_its_monitor_or_its_gofer(runtime, pod):
    for victim in (min, max):
        earlier = descendants()
        container = runtime.container("exec tail -f /dev/null").join(pod, "pid").create()
        ours = {pid for pid in descendants() - earlier
                if Path(f"/proc/{pid}/comm").read_text() == "sentry-gofer\n"} | {container.pid}
        container.start()
        os.kill(victim(ours), signal.SIGKILL)
        assert container.wait() == 128 + signal.SIGKILL
        wait_until(lambda: "tail" not in pod.shell("cat /proc/[0-9]*/comm; true"))


def test_a_pod_on_the_ptrace_platform(runtime):
    runtime.command.append("--platform=ptrace")
    sandbox = runtime.container().start().wait_for("ready")
    busy = member(sandbox, "echo ready; while :; do :; done").start().wait_for("ready")
    runtime.check("pause", busy.id)
    runtime.check("resume", busy.id)
    assert busy.shell("echo $PPID") == "0\n"
    runtime.check("kill", sandbox.id)
    assert (sandbox.wait(), busy.wait()) == (7, 128 + signal.SIGKILL)


def test_a_member_that_cannot_be_made_spares_the_pod(pod):
    broken, renamed = member(pod), member(pod)
    broken.process["args"] = ["/missing"]
    renamed.config["hostname"] = "other"
    assert "process.args[0]: /missing: no such file" in broken.run().stderr
    assert "hostname: the containers of a sandbox have one" in renamed.run().stderr
    assert member(pod, "echo well").output() == "well\n"


def test_members_that_come_and_go_leave_nothing(pod, volume):
    def gofers():
        return sum(Path(f"/proc/{pid}/comm").read_text() == "sentry-gofer\n"
                   for pid in descendants())

    container = member(pod, "echo x >> /shared/log; sleep 600 &", volume=volume)
    for _ in range(10):
        container.output()
    assert gofers() == 1 and (volume / "log").read_text() == "x\n" * 10


@needs_root
def test_a_pod_whose_namespaces_were_made_first_as_cri_o_does(runtime):
    def pinned(container, role, holder):
        container.config["annotations"] = {"io.kubernetes.cri-o.ContainerType": role,
                                           "io.kubernetes.cri-o.SandboxID": "c1"}
        for entry in container.linux["namespaces"][1:4]:
            entry["path"] = f"/proc/{holder}/ns/{entry['type'][:3]}"
        return container

    with subprocess.Popen(["unshare", "-iun", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        infra = pinned(runtime.container(), "sandbox", holder.pid)
        infra.config["hostname"] = "pod"
        member = pinned(runtime.container("hostname"), "container", holder.pid)
        assert "drop_infra_ctr = false" in member.run().stderr
        infra.start()
        assert member.output() == "pod\n"
        on_host = pinned(runtime.container("true"), "sandbox", holder.pid)
        on_host.linux["namespaces"][1].pop("path")
        on_host.linux["namespaces"][2]["path"] = f"/proc/{os.getpid()}/ns/ipc"
        assert "cannot join a ipc namespace outside its pod" in on_host.run().stderr


@pytest.mark.parametrize("index, kind", [(0, "pid"), (2, "ipc"), (3, "uts")])
def test_a_namespace_of_another_sandbox_is_refused(runtime, pod, index, kind):
    other, member = runtime.container().start(), runtime.container("true").join(pod)
    member.linux["namespaces"][index]["path"] = f"/proc/{other.pid}/ns/{kind}"
    result = member.run()
    assert result.returncode == 1 and f"{other.id}, which is not in the sandbox" in result.stderr

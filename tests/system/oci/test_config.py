"""What runsc-c makes of a config.json, and what it refuses."""

import json
import os
import re
import socket

import pytest
from support.bundles import attended_runtime, needs_root

MISSING = object()


@pytest.fixture
def runtime(tmp_path):
    yield from attended_runtime(tmp_path)


def put(config, path, value):
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        config = config[key] if isinstance(key, int) else config.setdefault(key, {})
    if value is MISSING:
        del config[last]
    else:
        config[last] = value


def assert_refused(container, result, message):
    assert result.returncode == 1 and message in result.stderr
    assert not list(container.runtime.root.glob("*"))


def bind(source, *options):
    return {"destination": "/mnt", "source": source, "options": ["bind", *options]}


@pytest.mark.parametrize("path, value, message", [
    ("ociVersion", MISSING, "ociVersion is missing"),
    ("ociVersion", "2.0.0", 'ociVersion: "2.0.0" is not supported'),
    ("root", MISSING, "root is missing"),
    ("root.path", "nowhere", "root.path: "),
    ("root.path", "config.json", "is not a directory"),
    ("root.readonly", "yes", "root.readonly: expected true or false, not a string"),
    ("root.readOnly", True, 'root.readOnly: no such field; did you mean "readonly"?'),
    ("process.noNewPriviliges", True, 'did you mean "noNewPrivileges"?'),
    ("process", [], "process: expected an object, not a list"),
    ("process.args", "sh", "process.args: expected a list, not a string"),
    ("process.args", [], "process.args: it must name a program"),
    ("process.args", ["sh", 1], "process.args[1]: expected a string"),
    ("process.args", ["/etc"], "process.args[0]: /etc: is a directory"),
    ("process.env", ["A=b", "c"], "process.env[1]: expected NAME=VALUE"),
    ("process.cwd", "etc", "process.cwd: expected an absolute path"),
    ("process.cwd", "/bin/busybox", "process.cwd: /bin/busybox: Not a directory"),
    ("process.user.uid", -1, "process.user.uid: expected a number from 0"),
    ("process.user.uid", 2**32, "process.user.uid: expected a number from 0"),
    ("process.user.gid", 1.5, "process.user.gid: expected a whole number"),
    ("process.rlimits", [{"type": "RLIMIT_X", "soft": 1, "hard": 1}], "process.rlimits[0].type"),
    ("process.rlimits", [{"type": "RLIMIT_AS", "soft": 2, "hard": 1}], "process.rlimits[0].soft"),
    ("process.rlimits", [{"type": "RLIMIT_AS", "soft": 2}], "process.rlimits[0].hard is missing"),
    ("process.apparmorProfile", "mine", "process.apparmorProfile is not supported"),
    ("process.selinuxLabel", "a:b:c", "process.selinuxLabel is not supported"),
    ("hostname", "x" * 65, "hostname: it is longer than 64 bytes"),
    ("annotations", {"a": 1}, 'annotations["a"]: expected a string'),
    ("annotations", {"": "a"}, "annotations: a key is empty"),
    ("mounts.0", None, "mounts[0]: expected an object, not null"),
    ("mounts.0.destination", MISSING, "mounts[0].destination is missing"),
    ("mounts.0.destination", "/bin/sh/x", "mounts[0].destination: cannot mount on /bin/sh/x"),
    ("mounts.0.type", "ext4", 'mounts[0].type: "ext4" is not supported'),
    ("mounts.0.options", ["hidepid=2"], 'mounts[0].options: "hidepid=2" is not supported'),
    ("mounts.1.options", ["size=big"], 'mounts[1].options: a tmpfs mount does not take "size=big"'),
    ("mounts.0", bind("/missing"), "mounts[0].source: /missing: No such file"),
    ("mounts.0", bind("/proc"), "/proc: its files are controls of the host's kernel"),
    ("mounts.0", bind(".", "rshared"), "mounts[0].options: a bind mount cannot be shared"),
    ("mounts", [bind(".")] * 256, "the limit is 256"),
    ("hooks.prestart", [{"path": "true"}], "hooks.prestart[0].path: expected an absolute path"),
    ("hooks.prestart", [{"path": "/bin/true", "timeout": 0}], "timeout: expected a number above 0"),
    ("linux.namespaces.1", MISSING, "sharing the host's network namespace is not supported"),
    ("linux.namespaces.0", MISSING, "sharing the host's pid namespace is not supported"),
    ("linux.namespaces.0.path", "/proc/self/ns/pid", "linux.namespaces[0].path: a sandbox cannot"),
    ("linux.namespaces.1.path", "/missing", "linux.namespaces[1].path: /missing: No such file"),
    ("linux.namespaces.1.path", "/dev/null", "/dev/null is no network namespace"),
    ("linux.namespaces.1.path", "/proc/self/ns/ipc", "ns/ipc is no network namespace"),
    ("linux.namespaces.1.path", "net", "linux.namespaces[1].path: expected an absolute path"),
    ("linux.uidMappings", [{"containerID": 0, "size": 1}], "uidMappings[0].hostID is missing"),
    ("linux.namespaces.3.type", "pid", 'linux.namespaces[3].type: "pid" stands twice'),
    ("linux.devices", [{"path": "/dev/fuse", "type": "c", "major": 10, "minor": 229}],
     "linux.devices[0]: /dev/fuse is not supported"),
    ("linux.devices", [{"path": "/bin/sh", "type": "c", "major": 1, "minor": 3}],
     "linux.devices[0].path: /bin/sh: File exists"),
    ("linux.sysctl", {"kernel.pid_max": "999"}, 'linux.sysctl["kernel.pid_max"]: the sandbox has'),
    ("linux.sysctl", {"net.ipv4.ip_forward": "1"}, 'ip_forward"]: the sandbox cannot change it'),
    ("linux.maskedPaths", ["proc"], "linux.maskedPaths[0]: expected an absolute path"),
    ("linux.rootfsPropagation", "rshared", "linux.rootfsPropagation"),
    ("linux.intelRdt", {"closID": "a"}, "linux.intelRdt is not supported"),
    ("linux.seccomp", {"defaultAction": "DROP"}, "linux.seccomp.defaultAction"),
    ("linux.seccomp", {"defaultAction": "SCMP_ACT_ALLOW", "syscall": []},
     'linux.seccomp.syscall: no such field; did you mean "syscalls"?'),
    ("linux.seccomp", {"defaultAction": "SCMP_ACT_ERRNO",
                       "syscalls": [{"names": ["clone"], "action": "SCMP_ACT_ALLOW", "arg": []}]},
     'linux.seccomp.syscalls[0].arg: no such field; did you mean "args"?'),
    ("linux.seccomp", {"defaultAction": "SCMP_ACT_NOTIFY", "listenerPath": "/run/agent"},
     '"SCMP_ACT_NOTIFY" is not supported'),
    ("linux.seccomp", {"defaultAction": "SCMP_ACT_ALLOW", "defaultErrnoRet": 1},
     "linux.seccomp.defaultErrnoRet: SCMP_ACT_ALLOW gives no errno"),
    ("linux.seccomp", {"defaultAction": "SCMP_ACT_ALLOW",
                       "syscalls": [{"names": [], "action": "SCMP_ACT_KILL"}]},
     "linux.seccomp.syscalls[0].names: it must name a call"),
    ("linux.resources", {"memory": {"limits": 4096}}, 'no such field; did you mean "limit"?'),
    ("linux.resources", {"pid": {"limit": 5}}, 'no such field; did you mean "pids"?'),
    ("linux.resources", {"memory": {"limit": "1G"}}, "linux.resources.memory.limit"),
], ids=lambda value: value if isinstance(value, str) and " " not in value else "")
def test_a_bad_field_is_named(runtime, path, value, message):
    container = runtime.container("true")
    put(container.config, path, value)
    assert_refused(container, container.run(), message)


def run_with_text(container, text):
    (container.bundle / "config.json").write_bytes(text)
    return container.runtime.call("run", "-b", container.bundle, container.id)


@pytest.mark.parametrize("damage, message", [
    (lambda text: text[:text.index(b'"cwd"') + 7], "process.cwd"),
    (lambda text: text[:text.index(b"/dev/pts")], "mounts[2].destination"),
    (lambda text: text.replace(b'"gid": 0', b'"gid": 0,'), "process.user"),
    (lambda text: text.replace(b'"gid"', b'"uid"'), "duplicate object key"),
    (lambda text: text.replace(b"rootfs", b"\\u0000"), "root.path"),
    (lambda text: b"", "config.json: it is empty"),
    (lambda text: b"[" * 100000, "config.json: line 1"),
    (lambda text: text + b" " * 2**24, "larger than 16 MiB"),
])
def test_a_damaged_file_is_placed(runtime, damage, message):
    container = runtime.container("true")
    text = damage(json.dumps(container.config).encode())
    assert_refused(container, run_with_text(container, text), message)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows(runtime, encoding):
    container = runtime.container("echo é")
    text = json.dumps(container.config, indent=2, ensure_ascii=False).replace("\n", "\r\n")
    assert run_with_text(container, text.encode(encoding)).stdout == "é\n"


def test_an_unknown_field_and_a_stock_profile_earn_warnings(runtime):
    container = runtime.container("true")
    container.process |= {"futureField": 1, "apparmorProfile": "docker-default", "scheduler": None}
    result = container.run()
    assert result.returncode == 0
    assert [line.split(": ")[1:3] for line in result.stderr.splitlines()] == [
        ["warning", "process.futureField"], ["warning", "process.apparmorProfile"]]


def test_a_stock_selinux_label_earns_one_warning_and_so_does_a_later_capability(runtime):
    container = runtime.container()
    container.process["selinuxLabel"] = "system_u:system_r:container_t:s0:c1,c2"
    container.start()
    assert "process.selinuxLabel" in container.stderr and "in its place" in container.stderr
    assert runtime.call("exec", container.id, "true").stderr == ""

    later = runtime.container("grep CapEff /proc/self/status")
    later.process["capabilities"] = {name: ["CAP_LATER", "CAP_KILL"]
                                     for name in ("bounding", "effective", "permitted")}
    result = later.run()
    assert result.stdout.split() == ["CapEff:", f"{1 << 5:016x}"]
    assert result.stderr.count("there is no capability CAP_LATER") == 1


@pytest.mark.parametrize("enforce, kind, status", [
    (1, "container_t", 1), (1, "spc_t", 0), (0, "container_t", 0)])
def test_a_host_that_enforces_selinux_is_not_left_without_the_label(runtime, enforce, kind, status):
    container, plain = runtime.container("true"), runtime.command
    container.process["selinuxLabel"] = f"system_u:system_r:{kind}:s0:c1,c2"
    runtime.command = [
        "unshare", "--mount", *(["--map-root-user"] if os.geteuid() else []), "sh", "-c",
        "mount -t tmpfs none /sys/fs && mkdir /sys/fs/selinux && "
        f'printf {enforce} > /sys/fs/selinux/enforce && exec "$@"', "sh", *plain]
    result = container.run()
    runtime.command = plain
    assert result.returncode == status, result.stderr
    assert ("this host enforces SELinux" in result.stderr) == bool(status)


def test_what_is_not_granted_or_applied_earns_a_warning(runtime):
    container = runtime.container("grep CapAmb /proc/self/status")
    container.process["capabilities"]["ambient"] = ["CAP_KILL"]
    result = container.run()
    assert result.stdout.split() == ["CapAmb:", "0" * 16]
    assert "ambient: what is not also in permitted and inheritable" in result.stderr

    running = runtime.container().start()
    assert runtime.call("exec", "--cap", "CAP_NET_RAW", running.id, "true").stderr == ""
    assert "docker-default is not applied" in runtime.call(
        "exec", "--apparmor", "docker-default", running.id, "true").stderr


def test_the_mount_options_that_the_specification_requires(runtime):
    container = runtime.container("grep -E ' /(a|b|c) ' /proc/self/mountinfo | cut -d' ' -f5,7")
    container.config["mounts"] += [
        {"destination": "a", "type": "tmpfs", "options": ["sync", "dirsync", "lazytime", "shared"]},
        {"destination": "/b", "type": "tmpfs", "options": ["shared", "iversion", "private"]}]
    container.bind(container.bundle, "/c", "nolazytime", "noiversion", "unbindable")
    assert re.fullmatch(r"/a shared:\d+\n/b -\n/c unbindable\n", container.output())


def test_the_least_configuration(runtime):
    container = runtime.container()
    container.config = {"ociVersion": "1.0.0", "root": {"path": str(container.rootfs)},
                        "process": {"args": ["/bin/sh", "-c", "echo $HOME > /dev/null; id -u"],
                                    "cwd": "/"}}
    assert container.output() == "0\n"


def test_names_limits_and_settings(runtime):
    container = runtime.container(
        "hostname; pwd; echo $HOME $A; ulimit -c; ulimit -Hc; cd /proc/sys; "
        "cat kernel/domainname net/core/somaxconn kernel/msgmax")
    (container.rootfs / "etc/passwd").write_text("x\nme:x:7:7::/home/me:/bin/sh\n")
    container.config |= {"hostname": "box", "domainname": "example"}
    container.process |= {"cwd": "/new/place", "user": {"uid": 7},
                          "env": ["PATH=/bin", "A=first", "A=18446744073709551615"],
                          "rlimits": [{"type": "RLIMIT_CORE", "soft": 0, "hard": 2**64 - 1}]}
    container.linux["sysctl"] = {"net.core.somaxconn": "77", "kernel/msgmax": "5000",
                                 "net.ipv6.conf.all.disable_ipv6": "0"}
    assert container.output().split() == ["box", "/new/place", "/home/me", "18446744073709551615",
                                          "0", "unlimited", "example", "77", "5000"]


def test_mount_options_hold(runtime, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/program").write_text("#!/bin/sh\necho ran\n")
    (tmp_path / "data/program").chmod(0o755)
    container = runtime.container("""exec 2>&1; /rw/program; /noexec/program; touch /ro/x
        mount -o remount,rw,bind /ro; umount /noexec; cat /file | wc -l; stat -c %a /small
        dd if=/dev/zero of=/small/f bs=8k count=1 2>&1 | grep -o 'No space'; cat /nothing""")
    container.process["capabilities"] = {name: ["CAP_SYS_ADMIN", "CAP_DAC_OVERRIDE"]
                                         for name in ("bounding", "permitted")}
    container.bind(tmp_path / "data", "/rw")
    container.bind(tmp_path / "data", "/noexec", "noexec", "nosuid")
    container.bind("../data", "/ro", "rro")
    container.bind(tmp_path / "data/program", "/file")
    container.bind("/dev/null", "/nothing")
    container.config["mounts"].append(
        {"destination": "/small", "type": "tmpfs", "options": ["size=4k", "mode=750"]})
    assert container.output().splitlines() == [
        "ran", "sh: /noexec/program: Permission denied", "touch: /ro/x: Read-only file system",
        "mount: permission denied (are you root?)",
        "umount: can't unmount /noexec: Invalid argument",
        "2", "750", "No space"]


def test_tmpcopyup_copies_what_it_covers(runtime):
    container = runtime.container("cat /etc/link; stat -c %a /etc/sub/f; echo new > /etc/sub/f")
    (container.rootfs / "etc/sub").mkdir()
    (container.rootfs / "etc/sub/f").write_text("old\n")
    (container.rootfs / "etc/sub/f").chmod(0o640)
    (container.rootfs / "etc/link").symlink_to("sub/f")
    container.config["mounts"].append(
        {"destination": "/etc", "type": "tmpfs", "options": ["tmpcopyup"]})
    assert container.output() == "old\n640\n"
    assert (container.rootfs / "etc/sub/f").read_text() == "old\n"


def test_masked_and_read_only_paths(runtime):
    container = runtime.container("""exec 2>&1; cat /proc/meminfo /secret; ls /bin/../vault
        touch /etc/x /vault/x; echo a > /proc/sys/kernel/hostname
        cat /dev/myzero | head -c 3 | wc -c""")
    (container.rootfs / "secret").write_text("hidden")
    (container.rootfs / "vault/inner").mkdir(parents=True)
    container.linux |= {
        "maskedPaths": ["/proc/meminfo", "/proc/missing", "/secret", "/vault"],
        "readonlyPaths": ["/proc/sys", "/etc", "/missing"],
        "devices": [{"path": "/dev/myzero", "type": "c", "major": 1, "minor": 5}]}
    lines = container.output().splitlines()
    assert [line.endswith("Read-only file system") for line in lines] == [True] * 3 + [False]
    assert lines[-1] == "3"


@pytest.mark.parametrize("masked", [[], ["/proc/meminfo"]], ids=["whole", "masked"])
@pytest.mark.parametrize("users", ["-Ur", ""], ids=["nested-root", "admin"])
def test_a_new_proc_shows_nothing_that_is_masked(runtime, masked, users):
    """Not even once the masked one has been left behind."""
    container = runtime.container(f"""busybox unshare {users} -mpf sh -c '
        busybox mount -t tmpfs none /etc; cd /etc; mkdir old proc; cp /bin/busybox .
        ./busybox mount --rbind /proc proc; ./busybox pivot_root . old || exit
        /busybox umount -l /old; [ -n "{users}" ] || /busybox umount -l /proc
        /busybox mount -t proc none /old 2>&- && echo mounted || echo refused'""")
    container.linux["maskedPaths"] = masked
    container.config["process"]["capabilities"] = dict.fromkeys(
        ["bounding", "effective", "permitted"], ["CAP_SETFCAP" if users else "CAP_SYS_ADMIN"])
    assert container.output() == ("refused\n" if masked else "mounted\n")


def test_a_read_only_root_is_never_written(runtime, tmp_path):
    container = runtime.container("touch /x 2>&1; touch /new/mount/y")
    container.config["root"]["readonly"] = True
    container.bind(tmp_path, "/new/mount")
    assert container.output() == "touch: /x: Read-only file system\n"
    assert sorted(path.name for path in container.rootfs.iterdir()) == ["bin", "etc"]
    assert (tmp_path / "y").exists()


@needs_root
def test_writes_and_owners_land_in_the_root(runtime):
    container = runtime.container().start()
    container.shell("mkdir -m 777 /d; echo a > /d/a; chown 12:34 /d/a; rm /bin/yes")
    container.shell("echo b > /d/b", "--user", "56:78")
    owners = [(os.stat(path).st_uid, os.stat(path).st_gid)
              for path in sorted((container.rootfs / "d").iterdir())]
    assert owners == [(12, 34), (56, 78)] and not (container.rootfs / "bin/yes").is_symlink()
    (container.rootfs / "d/a").write_text("copied in")
    assert container.shell("cat /d/a") == "copied in"


@pytest.mark.parametrize("option", ["rw", "ro"])
def test_a_volume_sees_the_hosts_changes(runtime, tmp_path, option):
    volume = tmp_path / "volume"
    volume.mkdir()
    (volume / "old").write_text("1")
    container = runtime.container()
    container.bind(volume, "/v", option)
    assert container.start().shell("cat /v/old; test -e /v/new || ls /v") == "1old\n"
    (volume / "next").write_text("2")
    (volume / "next").rename(volume / "old")
    (volume / "new").write_text("3")
    assert container.shell("cat /v/old /v/new; ls /v") == "23new\nold\n"


def test_a_socket_of_the_host_is_refused(runtime, tmp_path):
    container = runtime.container("true")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "s"))
        container.bind(tmp_path / "s", "/s")
        assert_refused(container, container.run(), "mounts[3].source: ")


@pytest.mark.parametrize("style", ["absolute", "upwards"])
def test_no_symlink_in_the_root_leads_to_the_host(runtime, tmp_path, style):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "passwd").write_text("root:x:0:0::/leaked:/bin/sh\n")
    (tmp_path / "source").write_text("bound\n")
    container = runtime.container("cat /file; echo $HOME; pwd -P; echo x > /work/x; ls /dev/null")
    target = str(outside) if style == "absolute" else "../" * 20 + str(outside)
    for name in ("proc", "dev", "work", "file", "volume", "masked", "etc/passwd"):
        (container.rootfs / name).symlink_to(f"{target}/{name.removeprefix('etc/')}")
    container.bind(tmp_path / "source", "/file")
    container.bind(container.bundle, "/volume/deeper")
    container.bind(container.bundle, "/../../escaped")
    container.process["cwd"] = "/work"
    container.linux |= {"maskedPaths": ["/masked"], "readonlyPaths": ["/volume"]}
    assert container.output() == f"bound\n/\n{outside}/work\n/dev/null\n"
    assert [path.name for path in outside.iterdir()] == ["passwd"]
    assert not (tmp_path / "escaped").exists()
    assert (container.rootfs / str(outside)[1:] / "work/x").read_text() == "x\n"


def test_odd_files_in_the_root_hold_nothing_up(runtime):
    container = runtime.container("echo $HOME")
    os.mkfifo(container.rootfs / "etc/passwd")
    assert container.output() == "/\n"
    (container.rootfs / "proc").rmdir()
    (container.rootfs / "proc").symlink_to("proc")
    assert_refused(container, container.run(), "mounts[0].destination: cannot mount on /proc: Too")

"""A copy has the sandboxes that its original had made inside."""

from support.snapshots import ask, fork, settle_in

IN_UNMOUNT = 0x2000
NEST = """
import subprocess
libc = ctypes.CDLL(None)
def sh(script):
    print(subprocess.check_output(["sh", "-ec", script], text=True), end="")
uid, gid = os.getuid(), os.getgid()
USER, MOUNT, IPC, NETWORK = 0x10000000, 0x20000, 0x8000000, 0x40000000
assert libc.unshare(USER | MOUNT | IPC | NETWORK) == 0
for name, text in ("setgroups", "deny"), ("uid_map", f"0 {uid} 1"), ("gid_map", f"0 {gid} 1"):
    with open(f"/proc/self/{name}", "w") as file:
        file.write(text)
os.chdir("/tmp")
"""


def test_overlay_and_mqueue_mounts(sentry):
    box = settle_in(sentry.create(), NEST + """
sh('''mkdir lower upper work all queues; echo old >lower/file; touch lower/gone lower/other
      mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,userxattr none all
      rm all/gone; mount -t mqueue none queues; touch queues/first''')
reader = open("all/file")
listing = os.scandir("all")
first = next(listing).name
queues = os.open("queues", os.O_RDONLY)
queue = open("queues/first")
""")
    copy = fork(box)
    assert ask(copy, "print(*sorted([first, *(entry.name for entry in listing)]))") == "file other"
    assert ask(copy, "sh('echo new >>all/file'); print(*reader.read().split())") == "old new"
    assert ask(copy, "sh('touch queues/second'); print(*os.listdir(queues))") == "first second"
    assert ask(copy, "print(queue.read(7))") == "QSIZE:0"
    assert ask(box, "print(*reader.read().split(), *os.listdir(queues))") == "old first"


def test_a_copy_can_unmount_an_overlay_and_then_its_layers(sentry):
    box = settle_in(sentry.create(), NEST + """
sh('''mkdir layers all; mount -t tmpfs none layers; mkdir layers/a layers/b
      touch layers/a/cached
      mount -t overlay -o lowerdir=layers/a:layers/b none all; test -e all/cached''')
watcher = libc.inotify_init1(os.O_NONBLOCK)
assert libc.inotify_add_watch(watcher, b'layers', 0x400) > 0  # IN_DELETE_SELF
""")
    copy = fork(box)
    assert ask(copy, "sh('umount all layers'); print(len(os.listdir('layers')))") == "0"
    # The layers' filesystem has gone, and not only its mount.
    events = int(ask(copy, "print(int.from_bytes(os.read(watcher, 16)[4:8], 'little'))"))
    assert events & IN_UNMOUNT


def test_a_connection_across_a_veth_pair_goes_on(sentry):
    box = settle_in(sentry.create(), NEST + """
far_listener = socket.create_server(("", 80))
holder = subprocess.Popen(["unshare", "-n", "sh", "-c", "echo; exec cat"], stdin=-1, stdout=-1)
holder.stdout.readline()
sh(f'''ip link add far type veth peer name near netns {holder.pid}
       ip address add 192.0.2.2/24 dev far; ip link set far up''')
assert libc.setns(os.open(f"/proc/{holder.pid}/ns/net", os.O_RDONLY), NETWORK) == 0
sh("ip address add 192.0.2.1/24 dev near; ip link set near up; ip route add default via 192.0.2.2")
client = socket.create_connection(("192.0.2.2", 80))
server = far_listener.accept()[0]
""")
    copy = fork(box)
    assert ask(copy, "client.send(b'across'); print(server.recv(9))") == "b'across'"
    assert "default via 192.0.2.2 dev near" in ask(copy, "sh('ip route')")

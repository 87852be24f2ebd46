"""Valid inputs for the fuzzers to start from, in the formats of tests/fuzz/."""

import contextlib
import gzip
import json
import random
import re
import ssl
import stat
import struct
import tarfile
import tempfile
from pathlib import Path
from typing import Iterator

from tools.common import process
from tools.common.process import Command
from tools.common.project import BUILD, CORES, PLAIN_ENVIRONMENT, TOP, build
from tools.test import behaviour

# The scripted kernel mounts a tmpfs. A program that is run so can write to its working directory.
IN_A_SANDBOX: Command = [BUILD / "sentry", "run", "--user", "0:0", "--cap-add", "SYS_ADMIN",
                         "--rw", "."]
SCRIPTS_FOR_STATES = 200
MAX_STATE_BYTES = 65536
FIRST_TAG = 0xf0
TAG_32_BITS = 0xfe
PHRASE_BIT = 0x80
OVERTAKING_BIT = 0x08
# The bits of enum scripted_mode.
OVERLAY, STRACE, ORDINARY_USER, LITTLE_MEMORY, SHORTCUTS, HOST, FAILING_ALLOCATIONS, \
    FAILING_COPIES = (1 << bit for bit in range(8))
MODE_CHANCES = {OVERLAY: 0.4, STRACE: 0.03, ORDINARY_USER: 0.2, LITTLE_MEMORY: 0.05, SHORTCUTS: 0.3,
                HOST: 0.4, FAILING_ALLOCATIONS: 0.15, FAILING_COPIES: 0.1}


def numbers(*values: int) -> bytes:
    """As input_number() reads them."""
    return b"".join(bytes([value]) if value < FIRST_TAG else struct.pack("<BI", TAG_32_BITS, value)
                    for value in values)


def record(content: bytes) -> bytes:
    return numbers(len(content)) + content


def _recording(test: tuple[str, str]) -> bytes:
    subject, name = test
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "script")
        process.run([BUILD / "tests/fuzz/recording_sentry", "run", "--user", "0:0", "--cap-add",
                     "ALL", "--cwd", "/tmp", behaviour.DIRECTORY / f"behaviour_{subject}", name],
                    seconds=2, cwd=Path(scratch),
                    env=PLAIN_ENVIRONMENT | {"SCRIPT_RECORD": str(script)})
        content = script.read_bytes() if script.exists() else b""
    return content[8:][:int.from_bytes(content[:8], "little")]


def phrases(stride: int, count: int = 200) -> Iterator[bytes]:
    """Random scripts, the same in every run. Each keeps to four vocabularies and two tasks."""
    for seed in range(0, count, stride):
        source = random.Random(seed)
        vocabularies = source.randbytes(4)
        mode = sum(bit for bit, chance in MODE_CHANCES.items() if source.random() < chance)
        tasks = [2, 2, 3, 2 | OVERTAKING_BIT, 3 | OVERTAKING_BIT]
        yield bytes([mode]) + b"".join(
            bytes([PHRASE_BIT | source.choice(tasks), source.choice(vocabularies)])
            + source.randbytes(7) for _ in range(60))


def calls(stride: int) -> Iterator[bytes]:
    """Phrases, and the calls that behaviour tests make, in several modes."""
    yield from phrases(stride, 2000)
    build("recording_sentry", "behaviour_tests")
    tests = [(subject, name) for subject in behaviour.subjects()
             for name in behaviour.test_names(subject)]
    for script in process.in_parallel(_recording, tests[::stride], CORES):
        overlay = len(script) % 2 * OVERLAY
        modes = [len(script) % 4, HOST | overlay, FAILING_ALLOCATIONS | overlay,
                 FAILING_COPIES | SHORTCUTS]
        for mode in modes if stride == 1 else [modes[len(script) // 4 % len(modes)]]:
            yield bytes([mode]) + script


def _elf(kind: int, base: int, loader: bytes) -> bytes:
    interpreter, load, stack = 3, 1, 0x6474e551
    segments = [(load, 5, 0, base, 0, 400, 400, 4096), (load, 6, 400, base + 4496, 0, 50, 9000, 0),
                (stack, 6, 0, 0, 0, 0, 0, 0)]
    if loader:
        segments.append((interpreter, 4, 400, 0, 0, len(loader) + 1, 0, 0))
    header = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", kind, 62, 1, base, 64, 0, 0, 64,
                         56, len(segments), 0, 0, 0)
    table = b"".join(struct.pack("<IIQQQQQQ", *segment) for segment in segments)
    return (header + table).ljust(400, b"\0") + loader.ljust(50, b"\0")


def loader(stride: int) -> Iterator[bytes]:
    for name in [b"", b"/loader", b"/program"]:
        yield _elf(2, 0x400000, name)
        yield _elf(3, 0, name)
        yield b"#! " + name + b" an argument \r\n"


def _segment(flags: int, offset: int = 0, acked: int = 0, length: int = 0, options: bytes = b"",
             sack: tuple[int, ...] = (), v6: int = 0) -> bytes:
    shape = v6 | bool(sack) << 1 | len(options) // 4 << 2
    return (bytes([2, 0, shape, flags]) + numbers(offset, acked, 30000, 1, *sack) + options
            + numbers(length))


def packets(stride: int) -> Iterator[bytes]:
    fin, syn, ack, urgent = 1, 2, 16, 32
    own, peer = bytes([2, 0, 0, 0, 0, 1]), bytes([2, 0, 0, 0, 0, 2])
    own6, peer6 = (b"\xfd" + bytes(14) + bytes([last]) for last in (1, 2))
    icmp, icmp6, udp, routing, fragment, hop_options, over_v6 = 0, 1, 2, 4, 5, 6, 8

    def payload(protocol: int, content: bytes, fragment_field: int = 0) -> bytes:
        return bytes([1, protocol]) + numbers(fragment_field) + record(content)

    def use(how: int, length: int = 0) -> bytes:
        return bytes([5, 0, how]) + numbers(length)

    def wait(power: int) -> bytes:
        return bytes([3, power])

    neighbours = (b"\0" + record(own + peer + bytes.fromhex("0806 0001 0800 0604 0001") + peer
                                 + bytes([10, 0, 0, 2]) + own + bytes([10, 0, 0, 1]))
                  + payload(icmp6 + over_v6, b"\x87" + bytes(7) + own6 + b"\1\1" + peer)
                  + payload(icmp6 + over_v6, b"\x88\0\0\0\x60\0\0\0" + peer6 + b"\2\1" + peer))
    talk = (use(0, 20000) + _segment(ack, sack=(2920, 4380)) + wait(9) + _segment(ack, acked=1460)
            + _segment(ack, offset=200, length=100) + _segment(ack | urgent, length=200) + use(5)
            + use(3, 999) + _segment(ack, acked=1460) + use(7 + 32) + wait(12) + use(6)
            + _segment(ack | fin) + wait(17))
    options = bytes.fromhex("020405b4 01010402 01030307 0101080a 00000001 00000000")
    datagram = bytes.fromhex("0035 0035 0010 0000") + b"datagram"
    quoted = {0: bytes.fromhex("45000024 00000000 40110000 0a000001 0a000002") + datagram,
              1: bytes.fromhex("60000000 0010 1140") + own6 + peer6 + datagram}
    for v6 in (0, 1):
        for offer in (b"", options[:12], options):
            yield (neighbours + _segment(syn, options=offer, v6=v6) + _segment(ack, acked=1)
                   + bytes([4, 0, 0]) + talk)
            yield (neighbours + bytes([4, 0, 2 + v6]) + _segment(syn | ack, acked=1, options=offer)
                   + talk)
        yield (bytes([6, v6]) + numbers(3000) + neighbours + payload(udp + over_v6 * v6, datagram)
               + payload(icmp + 9 * v6, [b"\3\4", b"\2\0"][v6] + b"\0\0\0\0\5\x10" + quoted[v6])
               + payload(icmp + 9 * v6, [b"\x08", b"\x80"][v6] + bytes(7) + b"echo") + wait(16))
    yield payload(udp, datagram[8:], 1) + payload(udp, datagram[:8], 0x2000) + wait(16)
    yield (payload(fragment + over_v6, bytes.fromhex("1100 0001 00000001") + datagram[:8])
           + payload(fragment + over_v6, bytes.fromhex("1100 0008 00000001") + datagram[8:]))
    for extension in (routing, hop_options):
        yield payload(extension + over_v6, bytes.fromhex("1100 0100 0102 0000") + datagram)


def gofer(stride: int) -> Iterator[bytes]:
    def request(operation: int, handle: int, path: str = "", names: str = "", data: bytes = b"",
                flags: int = 0, other: int = 0, mode: int = 0o644) -> bytes:
        parts = ["".join(f"{name}\0" for name in text.split()).encode() for text in (path, names)]
        return (numbers(operation, flags, handle, other, 4, 5, mode, 0, 0)
                + b"".join(map(record, [*parts, data])) + b"\0")

    attribute = b"user.a\0"
    for root in range(4):
        guarded = [".env", ".envrc", ".idea", ".idea f"] if root == 3 else []
        for name in ["f", "d", "d f", "l", "u s", "q", "p", "h", *guarded]:
            yield (request(0, root, names=name, flags=3) + request(1, root, name)
                   + request(2, root, names=name) + request(3, root, name)
                   + request(4, root, name) + request(5, root) + request(15, root, names=name)
                   + request(10, root, name, flags=2)
                   + request(17, root, name, data=attribute + b"value")
                   + request(6, root, name, data=attribute) + request(7, root, name)
                   + request(18, root, name, data=attribute) + request(19, root, name)
                   + request(16, root, name, flags=0x380) + request(12, root, "d", "n", other=5)
                   + request(12, root, names=name, other=5)
                   + request(14, root, names=f"{name} m", other=root)
                   + request(14, root, names="m .bashrc", other=root) + request(3, root)
                   + request(13, root, names="m") + request(8, 0, data=struct.pack("<Ii", 5, 1)))
        yield b"".join(
            request(11, root, names=str(kind), mode=kind | 0o755, data=b"/" * stat.S_ISLNK(kind))
            for kind in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK, stat.S_IFIFO, stat.S_IFCHR))


def mailbox(stride: int) -> Iterator[bytes]:
    run, read, write, order, commit, get_fpu, set_fpu, swap = (bytes([step]) for step in range(8))
    repeat_order, interrupt = b"\3", b"\7"

    def event(kind: int, result: int = 0, fpu_offset: int = 0) -> bytes:
        return bytes([0, kind]) + numbers(result, 11, fpu_offset, 4096, 0, 64, 8192, 64, 1000)

    for kind in range(7):
        yield (run + interrupt + event(kind, 1, 64) + read + numbers(4100, 100) + write
               + numbers(8192, 100) + write + numbers(8293, 5000) + get_fpu + set_fpu + order
               + commit + repeat_order + event(0) + swap + event(0, 1) + order + run + repeat_order
               + b"\5" + numbers(200) + record(bytes(8)) + event(1))


def patching(stride: int) -> Iterator[bytes]:
    call = b"\x0f\x05"
    for start in (0, 56, 4085):
        for threads in (0, 1):
            yield bytes([threads]) + numbers(start) + b"\6\x90\xb8\0\0\0\0" + call
            for padding in (b"\xcc" * 20, bytes.fromhex("662e0f1f840000000000 0f1f00")):
                yield bytes([threads]) + numbers(start) + b"\0" + call + b"\xc3" + padding


def dns(stride: int) -> Iterator[bytes]:
    for labels in ([b"a", b"Test"], [b"0x7f", b"1"], [b"a" * 63] * 3 + [b"b" * 61]):
        name = b"".join(bytes([len(label)]) + label for label in labels)
        yield bytes.fromhex("1234 0100 0001 0000 0000 0000") + name + b"\0\0\1\0\1"


def hello(stride: int) -> Iterator[bytes]:
    sent = ssl.MemoryBIO()
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), sent,
                                                              server_hostname="a.test")
    with contextlib.suppress(ssl.SSLWantReadError):
        client.do_handshake()
    whole = sent.read()
    yield whole
    yield b"".join(whole[:3] + struct.pack(">H", len(part)) + part
                   for part in (whole[5:7], whole[7:100], whole[100:]))
    yield b"\r\nGET / HTTP/1.1\r\n"


def service(stride: int) -> Iterator[bytes]:
    def post(path: str, kind: str, body: bytes, more: str = "") -> bytes:
        return (f"POST {path} HTTP/1.1\r\nContent-Type: {kind}\r\n{more}"
                f"Content-Length: {len(body)}\r\n\r\n").encode() + body

    creation = json.dumps({
        "templateID": "base", "timeout": 9, "memoryMB": 64, "envVars": {"A": "b"},
        "network": {"allowOut": ["b.a.test"], "denyOut": ["0.0.0.0/0"],
                    "rules": {"b.a.test": [{"transform": {"headers": {"K": "0123456789"}}}]}},
    }).encode()
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a%22\\\\"\r\n\r\nA\r\n'
    form = part * 2 + b"--b--\r\n"
    yield post("/create?a=%41+b&c", "application/json", creation) * 2
    yield post("/stream", "application/connect+json", b"\0\0\0\0\2{}" * 2)
    yield post("/upload", "multipart/form-data; boundary=b", form)
    yield post("/upload", 'multipart/form-data; boundary="b"', gzip.compress(form, mtime=0),
               "Content-Encoding: gzip\r\n")
    yield (b"POST /upload HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n"
           b"2\r\nab\r\n0\r\nTrailer: a\r\n\r\nHEAD / HTTP/1.0\r\n\r\n")


def terminal(stride: int) -> Iterator[bytes]:
    for text in ["\x1b[1;38;5;8;48:2::1:2:3mÛ日😀\x1b[0m\r\n\x1b(0q\x0e\x1b7\x1b8\x1b[!p",
                 "\x1b[?1049;1000h\x1b[>1u\x1b[3;9r\x1b[?69h\x1b[2;5s\x1b[4h\x1b[5 q\x1b[?1049l",
                 "\x1b]52;c;aGk=\a\x9d0;x\x9c\x1bP$qm\x1b\\\x9b6n\x1b[c\x1b[>4;2m\x1b[<u\x1bc"]:
        yield b"\x09" + text.encode()


def http(stride: int) -> Iterator[bytes]:
    def exchange(request: bytes, *replies: bytes) -> bytes:
        return b"\0" + record(request) + b"".join(b"\1" + record(piece) for piece in replies)

    head = b" / HTTP/1.1\r\nHost: a.test\r\nX-Key: sentry-secret-KEY-placeholder\r\n"
    chunked, ok = b"Transfer-Encoding: chunked\r\n\r\n", b"HTTP/1.1 200 OK\r\n"
    upgrade = b"Connection: upgrade\r\nUpgrade: websocket\r\n\r\n"
    yield exchange(b"GET" + head + b"Authorization: Basic dTpw\r\n\r\n",
                   ok + b"X: hunter2-hunter2\r\nContent-Length: 15\r\n\r\nhunter2", b"-hunter2")
    yield exchange(b"POST" + head + chunked + b"1\r\na\r\n0\r\n\r\n",
                   b"HTTP/1.1 100 Continue\r\n\r\n",
                   ok + chunked + b"8\r\nhunter2-\r\n7\r\nhunter2\r\n0\r\nT: v\r\n\r\n")
    yield (exchange(b"HEAD" + head + b"\r\nGET http://a.test" + head[1:] + b"\r\n", ok + b"\r\n",
                    ok + b"\r\nhunter2-hunter2", b""))
    yield exchange(b"GET" + head + upgrade, b"HTTP/1.1 101 Switching\r\n" + upgrade,
                   b"\1\10hunter2-\x89\1p", b"\x80\x7e\0\7hunter2")


def http2(stride: int) -> Iterator[bytes]:
    data, headers, reset, settings, goaway = 0, 1, 3, 4, 7
    guest, server = b"\0", b"\1"

    def frame(sender: bytes, kind: int, stream: int, payload: bytes, flags: int = 0) -> bytes:
        return sender + record(len(payload).to_bytes(3, "big") + bytes([kind, flags])
                               + stream.to_bytes(4, "big") + payload)

    def head(sender: bytes, stream: int, text: bytes, ends: bool = False) -> bytes:
        fields = [line.split(b" ", 1) for line in text.split(b"\n")]
        block = b"".join(b"\0%c%s%c%s" % (len(name), name, len(value), value)
                         for name, value in fields)
        return frame(sender, headers, stream, block, 4 | ends)

    start = (guest + record(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n") + frame(guest, settings, 0, b"")
             + frame(server, settings, 0, b""))
    post = b":method POST\n:scheme https\n:authority a.test\n:path /a/b\n"
    key = b"key sentry-secret-KEY-placeholder"
    opened = start + head(guest, 1, post + key) + frame(guest, data, 1, b"body")
    yield (opened + head(server, 1, b":status 200\ncontent-type application/grpc")
           + frame(server, data, 1, b"\0\0\0\0\17hunter2-") + frame(server, data, 1, b"hunter2")
           + head(server, 1, b"grpc-status hunter2-hunter2", True))
    yield (start + head(guest, 1, post + key + b"\nrange bytes=1-3", True)
           + head(server, 1, b":status 103")
           + head(server, 1, b":status 206\ncontent-range bytes 0-14/15")
           + frame(server, data, 1, b"hunter2-hunter2", 1))
    yield (opened + head(guest, 3, post.replace(b"/a/", b"/b/") + key, True)
           + head(server, 1, b":status 200\ncontent-encoding gzip"))
    yield opened + head(guest, 3, post + key) + frame(guest, reset, 1, bytes(4)) + frame(
        server, goaway, 0, bytes(8))


def broker(stride: int) -> Iterator[bytes]:
    def request(kind: int, port: int = 0, name: bytes = b"", address: bytes = b"") -> bytes:
        return bytes([kind]) + numbers(1, port, 1, bool(address)) + address + record(name)

    loopback = bytes(10) + bytes([255, 255, 127, 0, 0, 1])
    for name in (b"a.test", b"b.a.test.", b"1.in-addr.arpa"):
        yield (request(1, name=name) + request(2, 8080) + request(2, 80) + request(3)
               + request(2, 8080, address=loopback) + request(4, 53))
    yield request(2, 53, address=bytes(10) + bytes([255, 255, 192, 0, 2, 1]))


def oci(stride: int) -> Iterator[bytes]:
    yield (TOP / "tests/fuzz/seeds/config.json").read_bytes()


def policy(stride: int) -> Iterator[bytes]:
    for path in (TOP / "docs/policies").glob("*.json"):
        if path.name != "schema.json":
            yield path.read_bytes()
            yield path.read_text().encode("utf-16")


def _scripted_states() -> list[bytes]:
    """Of scripted kernels, whose scripts end with the phrase that asks for a snapshot."""
    build("state_maker")
    with tempfile.TemporaryDirectory() as scratch:
        scripts = [Path(scratch, f"script-{number}") for number in range(SCRIPTS_FOR_STATES)]
        for path, script in zip(scripts, phrases(1, len(scripts))):
            path.write_bytes(script + bytes([PHRASE_BIT | 2]) + bytes(8))
        states = Path(scratch, "states")
        states.mkdir()
        finished = process.run([*IN_A_SANDBOX, "--env", f"STATE_DIRECTORY={states}", "--",
                                BUILD / "tests/fuzz/state_maker", "0", *scripts],
                               seconds=300, cwd=Path(scratch), env=PLAIN_ENVIRONMENT)
        if not finished.ok:
            raise RuntimeError(f"state_maker failed with {finished.ending}\n{finished.stderr}")
        return [path.read_bytes() for path in sorted(states.iterdir())]


def snapshot(stride: int) -> Iterator[bytes]:
    """A stored state, and each scripted one that names a layout or a symbol that is new."""
    with tarfile.open(TOP / "tests/system/snapshots/format-1.tar.gz") as archive:
        member = archive.extractfile("format-1/state")
        state = member.read() if member else b""
    yield state[state.index(b"sentry state\n"):]

    known: set[bytes] = set()
    for state in sorted(_scripted_states(), key=len):
        names = set(re.findall(rb"[a-z][a-z_.]{3,}", state))
        if len(state) <= MAX_STATE_BYTES and not names <= known:
            known |= names
            yield state

"""Seeds for the fuzzers of stored things: images, saved changes, and git's files."""

import gzip
import io
import json
import stat
import struct
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Iterator

from tools.common.project import PLAIN_ENVIRONMENT
from tools.fuzz.seeds import numbers, record

BLOCK_BYTES = 4096
SLOT_BYTES = 32


def image(stride: int) -> Iterator[bytes]:
    """Small, since its files share their blocks: the root's entries come before the superblock."""
    def inode(mode: int, size: int, block: int, attribute: bytes = b"") -> bytes:
        units = len(attribute) // 4 + 1 if attribute else 0
        fixed = struct.pack("<4HQ4IqII16x", 1, units, mode, 0, size, block, 0, 0, 0, 0, 0, 1)
        return (fixed + bytes(12) + attribute).ljust(3 * SLOT_BYTES, b"\0")

    root, file, link, device = range(36, 48, 3)
    entries = {b".": (root, 2), b"..": (root, 2), b"c": (device, 3), b"d": (root, 2),
               b"file": (file, 1), b"link": (link, 7)}
    table, names = b"", b""
    for name, (number, kind) in entries.items():
        table += struct.pack("<QHBx", number, 12 * len(entries) + len(names), kind)
        names += name
    superblock = struct.pack("<I8xBxH20xI88x", 0xe0f5e1e2, 12, root, 2)
    inodes = (inode(stat.S_IFDIR, len(table + names), 0)
              + inode(stat.S_IFREG, 4, 1, b"\1\1\3\0aone\1\6\0\0b\0\0\0")
              + inode(stat.S_IFLNK, 4, 1) + inode(stat.S_IFCHR, 0, 0x103))
    first_block = (table + names).ljust(1024, b"\0") + superblock + inodes
    yield first_block.ljust(BLOCK_BYTES, b"\0") + b"file"


def _tar(*members: tuple[str, bytes, str]) -> bytes:
    """Each member is a name, a type, and its contents or its target."""
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=tarfile.PAX_FORMAT) as archive:
        for name, kind, text in members:
            member = tarfile.TarInfo(name)
            member.type = kind
            if kind == tarfile.REGTYPE:
                member.size = len(text)
            else:
                member.linkname = text
            if name.endswith("x"):
                member.pax_headers = {"SCHILY.xattr.user.a": "b"}
            archive.addfile(member, io.BytesIO(text.encode()))
        return output.getvalue()


def layers(stride: int) -> Iterator[bytes]:
    file, directory = tarfile.REGTYPE, tarfile.DIRTYPE
    lower = _tar(("d", directory, ""), ("d/x", file, "data"), ("l", tarfile.SYMTYPE, "d/../d"),
                 ("h", tarfile.LNKTYPE, "d/x"), ("c", tarfile.CHRTYPE, ""))
    yield record(gzip.compress(lower, mtime=0))
    yield record(lower) + record(_tar(("l/a/f", file, ""), ("d/.wh..wh..opq", file, "")))
    yield record(lower) + record(_tar((".wh.d", file, ""), ("h", directory, ""),
                                      ("./", directory, "")))


def changes(stride: int) -> Iterator[bytes]:
    def listed(*lines: tuple[str, object, object]) -> bytes:
        whole = [{"path": f"/tmp/changes/p/{path}", "before": before, "after": after,
                  "protected": False} for path, before, after in lines]
        return "".join(f"{json.dumps(line)}\n"
                       for line in [{"version": 1}, *whole, {"count": len(lines)}]).encode()

    old = {"type": "file", "mode": "644", "size": 4, "content": 1}
    new = {"type": "file", "mode": "755", "size": 7, "content": 2}
    directory = {"type": "directory", "mode": "755"}
    link = {"type": "symlink", "mode": "777", "target": "../outside"}
    yield listed(("f", old, new), ("d/f", old, None), ("d", directory, link))
    yield listed(("n", None, directory), ("n/f", None, new | {"attributes": {"user.a": "00"}}))
    yield listed(("l/f", old, new), ("n", None, link), ("n/g", None, new))

    def reported(is_former: bool, kind: int, path: str, flags: int = 0, source: str = "",
                 link_to: int = 0) -> bytes:
        return (bytes([2 - is_former, kind]) + numbers(0o755) + bytes([flags, 4, link_to])
                + record(f"{path}\0{source}\0../outside\0".encode()))

    has_source, has_data, has_attributes = 1, 2, 4
    start, data = b"\0\0\0", b"\3\0" + record(b"new\n")
    yield (start + reported(True, 0, "f") + reported(False, 0, "f", has_data | has_attributes)
           + data + b"\4\0" + record(b"user.a\0b") + reported(False, 0, "g", has_data, link_to=2))
    yield (start + reported(True, 1, "d") + reported(True, 0, "d/f")
           + reported(False, 1, "e", has_source, "d") + reported(False, 0, "e/f", has_source, "d/f")
           + reported(False, 2, "d"))
    yield (start + reported(True, 2, "l") + reported(False, 1, "l")
           + reported(False, 0, "l/f", has_data) + data + b"\5\5" + record(b"k\0"))


def git_index(stride: int) -> Iterator[bytes]:
    split = "git update-index --split-index; git rm -qf c; echo > a/b; git add ."
    for hash_name, version, more in [("sha1", 2, ""), ("sha256", 3, "git add -N n"),
                                     ("sha1", 4, "git write-tree"), ("sha1", 2, split),
                                     ("sha256", 4, split)]:
        with tempfile.TemporaryDirectory() as scratch:
            script = (f"git init -q --object-format={hash_name}; mkdir a; touch a/b a/bc c\n"
                      "git config splitIndex.maxPercentChange 100; git add .; touch n\n"
                      f"git update-index --index-version {version}; {more}")
            subprocess.run(["sh", "-ec", script], cwd=scratch, env=PLAIN_ENVIRONMENT, check=True,
                           stdout=subprocess.DEVNULL)
            shared = b"".join(path.read_bytes() for path in Path(scratch).glob(".git/sharedindex*"))
            yield record(shared) + Path(scratch, ".git/index").read_bytes()


def git_config(stride: int) -> Iterator[bytes]:
    remote = ('[remote "a"]\n\turl = https://a.test/r\n\tfetch = +refs/heads/*:refs/remotes/a/*\n'
              '\ttagopt = --no-tags\n[branch "b"]\n\tremote = a\n\tmerge = refs/heads/b\n')
    rest = ('[user] name = "A \\" b; \\\n c" # d\r\n[submodule.s]\nurl = a.test:r\nactive = true\n'
            "[core]\nbare=false\nworktree=..\nfsmonitor = x\n[extensions]\nobjectformat = sha1\n")
    for is_new in b"\0", b"\1":
        yield is_new + "\0".join([remote + rest, remote.replace("a.test", "b.test"), rest]).encode()

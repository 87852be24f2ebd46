"""Does seeded random file operations under the working directory, and prints every outcome.

Usage: random_files.py SEED COUNT. The output holds nothing that differs between filesystems.
"""

import ctypes
import errno
import fcntl
import hashlib
import mmap
import os
import random
import stat
import sys

RENAME_NOREPLACE, RENAME_EXCHANGE = 1, 2
AT_FDCWD = -100
NAMES = "abcde"
libc = ctypes.CDLL(None, use_errno=True)
rng = random.Random(int(sys.argv[1]))
held = []


def path():
    """Mostly a name in a directory that exists, so that most operations get somewhere."""
    name = rng.choice(NAMES)
    while rng.random() < (0.7 if os.path.isdir(name) else 0.05):
        name += "/" + rng.choice(NAMES)
    return name


def digest(data):
    return len(data), hashlib.md5(data).hexdigest()[:8]


def describe(status):
    size = None if stat.S_ISDIR(status.st_mode) else status.st_size
    links = None if stat.S_ISDIR(status.st_mode) else status.st_nlink
    return oct(status.st_mode), links, size, status.st_mtime < 1000 and status.st_mtime


def open_file(name, flags):
    fd = os.open(name, flags | os.O_NONBLOCK, 0o644)
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        os.close(fd)
        return "not regular"
    held.append(fd)
    if len(held) > 4:
        os.close(held.pop(0))
    return "opened"


def rename(old, new, flags):
    if libc.renameat2(AT_FDCWD, old.encode(), AT_FDCWD, new.encode(), flags) < 0:
        raise OSError(ctypes.get_errno(), "rename")


def store(fd, offset):
    if os.fstat(fd).st_size > offset and fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_RDWR:
        with mmap.mmap(fd, 0) as mapping:
            mapping[offset] = 77


def listing(name):
    entries = sorted(os.scandir(name), key=lambda entry: entry.name)
    return [(entry.name, entry.is_dir(follow_symlinks=False),
             entry.inode() == os.lstat(entry.path).st_ino) for entry in entries]


def same_file(first, second):
    return os.lstat(first).st_ino == os.lstat(second).st_ino


def tree(directory="."):
    for name in sorted(os.listdir(directory)):
        name = f"{directory}/{name}"
        status = os.lstat(name)
        yield name, describe(status)
        if stat.S_ISDIR(status.st_mode):
            yield from tree(name)
        elif stat.S_ISREG(status.st_mode):
            with open(name, "rb") as file:
                yield digest(file.read())


def open_flags():
    access = rng.choice([os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR])
    return access | rng.choice([0, 0, os.O_CREAT, os.O_CREAT, os.O_CREAT | os.O_EXCL, os.O_TRUNC,
                                os.O_APPEND])


def size():
    return rng.choice([0, 1, 100, 4096, 5000, 70000])


def descriptor():
    return rng.randrange(4)


def on_held(function):
    return lambda index, *arguments: index < len(held) and function(held[index], *arguments)


OPERATIONS = {
    "open": (5, open_file, path, open_flags),
    "mkdir": (1.5, os.mkdir, path),
    "rmdir": (1, os.rmdir, path),
    "unlink": (2, os.unlink, path),
    "rename": (4, rename, path, path,
               lambda: rng.choice([0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE])),
    "link": (2, lambda old, new: os.link(old, new, follow_symlinks=False), path, path),
    "symlink": (0.5, os.symlink, path, path),
    "mkfifo": (0.2, os.mkfifo, path),
    "readlink": (1, os.readlink, path),
    "truncate": (1, os.truncate, path, size),
    "chmod": (1, os.chmod, path, lambda: rng.choice([0o700, 0o755, 0o741])),
    "utime": (1, lambda name, time: os.utime(name, (time, time)), path, lambda: rng.randrange(999)),
    "lstat": (3, lambda name: describe(os.lstat(name)), path),
    "same": (1, same_file, path, path),
    "list": (2, listing, lambda: rng.choice([".", path()])),
    "write": (3, on_held(lambda fd, count: os.write(fd, b"w" * count)), descriptor, size),
    "pwrite": (1, on_held(lambda fd, at: os.pwrite(fd, b"pwrite", at)), descriptor, size),
    "pread": (3, on_held(lambda fd, at: digest(os.pread(fd, 99999, at))), descriptor, size),
    "end": (1, on_held(lambda fd: os.lseek(fd, 0, os.SEEK_END)), descriptor),
    "ftruncate": (1, on_held(os.ftruncate), descriptor, size),
    "fchmod": (1, on_held(os.fchmod), descriptor, lambda: rng.choice([0o600, 0o664])),
    "fstat": (2, on_held(lambda fd: describe(os.fstat(fd))[:3]), descriptor),
    "store": (0.5, on_held(lambda fd, at: (store(fd, at), os.utime(fd))), descriptor, size),
    "tree": (0.2, lambda: digest(repr(list(tree())).encode())),
}


def main():
    os.umask(0o022)
    weights = [operation[0] for operation in OPERATIONS.values()]
    for name in rng.choices(list(OPERATIONS), weights, k=int(sys.argv[2])):
        _, function, *makers = OPERATIONS[name]
        arguments = [make() for make in makers]
        try:
            outcome = function(*arguments)
        except OSError as error:
            outcome = errno.errorcode[error.errno]
        print(name, arguments, outcome)
    print(*tree(), sep="\n")


main()

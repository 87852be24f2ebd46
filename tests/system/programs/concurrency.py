"""Threads, asyncio, subprocess, multiprocessing and sqlite3."""

import asyncio
import concurrent.futures
import hashlib
import mmap
import signal
import sqlite3
import subprocess
import tempfile


def digest(number):
    return hashlib.sha256(bytes([number]) * 100_000).hexdigest()[:8]


async def shout(reader, writer):
    writer.write((await reader.readline()).upper())
    await writer.drain()
    writer.close()


async def ask(word):
    reader, writer = await asyncio.open_unix_connection("socket")
    writer.write(f"{word}\n".encode())
    answer = await reader.read()
    writer.close()
    return answer


async def converse():
    async with await asyncio.start_unix_server(shout, "socket"):
        print(await asyncio.gather(*map(ask, ["one", "two", "three"])))
    child = await asyncio.create_subprocess_exec("tr", "a", "b", stdin=subprocess.PIPE,
                                                 stdout=subprocess.PIPE)
    print(await child.communicate(b"banana"), child.returncode)


def main():
    for kind in concurrent.futures.ThreadPoolExecutor, concurrent.futures.ProcessPoolExecutor:
        with kind(4) as pool:
            print(list(pool.map(digest, range(16))))
    asyncio.run(converse())

    print(len(subprocess.run(["cat"], input=bytes(1 << 20), capture_output=True).stdout))
    with subprocess.Popen(["sleep", "30"]) as sleeper:
        sleeper.send_signal(signal.SIGINT)
    print(sleeper.returncode)

    with sqlite3.connect("database") as database:
        database.execute("create table squares(n, square)")
        database.executemany("insert into squares values(?, ?)", ((n, n * n) for n in range(999)))
    print(sqlite3.connect("database").execute("select sum(square) from squares").fetchone())

    with tempfile.TemporaryFile() as file:
        file.truncate(8192)
        with mmap.mmap(file.fileno(), 0) as memory:
            memory[:6] = b"mapped"
        print(file.read(6))


if __name__ == "__main__":
    main()

"""Real programs. Each sample is a new sandbox, so start-up and cold caches count."""

from bench.row import SCRIPTS, Row, timed
from tools.runtimes import Job

ORDER = 2


def job(name: str, *needs: str) -> Row:
    script = Job(["/bin/sh", "-e", SCRIPTS / f"{name}.sh"], exposed=[SCRIPTS])
    return Row(name, "jobs", "ms", timed(script), needs=needs)


ROWS = [
    job("python", "python3"),
    job("node", "node"),
    job("make", "make", "cc"),
    job("git", "git"),
    job("find-grep"),
    job("tar"),
    job("sqlite", "sqlite3"),
    job("pipelines"),
    job("http", "node", "curl"),
]

"""Gets gVisor's runsc, the peer that we measure against, without installing it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tools.project import BUILD, say

# Debian 12's own runsc is from 2022 and far slower, so a comparison with it would flatter us.
SUITE = "bookworm-backports"
UNPACKED = BUILD / "runsc"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class FetchError(Exception):
    pass


def _output(command: list[str], directory: Path) -> str:
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    if done.returncode != 0:
        raise FetchError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def _debian_mirror(scratch: Path) -> str:
    if shutil.which("apt-get") and KEYRING.exists():
        listing = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian"]
        for mirror in _output(listing, scratch).split():
            return mirror
    raise FetchError("apt knows no Debian mirror here")


def _download(scratch: Path) -> Path:
    """Gives apt sources and lists of its own, so the machine's stay as they are."""
    sources = scratch / "sources.list"
    sources.write_text(f"deb [signed-by={KEYRING}] {_debian_mirror(scratch)} {SUITE} main\n")
    (scratch / "lists/partial").mkdir(parents=True)
    (scratch / "empty").mkdir()
    apt = ["apt-get", "-q", f"-oDir::Etc::SourceList={sources}",
           f"-oDir::Etc::SourceParts={scratch / 'empty'}",
           f"-oDir::State::Lists={scratch / 'lists'}", f"-oDir::Cache={scratch / 'empty'}"]
    _output([*apt, "update"], scratch)
    _output([*apt, "download", f"runsc/{SUITE}"], scratch)
    return next(scratch.glob("runsc_*.deb"))


def runsc() -> Path:
    """The program, unpacked under build/ the first time. Raises FetchError."""
    program = UNPACKED / "usr/bin/runsc"
    if not program.exists():
        say(f"unpacking runsc from Debian's {SUITE} into build/runsc/")
        BUILD.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=BUILD) as name:
            scratch = Path(name)
            _output(["dpkg-deb", "-x", str(_download(scratch)), "unpacked"], scratch)
            shutil.rmtree(UNPACKED, ignore_errors=True)
            (scratch / "unpacked").rename(UNPACKED)
    return program

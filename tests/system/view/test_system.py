"""Programs that need more of /etc and /var than most."""

import functools
import http.server
import os
import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from support.homes import SECRET

CONTROL = """Package: greeting
Version: 1
Architecture: all
Maintainer: Nobody <nobody@example.org>
Description: a package to install
"""


def needs(program):
    return pytest.mark.skipif(not shutil.which(program, path="/usr/bin"),
                              reason=f"needs Debian's {program}")


@pytest.mark.slow
@needs("mvn")
def test_maven_starts_without_the_sites_settings(caller):
    assert "Apache Maven" in caller.sh("mvn --version; ! test -e /etc/maven/settings.xml")


@pytest.mark.slow
@needs("chromium")
def test_chromium_renders_a_page(caller):
    page = caller.write("page.html", "<script>document.write(6 * 7)</script>")
    assert "42" in caller.output("chromium", "--headless", "--no-sandbox", "--disable-gpu",
                                 "--dump-dom", page.as_uri())


@pytest.fixture
def mirror(caller):
    """The port of a server on the loopback, which has one package."""
    package, top = caller.base / "package", caller.mkdir(caller.base / "mirror")
    caller.write(package / "DEBIAN/control", CONTROL)
    caller.write(package / "DEBIAN/postinst", "#!/bin/sh\nuseradd --system greeter\n", 0o755)
    caller.write(package / "usr/bin/greeting", "#!/bin/sh\necho hello\n", 0o755)
    subprocess.run(["dpkg-deb", "--root-owner-group", "--build", package, top / "greeting.deb"],
                   check=True, capture_output=True)
    digest = subprocess.check_output(["sha256sum", top / "greeting.deb"], text=True).split()[0]
    size = (top / "greeting.deb").stat().st_size
    (top / "Packages").write_text(f"{CONTROL}Filename: greeting.deb\n"
                                  f"Size: {size}\nSHA256: {digest}\n")

    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=top)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_port
        server.shutdown()


@needs("apt-get")
def test_root_can_install_from_an_allowed_mirror(caller, mirror):
    script = f"""
        rm -f /etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] http://localhost:{mirror} ./' > /etc/apt/sources.list
        (apt-get update && apt-get install -y greeting) >&2; greeting; id -un greeter"""
    output = caller.sh(script, "--user", "0", "--allow-host", f"localhost:{mirror}")
    assert output == "hello\ngreeter\n"
    assert not Path("/usr/bin/greeting").exists()


@needs("apt-get")
@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give the command other directories")
def test_the_parts_of_programs_that_debian_keeps_outside_usr_are_shown(sentry, tmp_path):
    shown = ["/etc/matplotlibrc", "/etc/ImageMagick-6/policy.xml", "/etc/ocamlfind.conf",
             "/var/lib/texmf/ls-R", "/var/lib/gems/3.1.0/a.rb"]
    paths = [*shown, "/var/lib/postgresql/data", "/etc/site.conf"]
    for path in paths:
        (tmp_path / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path[1:]).write_text(f"{path}\n")
    script = 'mount --bind etc /etc && mount --bind var/lib /var/lib && cd / && exec "$@"'
    output = subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", sentry.path, "run",
                             "cat", *paths], **sentry._options({})).stdout
    assert output.splitlines() == shown


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to give the command another /etc/apt")
def test_apts_sources_are_shown_without_the_sites_secrets(sentry, tmp_path):
    files = {
        "sources.list": f"# token {SECRET}\ndeb https://me:{SECRET}@a.test/debian stable main\n",
        "sources.list.d/b.sources": f"URIs: https://{SECRET}@b.test https://c.test\n",
        "sources.list.d/old.list.save": SECRET, "auth.conf": SECRET, "auth.conf.d/a.conf": SECRET,
        "apt.conf.d/proxy": SECRET, "keyrings/a.asc": "public key\n",
    }
    for name, text in files.items():
        (tmp_path / "apt" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "apt" / name).write_text(text)
    script = 'mount --bind apt /etc/apt && cd / && exec "$@"'
    output = subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", sentry.path, "run",
                             "grep", "-rh", "", "/etc/apt"], **sentry._options({})).stdout
    assert sorted(output.splitlines()) == ["URIs: https://b.test https://c.test",
                                           "deb https://a.test/debian stable main", "public key"]

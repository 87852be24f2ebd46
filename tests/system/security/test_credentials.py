"""A project's credentials are masked, --reveal shows them, and hiding leaves git's view whole."""

import re
import subprocess

import pytest

from support.command import REPOSITORY

SECRET = "s3cr3t-value"
KEY = f"-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIA{SECRET}\n-----END PRIVATE KEY-----\n"
GIT = "git -c user.name=a -c user.email=a@example.com"
RENAME = "python3 -c 'import os, sys; os.rename(*sys.argv[1:])'"
MOUNTS = [[], ["--ro", "."], ["--cow", "."], ["--rw", "."]]


def on_host(sentry, script):
    return subprocess.run(["sh", "-ec", script], cwd=sentry.directory, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


@pytest.mark.parametrize("flags", MOUNTS)
def test_they_read_as_empty_until_they_are_revealed(caller, flags):
    files = {".env": SECRET, "a/b/.env.production": SECRET, "prod.env": SECRET,
             ".netrc": SECRET, ".git-credentials": SECRET, "id_ed25519": KEY,
             "tls/server.pem": f"chain\n{KEY}", "example.com.env": SECRET, ".netrc~": SECRET,
             "key.pem.bak": KEY,
             "deploy_key": KEY.replace("\n", "\r\n"), "service-account.json": repr(KEY)}
    for name, text in files.items():
        caller.write(name, text, 0o600)
    result = caller.shell(f"cat {' '.join(files)}; stat -c '%s %a' .env; stat -c %a - < .env",
                          *flags)
    assert (result.returncode, result.stdout) == (0, "0 600\n600\n")
    assert result.stderr.startswith("sentry: .env may hold credentials, so the program saw it "
                                    "empty; show it with --reveal .env\n")
    assert "--reveal a/b/.env.production\n" in result.stderr
    assert caller.sh("cat .env a/b/.env.production .netrc", *flags, "--reveal", ".env",
                     "--reveal", "a") == SECRET * 2


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_they_are_masked_as_powershell_saves_them(sentry, encoding):
    files = {"a.pem": KEY, ".npmrc": f"_auth={SECRET}\n", "public.pem": "a certificate"}
    for name, text in files.items():
        (sentry.directory / name).write_text(f"\ufeff{text}", encoding, newline="\r\n")
    seen = sentry.output("cat", *files, text=False).replace(b"\0", b"")
    assert SECRET.encode() not in seen and seen.endswith(b"a certificate")


@pytest.mark.parametrize("algorithm", ["ed25519", "rsa", "ec -pkeyopt ec_paramgen_curve:P-256"])
def test_a_binary_key_is_masked_and_its_public_half_is_not(sentry, algorithm):
    on_host(sentry, f"""openssl genpkey -quiet -algorithm {algorithm} -outform der -out a.der
        openssl pkey -in a.der -pubout -outform der -out b.der; head -c 40 a.der > start.der""")
    assert sentry.output("find", ".", "-empty") == "./a.der\n"


def test_a_linked_work_tree_and_the_projects_own_tools_are_masked_too(sentry):
    on_host(sentry, f"""git init -q main; cd main; git remote add a https://{SECRET}@a.test/r
        {GIT} commit -qm one --allow-empty; git worktree add -q ../w; cd ../w
        mkdir bin; echo {SECRET} > bin/.env""")
    tree = sentry.directory / "w"
    result = sentry.shell("git remote get-url a; cat .env", cwd=tree / "bin",
                          env={"PATH": f"{tree}/bin:/usr/bin:/bin"})
    assert result.stdout == "https://a.test/r\n"


def test_the_manual_lists_every_name():
    source = (REPOSITORY / "src/gofer/credentials.c").read_text().split("static bool is_among")[0]
    names = re.findall(r'"([^"/]+)",', source)
    manual = (REPOSITORY / "docs/credentials.md").read_text()
    assert len(names) > 40 and [name for name in names if f"{name}`" not in manual] == []


def test_what_only_looks_like_credentials_is_shown(caller):
    files = {".env.example": "A=\n", ".environment": "a\n", "slides.key": "a\n",
             ".env/bin/x": "a\n", "sample.env": "A=\n", ".env.local.dist": "A=\n",
             "ca.pem": "-----BEGIN CERTIFICATE-----\n", "config": "[a]\npassword = 8\n",
             "keygen": "echo '-----BEGIN PRIVATE KEY-----' > $1\n", ".npmrc": "fund=false\n",
             "node_modules/p/test.pem": KEY}
    for name, text in files.items():
        caller.write(name, text)
    result = caller.shell(f"cat {' '.join(files)}; rm {' '.join(files)}", "--rw", ".")
    assert (result.stdout, result.stderr) == ("".join(files.values()), "")


@pytest.mark.parametrize("name, renamed", [("config", "config"), (".npmrc", ".npmrc"),
                                           ("config", "plain")])
def test_a_lookalike_that_is_open_shows_what_is_then_written(caller, name, renamed):
    caller.write(name, "old\n", 0o640)
    script = f"""exec 3< {name}; {RENAME} {name} {renamed}; echo new >> {renamed}
        cat - {renamed} <&3; exec 3<&-; cat {renamed}; stat -c '%s %a %h' {renamed}"""
    assert caller.sh(script, "--rw", ".") == "old\nnew\n" * 3 + "8 640 1\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_npmrc_loses_only_its_tokens(caller, newline):
    kept = "\ufeffregistry=https://r.test/\n//b.test/:_authToken=${TOKEN}\n"
    caller.write(".npmrc", f"{kept}//r.test/:_authToken = {SECRET}\n;_auth={SECRET}\n"
                 f"@s:registry=https://me:{SECRET}@s.test/\n_password={SECRET}"
                 .replace("\n", newline))
    result = caller.shell("cat .npmrc")
    assert result.stdout == f"{kept}@s:registry=https://s.test/\n"
    assert "saw it without them; show it with --reveal .npmrc" in result.stderr


def test_every_url_of_a_long_line_loses_its_user(sentry):
    urls = "http://u@h ssh://u@h ftp://u:p@h/@ " * 25_000
    (sentry.directory / ".npmrc").write_text(f"a={urls}")
    assert sentry.output("cat", ".npmrc") == "a=" + "http://h ssh://u@h ftp://h/@ " * 25_000


@pytest.mark.parametrize("flags", MOUNTS)
def test_git_works_without_the_tokens_in_its_config(sentry, flags):
    on_host(sentry, f"""git init -q; git remote add a https://{SECRET}@a.test/r
        git remote add b ssh://git@b.test/r; git config http.https://a.test/.extraHeader {SECRET}
        git config url.https://x:{SECRET}@c.test/.insteadOf c:
        git config credential.helper '!f() {{ echo password={SECRET}; }}; f'""")
    result = sentry.shell("git remote get-url a; git remote get-url b; cat .git/config", *flags)
    assert result.stdout.startswith("https://a.test/r\nssh://git@b.test/r\n")
    assert SECRET not in result.stdout and "--reveal .git/config" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--unprotect", "."]])
@pytest.mark.parametrize("script", [
    "mv app/.env x", "ln app/.env x", "ln -s app/.env x", "echo new > app/.env", "rm -r app",
    "echo new >> app/.env", "cp app/.env x; mv x app/.env", "chmod 0 app/.env; mv app/.env x",
    "cp app/.env x; rm app/.env; cp x app/.env", "mv app node_modules",
    f"mkdir node_modules; {RENAME} app node_modules/app",
    f"mkdir a node_modules; top=$PWD; cd a; : > f; {RENAME} ../a ../node_modules/a; "
    f"{RENAME} $top/app app",
])
def test_no_write_shows_or_replaces_them(sentry, script, flags):
    on_host(sentry, f"mkdir app; echo {SECRET} > app/.env")
    search = "grep -Rh s3cr . 2>&1"
    first = sentry.shell(f"({script}); {search}", "--rw", ".", *flags)
    assert SECRET not in first.stdout + sentry.shell(search).stdout
    assert (sentry.directory / "app/.env").read_text() == f"{SECRET}\n"


@pytest.mark.parametrize("script", [
    "mv app/.env x", "ln app/.env x", "echo new >> app/.env", "rm -r app", "mv app node_modules",
    "cp app/.env x; mv x app/.env", "mv app b; mkdir app; cp b/.env app", "mv app b; : > b/.env",
    "rm .netrc", "mv values x",
])
def test_no_saved_change_shows_or_replaces_them(sentry, script):
    on_host(sentry, f"mkdir app; echo {SECRET} | tee values > app/.env; ln -s values .netrc")
    sentry.output("--changes", "out", "sh", "-ec", script)
    assert sentry.command("apply", "out").returncode == 1
    assert SECRET not in sentry.shell("grep -Rh s3cr .").stdout
    assert on_host(sentry, "cat app/.env .netrc") == f"{SECRET}\n" * 2


def test_they_move_along_with_their_directory_in_saved_changes(sentry):
    on_host(sentry, f"mkdir app; echo {SECRET} | tee .env > app/.env")
    sentry.output("--changes", "out", "sh", "-ec", "mv app moved; touch .env")
    assert sentry.command("apply", "out").returncode == 0
    assert on_host(sentry, "cat .env moved/.env") == f"{SECRET}\n" * 2
    assert SECRET not in sentry.shell("grep -Rh s3cr .").stdout


def test_a_refused_write_names_the_flag_that_allows_it(caller):
    path = caller.write(".env", "A=1\n")
    refusal = caller.shell("echo B=2 >> /work/.env", "--rw", ".:/work").stderr.splitlines()[0]
    caller.sh("echo B=2 >> /work/.env", "--rw", ".:/work", *refusal.split()[-2:])
    assert path.read_text() == "A=1\nB=2\n"


@pytest.mark.parametrize("link", ["ln -s d/values .env", "ln d/values .env"])
def test_they_are_masked_under_the_name_that_a_link_leads_to(sentry, link):
    on_host(sentry, f"mkdir d; echo {SECRET} > d/values; {link}")
    first = sentry.shell(f"cat .env d/*; rm .env; {RENAME} d e; mv d/values x", "--rw", ".")
    assert first.stdout == sentry.shell("cat .env */values x").stdout == ""
    assert sentry.shell("cat .env", "--reveal", ".env").stdout == f"{SECRET}\n"


def test_a_projects_symlink_does_not_steer_reveal(sentry):
    on_host(sentry, f"echo {SECRET} > .env; ln -s .env .env.public")
    result = sentry.shell("cat .env", "--reveal", ".env.public")
    assert (result.returncode, result.stdout) == (125, "")


@pytest.mark.parametrize("flags", [[], ["--rw", "."]])
def test_the_guest_reads_back_what_it_writes(caller, flags):
    caller.write("empty.env")
    assert caller.sh("""echo a > .env; echo b > t; mv t id_rsa; echo c >> empty.env
        mkdir d; mv .env d; cat d/.env id_rsa empty.env; rm -r d id_rsa""", *flags) == "a\nb\nc\n"


@pytest.mark.parametrize("flags", [[], ["--rw", "."]])
def test_what_the_host_writes_during_the_run_is_masked(caller, flags):
    npmrc, empty = caller.write(".npmrc", "fund=false\n"), caller.write(".env")
    script = """exec 3< .env 4< .npmrc; cat <&4; read x; cat <&3; cat <&4; exec 3<&- 4<&-
        cat .env .netrc .npmrc"""
    guest = caller.start(*flags, "sh", "-c", script, stdin=subprocess.PIPE)
    assert guest.stdout.readline() == "fund=false\n"
    npmrc.write_text(f"fund=true\n_auth={SECRET}\n")
    empty.write_text(SECRET)
    caller.write(".netrc", SECRET)
    assert guest.communicate("\n")[0] == "fund=true\n"


@pytest.mark.parametrize("init", ["", "--object-format=sha256"])
@pytest.mark.parametrize("version", [2, 4])
def test_a_file_that_git_tracks_is_shown(sentry, init, version):
    on_host(sentry, f"""git init -q {init}; mkdir -p a/b; echo A=1 > a/b/.env; : > a/b/.e
        git add .; git update-index --index-version {version}; echo {SECRET} > a/.env""")
    assert sentry.shell("cat .env b/.env", cwd=sentry.directory / "a").stdout == "A=1\n"


@pytest.mark.parametrize("flags", [["--rw", "."], ["--rw", ".", "--unprotect", "."],
                                   ["--changes", "out"]])
def test_where_writes_are_kept_the_whole_tree_is_searched(sentry, flags):
    deep = "/".join("d" * 30)
    on_host(sentry, f"""mkdir -p {deep}; cd {deep}; git init -q; echo A=1 > .env; git add .
        echo {SECRET} > values; ln -s values .netrc""")
    assert sentry.output(*flags, "cat", f"{deep}/.env", f"{deep}/values") == "A=1\n"


def test_a_guest_cannot_make_git_vouch_for_a_file(sentry):
    on_host(sentry, f"git init -q; echo {SECRET} > .env")
    sentry.output("--rw", ".", "sh", "-ec", f"""blob=$(echo other | git hash-object -w --stdin)
        git update-index --add --cacheinfo 100644,$blob,.env; {GIT} commit -qm track""")
    assert sentry.shell("cat .env").stdout == ""


@pytest.mark.parametrize("version, saves", [(2, False), (4, False), (2, True)])
@pytest.mark.parametrize("commit", [f"{GIT} commit -qam two", f"git add -A; {GIT} commit -qm two",
                                    f"{GIT} commit -qm two .",
                                    f"{GIT} stash -q; git stash pop -q; {GIT} commit -qam two"])
def test_git_commits_no_change_to_what_is_hidden_or_masked(sentry, commit, version, saves):
    saved = f"{sentry.directory}-changes"
    on_host(sentry, f"""git init -q; mkdir keys; echo 1 | tee a.txt b.secret keys/k .env > own
        git add .; {GIT} commit -qm one; echo {SECRET} >> .env; git update-index --skip-worktree own
        git update-index --index-version {version}""")
    result = sentry.shell(f"set -e; ls; echo 2 > a.txt; {commit}; git status --short",
                          *(["--changes", saved] if saves else ["--rw", "."]),
                          "--hide", "*.secret", "--hide", "keys", "--hide", "own")
    assert (result.returncode, result.stdout) == (0, "a.txt\n"), result.stderr
    assert not saves or sentry.command("apply", saved).returncode == 0
    assert on_host(sentry, "git fsck >&2; git diff --name-status HEAD~ HEAD; git status --short; "
                   "git ls-files -t | grep ^S") == "M\ta.txt\n M .env\nS own\n"


@pytest.mark.parametrize("flag", ["--hide", "--tmpfs"])
def test_git_deletes_nothing_that_another_branch_has_in_a_hidden_directory(sentry, flag):
    on_host(sentry, f"""git init -qb main; mkdir d; touch a d/k; git add .; {GIT} commit -qm one
        git checkout -qb more; touch d/l; git add .; {GIT} commit -qm two; git checkout -q main""")
    sentry.output("--rw", ".", flag, sentry.directory / "d", "sh", "-ec",
                  f"git reset -q more; echo 2 > a; {GIT} commit -qam three")
    assert on_host(sentry, "git diff --name-status more HEAD") == "M\ta\n"


@pytest.mark.parametrize("saves", [False, True])
@pytest.mark.parametrize("init, version", [("", 2), ("--object-format=sha256", 4)])
def test_a_split_index_is_masked_like_a_whole_one(sentry, init, version, saves):
    """Its shared part has entries that are since replaced and deleted, in runs and singly."""
    saved = f"{sentry.directory}-changes"
    listing = on_host(sentry, f"""git init -q {init}; git config core.splitIndex true
        git config splitIndex.maxPercentChange 100; git config index.version {version}
        mkdir d; touch hidden d/$(printf %0200d 0); for n in $(seq 1000 1600); do : > f$n; done
        git add .; git update-index --split-index; git rm -qf f11* f12* f1003
        for name in f13* f14* f1007 f1600 .env f1003a z; do echo A=1 > $name; done
        git add .; {GIT} commit -qm one; git ls-files --stage""")
    flags = ["--hide", "hidden", *(["--changes", saved] if saves else ["--rw", "."])]
    assert sentry.output(*flags, "sh", "-ec", f"""git ls-files --stage; cat .env; echo 2 > z
        git update-index --split-index; {GIT} commit -qam two""") == f"{listing}A=1\n"
    assert not saves or sentry.command("apply", saved).returncode == 0
    assert on_host(sentry, "git fsck >&2; git diff --name-status HEAD~ HEAD; git status --short; "
                   "git ls-files -t | grep -v ^H || :") == "M\tz\n"


@pytest.mark.parametrize("saves", [False, True])
@pytest.mark.parametrize("start, first", [
    (".", ": > .gitignore"), (".", "echo mine >> $exclude"), (".", "sed -i '$a mine' $exclude"),
    ("../linked", ":")])
def test_git_adds_no_masked_file(sentry, first, start, saves):
    saved, tree = sentry.directory / "changes", sentry.directory / "main" / start
    names = ".env 'd [1]/.env.local' ignored.env values"
    before = on_host(sentry, f"""git init -q main; cd main; {GIT} commit -qm one --allow-empty
        git worktree add -q ../linked; cat .git/info/exclude; cd {start}; mkdir 'd [1]'
        echo {SECRET} | tee {names} > /dev/null; ln -s values .netrc; echo 1 > certificate.pem
        echo ignored.env > .gitignore""")
    sentry.output(*(["--changes", saved] if saves else ["--rw", "."]), "sh", "-ec",
                  f"""exclude=$(git rev-parse --git-path info/exclude); {first}; echo A=1 > new.env
                  {GIT} stash -qu; git stash pop -q; git add -A; {GIT} commit -qm two""", cwd=tree)
    assert not saves or sentry.command("apply", saved).returncode == 0
    assert on_host(sentry, f"cd {tree}; git checkout -q .; git ls-files; cat {names}") == \
        ".gitignore\ncertificate.pem\nnew.env\n" + f"{SECRET}\n" * 4
    assert on_host(sentry, "cat main/.git/info/exclude") == before + "mine\n" * ("mine" in first)


@pytest.mark.parametrize("copied", [False, True])
def test_git_adds_no_masked_file_in_a_named_sandbox(sentry, copied):
    on_host(sentry, f"git init -q; echo {SECRET} > .env; echo 1 > a")
    box = sentry.create()
    if copied:
        snapshot = f"{sentry.directory}-snapshot"
        assert sentry.command("snapshot", "box", snapshot).returncode == 0
        box = sentry.create("--from", snapshot, name="copy")
    box.sh(f"git add -A; {GIT} commit -qm one")
    assert sentry.command("apply", "--sandbox", "copy" if copied else "box").returncode == 0
    assert on_host(sentry, "git checkout -q .; git ls-files; cat .env") == f"a\n{SECRET}\n"


@pytest.mark.parametrize("start", [".", "../linked"])
@pytest.mark.parametrize("add", ["git add -A", "git add --force .env"])
def test_an_index_that_adds_a_masked_file_is_not_applied(sentry, start, add):
    """The host makes the file after the start, so nothing tells git to leave it out."""
    on_host(sentry, f"git init -q main; cd main; {GIT} commit -qm one --allow-empty; "
            "git worktree add -q ../linked")
    tree = sentry.directory / "main" / start
    box = sentry.create(cwd=tree)
    (tree / ".env").write_text(SECRET)
    box.sh(f"echo 1 > a; git add a; {add}; {GIT} commit -qm two")
    result = sentry.command("apply", "--sandbox", "box", cwd=tree)
    assert result.returncode == 1 and "it adds .env, which the guest saw without" in result.stderr
    box.sh(f"git rm -q --cached .env; {GIT} commit -q --amend --no-edit")
    assert sentry.command("apply", "--sandbox", "box", cwd=tree).returncode == 0
    assert on_host(sentry, f"cd {tree}; git checkout -q .; git ls-files; cat .env") == \
        f"a\n{SECRET}"


@pytest.mark.parametrize("init, options", [
    ("", ""), ("", "-c index.version=4 -c core.untrackedCache=true"),
    ("", "-c core.splitIndex=true"), ("--object-format=sha256", "")])
def test_a_repository_that_the_guest_makes_gets_no_masked_file(caller, init, options):
    files = {".env": SECRET, "d/.npmrc": f"a=b\n_auth={SECRET}\n", "d/a": "1", "d/z": "", "z": ""}
    for name, text in files.items():
        caller.write(name, text, 0o600)
    seen = caller.sh(f"""git init -q {init}; git {options} add -A; {GIT} {options} commit -qm one
        echo A=1 > own.env; git {options} add -f . .env; {GIT} {options} commit -qm two
        git fsck --no-dangling; git status --short""", "--rw", ".")
    assert seen == "?? .env\n?? d/.npmrc\n"
    assert caller.sh("git ls-tree -r --name-only HEAD") == "d/a\nd/z\nown.env\nz\n"


def test_under_rw_git_adds_no_masked_file_that_the_host_makes_later(sentry):
    on_host(sentry, f"git init -q; echo a=b > .npmrc; git add .; {GIT} commit -qm one")
    box = sentry.create("--rw", ".")
    on_host(sentry, f"echo {SECRET} > .env; echo _auth={SECRET} >> .npmrc")
    box.sh(f"echo 1 > a; git add -A; {GIT} commit -qm two")
    assert on_host(sentry, "git fsck --no-dangling; git checkout -q .; git ls-files; cat .env") == \
        f".npmrc\na\n{SECRET}\n"


@pytest.mark.parametrize("flags", MOUNTS)
def test_a_snapshot_in_the_project_is_masked(sentry, flags):
    box = sentry.create("--env", f"TOKEN={SECRET}")
    assert box.exec("sleep", "1000", flags=["--detach"]).returncode == 0
    box.sh("echo $TOKEN > /tmp/token")
    assert sentry.command("snapshot", "box", "warm").returncode == 0
    search = f"grep -rl {SECRET} warm | wc -l"
    assert on_host(sentry, search) == "2\n"
    sentry.shell("chmod u+w warm/*; rm -f warm/state warm/pages.*", *flags)
    assert sentry.shell(search, *flags).stdout == "0\n"
    assert sentry.shell(search, *flags, "--reveal", "warm").stdout == "2\n"
    assert sentry.create("--from", "warm", "--verify", name="copy").sh("cat /tmp/token") \
        == f"{SECRET}\n"


def test_other_files_named_state_are_as_any_other(sentry):
    box = sentry.create("--rw", ".")
    (sentry.directory / "state").write_text("")
    (sentry.directory / "pages.txt").write_text("text\n")
    assert box.sh("echo sentry >> state; cat state pages.txt") == "sentry\ntext\n"
    assert (sentry.directory / "state").read_text() == "sentry\n"


@pytest.mark.parametrize("padding", [0, 9 << 20])
def test_saved_changes_in_the_project_mask_the_credentials_in_them(sentry, padding):
    (sentry.directory / ".env").write_text(f"OLD={SECRET}\n" + "\n" * padding)
    sentry.output("--reveal", ".env", "--changes", "out",
                  "sh", "-ec", "sed -i s/OLD/NEW/ .env; echo text > other")
    assert padding or f"+NEW={SECRET}" in sentry.command("diff", "out").stdout
    assert sentry.command("apply", "out").returncode == 0
    assert on_host(sentry, f"grep -rh {SECRET} . | sort") == \
        f"NEW={SECRET}\nNEW={SECRET}\nOLD={SECRET}\n"
    assert f"NEW={SECRET}" in on_host(sentry, "cat out/contents/?")
    assert sentry.shell("find . ! -type d ! -name '*.jsonl' | xargs cat").stdout == "text\ntext\n"


def test_saved_credentials_are_applied_from_a_copy_without_symlinks(sentry):
    sentry.output("--changes", "out", "sh", "-ec", "echo A=1 > .env")
    assert on_host(sentry, "find out -type l -print -delete") == "out/contents/1\n"
    assert sentry.command("apply", "out").returncode == 0
    assert (sentry.directory / ".env").read_text() == "A=1\n"


def test_a_file_of_gits_that_the_guest_enlarges_cannot_fill_the_gofer(sentry):
    on_host(sentry, f"git init -q; echo {SECRET} > .env")
    script = "truncate -s {} .git/info/exclude; cat .git/info/exclude | tail -c 6"
    assert sentry.shell(script.format("7M"), "--rw", ".", "--memory", "64M").stdout == "/.env\n"
    result = sentry.shell(script.format("9M"), "--rw", ".", "--memory", "64M")
    assert result.stdout == "" and "Cannot allocate memory" in result.stderr


@pytest.mark.parametrize("pattern, left", [
    ("*.x", "[a].y a.y d/c.x d/e/f.x"), ("**/*.x", "[a].y a.y"),
    ("d/*/*.x", ".b.x [a].y a.x a.y d/c.x"),
    ("/m/?.[xy]", ".b.x [a].y d/c.x d/e/f.x"), ("[a].y", ".b.x a.x a.y d/c.x d/e/f.x"),
    ("none/*", ".b.x [a].y a.x a.y d/c.x d/e/f.x"),
])
def test_hide_takes_wildcards(caller, pattern, left):
    for name in ["a.x", ".b.x", "a.y", "[a].y", "d/c.x", "d/e/f.x"]:
        caller.write(name)
    listed = caller.sh("find /m -type f -printf '%P\\n'", "--ro", ".:/m", "--hide", pattern)
    assert sorted(listed.split()) == left.split()

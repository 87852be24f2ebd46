"""Protected writes under --rw: the guest sees them, harmless ones land, and the rest wait."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.command import ENVIRONMENT
from support.saved_changes import snapshot

IDENTITY = {f"GIT_{role}_{part}": value for role in ["AUTHOR", "COMMITTER"] for part, value in
            [("NAME", "a"), ("EMAIL", "a@example.com"), ("DATE", "2030-01-01T00:00:00Z")]}
HOOK = ".git/hooks/pre-commit"
SETTINGS = ".vscode/settings.json"
REPOSITORY = "git init -q -b main; echo 1 > f; git add f; git commit -qm one"
ORIGIN = f"{REPOSITORY}; git remote add origin https://git.test/r; git update-ref " \
    "refs/remotes/origin/main HEAD; git branch -q -u origin/main"
BRANCHES = f"""{REPOSITORY}; mkdir .vscode .idea; echo old | tee {SETTINGS} > .idea/a; git add .
    git commit -qm old; git checkout -qb new; echo new > {SETTINGS}; git rm -qr .idea
    mkdir -p .zed/d; echo new > .zed/d/b; git add .; git commit -qm new; git checkout -q main"""
# For long tables, whose outcome does not depend on who starts the sandbox.
as_one_user = pytest.mark.parametrize("caller", ["user"], indirect=True)


def on_host(caller, script, cwd=None):
    user = {"user": caller.uid, "group": caller.gid} if caller.uid != 0 else {}
    return subprocess.run(["sh", "-ec", script], cwd=cwd or caller.directory, check=True, text=True,
                          stdout=subprocess.PIPE, **user,
                          env=ENVIRONMENT | IDENTITY | {"HOME": str(caller.home)}).stdout


def inside(caller, script, *flags):
    """Runs a script that must succeed, with `--rw .` unless there are flags."""
    variables = [f"--env={name}={value}" for name, value in IDENTITY.items()]
    result = caller.shell(f"set -e; {script}", *(flags or ["--rw", "."]), *variables)
    assert result.returncode == 0, result.stderr
    return result


def held(caller):
    result = caller.command("diff", "--held", "--summary")
    assert (result.returncode, result.stderr) == (0, "")
    return [line.replace("[protected] ", "").split(" (")[0] for line in result.stdout.splitlines()]


def apply(caller, *flags):
    result = caller.command("apply", "--held", *flags)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def comparable(top):
    """An index holds inode numbers and times."""
    return {path: file for path, file in snapshot(top).items()
            if not path.endswith((b"/index", b"/gitdir"))}


@as_one_user
@pytest.mark.parametrize("before, script, waits", [
    ("", f"{REPOSITORY}; git config user.name 'A \"B\" #c'", False),
    ("", "git init -q --bare -b main r.git; git init -q --object-format=sha256 -b main a/b", False),
    (REPOSITORY, "git init -q --bare -b main r; git clone -q --bare . s", True),
    (ORIGIN, "git branch -m trunk; git checkout -qb x --track origin/main", False),
    (ORIGIN, "git checkout -qb x origin/main; git checkout -q main; git branch -qD x", False),
    (ORIGIN, "git remote add fork git@git.test:me/r.git; git branch -m a; git branch -m b", False),
    (f"{REPOSITORY}; git init -q --bare -b main up.git; git remote add origin up.git",
     "git push -qu origin main", False),
    (REPOSITORY, "git worktree add -q w; git -C w commit -qm two --allow-empty", False),
    (f"{REPOSITORY}; git worktree add -q w", "git worktree remove w", False),
    (REPOSITORY, "echo 2 > f; git stash -q; git stash pop -q", False),
    (f"{REPOSITORY}; git init -q -b main nested", "rm -rf nested", False),
    (f"{REPOSITORY}; git init -q -b main nested",
     "rm -rf nested; git init -q -b main nested", False),
    ("", "git init -q -b main a; mv a b; git init -q -b main a; rm -rf a", False),
    (f"{REPOSITORY}; git checkout -qb x; echo 2 > f; git commit -qam two; git checkout -q main; "
     "echo 3 > f; git commit -qam three", "! git rebase -q x > /dev/null 2>&1", False),
    (REPOSITORY, "git clone -q . copy", True),
    (f"mkdir up; cd up; {REPOSITORY}; cd ..; git init -q -b main p; cd p; git -c "
     "protocol.file.allow=always submodule -q add ../up s; git commit -qm s; cd ..; "
     "git clone -q p q",
     "git -C q -c protocol.file.allow=always submodule -q update --init; test -e q/s/f", True),
    ("mkdir -p d/.vscode/e; echo 1 > d/.vscode/e/f; ln -s e d/.vscode/l; tar cf d.tar d; rm -r d",
     "mkdir t; tar xf d.tar -C t; mv t/d vendor; rmdir t; cat vendor/.vscode/l/f", True),
    ("mkdir -p d/.vscode; echo 1 > d/.vscode/f; tar cf d.tar d", "tar xf d.tar", False),
    ("mkdir -p d/.vscode; echo 1 > d/.vscode/f", "rm -r d; echo file > d", True),
    (BRANCHES, "git checkout -q new", True),
    (BRANCHES, "git checkout -q new; git checkout -q main", False),
    ("echo 1 > .envrc", "exec 3< .envrc; echo 2 >> .envrc; chmod 700 .envrc; cat <&3", True),
    ("echo 1 > .envrc", "exec 3> t; mv t .envrc; echo 2 >&3; cat .envrc; ls -A", True),
    ("echo 1 > .envrc", "sed -i s/1/2/ .envrc; mv .envrc a; ls -A; mv a .bashrc; ls -A", True),
    ("mkdir .idea; cd .idea; seq 900 | xargs touch",
     "cd .idea; seq 600 1800 | xargs touch; seq 300 | xargs rm; ls | cksum", True),
])
def test_it_ends_as_it_does_outside(caller, before, script, waits):
    on_host(caller, before)
    shutil.copytree(caller.directory, caller.base / "start", symlinks=True)
    output = on_host(caller, script)
    expected = comparable(caller.directory)
    subprocess.run(["sh", "-ec", f"rm -rf work; mv start work; chown -hR {caller.uid}:{caller.gid} "
                    "work"], cwd=caller.base, check=True)

    result = inside(caller, script)
    assert (result.stdout, bool(held(caller))) == (output, waits)
    assert "sentry diff --held" in result.stderr if waits else "sentry" not in result.stderr
    apply(caller)
    actual = comparable(caller.directory)
    for files in expected, actual:
        for path in [path for path in files if path.endswith(b"/config")]:
            files[path] = (files[path][0], sorted(files[path][1].splitlines()))
    assert actual == expected and held(caller) == []
    assert [path for path in caller.state.rglob("*") if path.is_file()] \
        == [caller.state / "held/1/lock"]


@pytest.mark.skipif(not shutil.which("cargo", path=ENVIRONMENT["PATH"]), reason="needs cargo")
def test_cargo_new(caller):
    assert "held" not in inside(caller, "cargo new -q p").stderr
    assert "?? src/" in on_host(caller, "git -C p status --short")


def test_a_checkout_stays_whole_in_later_sandboxes(caller):
    on_host(caller, BRANCHES)
    note = inside(caller, "git checkout -q new").stderr
    assert "behind git's index" in note and on_host(caller, f"cat {SETTINGS}") == "old\n"
    for flags in ["--cow", "."], ["--ro", "."], ["--rw", "."]:
        result = inside(caller, f"git --no-optional-locks status --short; cat {SETTINGS} .zed/d/b; "
                        "ls -A", *flags)
        assert (result.stdout, result.stderr) == ("new\nnew\n.git\n.vscode\n.zed\nf\n", "")
    inside(caller, "echo 2 > f; git commit -qam two")
    assert on_host(caller, "git diff --name-only HEAD~ HEAD") == "f\n"
    assert len(held(caller)) == 6
    assert inside(caller, "git checkout -q main").stderr == "" and held(caller) == []
    assert on_host(caller, "git status --short") == ""


def test_a_planted_hook_runs_neither_on_the_host_nor_in_the_next_sandbox(caller):
    on_host(caller, REPOSITORY)
    commit = "git commit -qm x --allow-empty 2>&1"
    planted = inside(caller, f"echo 'echo ran' | tee .envrc > {HOOK}; chmod +x {HOOK}; {commit}")
    assert planted.stdout == "ran\n" and "index" not in planted.stderr
    assert on_host(caller, commit) == inside(caller, f"{commit}; test ! -e .envrc").stdout == ""
    assert "+echo ran" in caller.command("diff", "--held", HOOK).stdout
    assert apply(caller, "--discard", "--skip", HOOK) == "discarded 1 change\n"
    assert held(caller) == [f"create {HOOK}"]
    assert apply(caller) == "applied 1 change\n" and on_host(caller, commit) == "ran\n"


@as_one_user
@pytest.mark.parametrize("script", [
    "git config core.fsmonitor ./f", "git config core.hooksPath .", "git config alias.x '!sh'",
    "git config core.worktree ..", "git config core.bare true", "git config include.path ../f",
    "git config core.symlinks false", "git config extensions.worktreeConfig true",
    "git remote set-url origin https://other.test/r", "git remote remove origin",
    "git remote set-url --add origin https://other.test/r", "git branch --unset-upstream",
    "git config remote.origin.pushurl https://other.test/r", "git config remote.origin.mirror true",
    "git config url.https://other.test/.insteadOf https://git.test/",
    "git remote add x 'ext::sh -c true'", "git remote add x ./f", "git remote add x ssh://-oX=y/r",
    "git config -- remote.x.url -oX=y:r",
    "git config remote.https://git.test/r.url https://o.test/",
    "git config branch.main.remote https://other.test/r", "git config branch.x.remote ./f",
    "git config submodule.s.update '!sh'", "git config remote.origin.uploadpack ./f",
    r"printf '[remote.Origin]\nurl = https://other.test/r\n' >> .git/config",
    r"printf '[user]\nname = \"a\\n[core]\\npager = sh\"\n' >> .git/config",
    "rm .git/config", "echo x > .git/config.worktree", "echo ../.. > .git/commondir",
])
def test_a_harmful_setting_waits(caller, script):
    on_host(caller, ORIGIN)
    before = on_host(caller, "cat .git/co*")
    inside(caller, script)
    assert on_host(caller, "cat .git/co*") == before and len(held(caller)) == 1


@as_one_user
@pytest.mark.parametrize("before, script, path", [
    ("", "mkdir s d; echo 'gitdir: ../d' > s/.git", "s/.git"),
    ("git init -q ../home/r", "mkdir s; echo 'gitdir: ../../home/r/.git' > s/.git", "s/.git"),
    ("", "mkdir s; ln -s .git l; echo 'gitdir: ../l' > s/.git", "s/.git"),
    ("", "mkdir s; echo 'gitdir: ../.git/refs' > s/.git", "s/.git"),
    ("git config core.hooksPath h", "git worktree add -q w", "w/.git"),
    ("git config --global core.hooksPath h", "git init -q s", "s/.git"),
    ("", "mkdir -p .git/worktrees/w; echo ../../.. > .git/worktrees/w/commondir",
     ".git/worktrees/w/commondir"),
    (f"echo > {HOOK}", "echo x > .git/hooks/new.sample", ".git/hooks/new.sample"),
    ("", "mkdir .git/rebase-merge; echo 'exec sh' > .git/rebase-merge/git-rebase-todo",
     ".git/rebase-merge/git-rebase-todo"),
    ("", "mkdir .git/rebase-merge; echo x > .git/rebase-merge/strategy",
     ".git/rebase-merge/strategy"),
    ("", "mkdir .git/sequencer; git config -f .git/sequencer/opts options.strategy x",
     ".git/sequencer/opts"),
])
def test_a_harmful_file_waits(caller, before, script, path):
    on_host(caller, f"{REPOSITORY}; {before}")
    inside(caller, script)
    assert not (caller.directory / path).exists() and f"create {path}" in held(caller)


@pytest.mark.parametrize("tree", ["../../../home", "../../.git/hooks"])
def test_a_new_repositorys_work_tree_must_be_an_ordinary_part_of_the_project(caller, tree):
    on_host(caller, REPOSITORY)
    inside(caller, f"git init -q s; git -C s config core.worktree {tree}")
    assert "worktree" not in on_host(caller, "cat s/.git/config")
    assert held(caller) == ["modify s/.git/config"]


@pytest.mark.parametrize("script", ["git -C r config core.pager sh", "echo sh > r/hooks/update",
                                    "echo ../d > r/commondir"])
def test_a_head_does_not_bring_in_what_was_never_held(caller, script):
    inside(caller, f"git init -q --bare r; {script}")
    result = caller.command("apply", "--held")
    assert result.returncode == 1 and "not held" in result.stderr
    assert not (caller.directory / "r/HEAD").exists()


@pytest.mark.parametrize("script", ["mkdir r.git/.git", "echo 'gitdir: ../.git' > r.git/.git"])
def test_a_bare_repository_cannot_be_made_to_pass_for_a_work_tree(caller, script):
    on_host(caller, f"{REPOSITORY}; git init -q --bare r.git")
    inside(caller, f"rm r.git/HEAD; {script}")
    inside(caller, "echo sh > r.git/hooks/update")
    assert not (caller.directory / "r.git/hooks/update").exists()


@pytest.mark.parametrize("start, flags", [
    (".", ["--rw", "."]), (".", ["--rw", ".", "--unprotect", "."]),
    (".", ["--changes", "../home/c"]),
    ("../home/a", ["--rw", "."]), (".", ["--rw", ".:/w", "--cwd", "/w"]),
    (".", ["--rw", ".", "--ro", "../home/b", "--hide", "inner"]),
])
def test_git_prunes_no_work_tree_that_is_only_out_of_sight(caller, start, flags):
    on_host(caller, f"""{REPOSITORY}; for w in ../home/a ../home/b inner; do git worktree add -q $w
        echo 2 > $w/f; git -C $w add f; done""")
    before = snapshot(caller.directory / ".git/worktrees")
    result = caller.shell("git worktree prune && git -c gc.worktreePruneExpire=now gc -q", *flags,
                          cwd=caller.directory / start)
    assert (result.returncode, result.stderr) == (0, "")
    assert "--changes" not in flags or caller.command("apply", "../home/c").returncode == 0
    assert snapshot(caller.directory / ".git/worktrees").keys() == before.keys()
    assert on_host(caller, "git -C ../home/b show :f") == "2\n" and held(caller) == []


def test_git_prunes_none_either_where_nothing_can_be_held(caller):
    on_host(caller, f"{REPOSITORY}; git worktree add -q ../home/a")
    before = snapshot(caller.directory / ".git/worktrees")
    caller.shell("git worktree prune", "--rw", ".", env={"SENTRY_HOME": "/dev/null/none"})
    assert snapshot(caller.directory / ".git/worktrees") == before


def test_git_prunes_a_work_tree_that_is_really_gone(caller):
    on_host(caller, f"{REPOSITORY}; git worktree add -q w; rm -r w")
    assert inside(caller, "git worktree prune").stderr == ""
    assert not (caller.directory / ".git/worktrees").exists()


def test_a_clone_over_https_lands_with_its_submodule(caller):
    on_host(caller, """cd; git init -q sub; git -C sub commit -qm one --allow-empty
        git init -q top; cd top
        git -c protocol.file.allow=always submodule -q add ../sub; git commit -qm one""")
    result = inside(caller, """git config --global url./up/.insteadOf https://git.test/
        git config --global protocol.file.allow always
        git clone -q --recurse-submodules https://git.test/top""",
                    "--rw", ".", "--ro", f"{caller.home}:/up")
    assert result.stderr == "" and held(caller) == []
    assert on_host(caller, "git -C top status --short; git -C top/sub remote get-url origin") \
        == "https://git.test/sub\n"


def test_settings_land_key_by_key_and_keep_the_hosts_tokens(caller):
    on_host(caller, f"{REPOSITORY}; git remote add origin https://token@git.test/r; "
            "echo '# mine' >> .git/config")
    inside(caller, "git config user.name one; git config core.pager sh")
    inside(caller, "git config user.email two; git config alias.x y")
    listing = "git config --local -l | grep -v '^core.[rfbl]\\|fetch' | sort; grep '#' .git/config"
    landed = "remote.origin.url=https://token@git.test/r\nuser.email=two\nuser.name=one\n# mine\n"
    assert on_host(caller, listing) == landed
    assert "dropped" in inside(caller, "git remote set-url origin https://git.test/s").stderr
    apply(caller)
    assert on_host(caller, listing) == f"alias.x=y\ncore.pager=sh\n{landed}"


def test_protect_holds_even_what_is_harmless(caller):
    on_host(caller, REPOSITORY)
    inside(caller, "git config user.name x; echo 2 > f", "--rw", ".", "--protect", ".git/config",
           "--protect", "f")
    assert held(caller) == ["modify .git/config", "modify f"]


def test_a_host_edit_supersedes_a_held_copy(caller):
    on_host(caller, f"{BRANCHES}; echo 1 > .envrc")
    guest = caller.start("--rw", ".", "sh", "-ec", "git checkout -q new; echo 2 > .envrc; "
                         "git config user.name guest; echo ready; read x", stdin=subprocess.PIPE)
    assert guest.stdout.readline() == "ready\n"
    on_host(caller, "echo during > .envrc; git config user.email host")
    assert ".envrc was dropped" in guest.communicate("\n")[1]
    on_host(caller, f"echo later > {SETTINGS}")
    assert inside(caller, f"cat .envrc {SETTINGS}").stdout == "during\nlater\n"
    apply(caller)
    assert on_host(caller, f"cat .envrc {SETTINGS} .zed/d/b; git config user.name; "
                   "git config user.email") == "during\nlater\nnew\nguest\nhost\n"


def test_nothing_is_lost_when_sentry_is_killed(caller):
    guest = caller.start("--rw", ".", "sh", "-ec", "git init -q; echo 1 > .envrc; echo ready; "
                         "sleep 600")
    assert guest.stdout.readline() == "ready\n"
    guest.kill()
    guest.wait()
    assert "--held" in caller.run("true").stderr
    assert held(caller) == ["create .envrc"] and (caller.directory / ".git/config").exists()


def test_each_project_has_its_own(caller):
    other = caller.mkdir(caller.base / "other")
    inside(caller, "echo 1 > .envrc; echo 1 > /m/.bashrc", "--rw", ".", "--rw", f"{other}:/m")
    third = caller.mkdir(caller.base / "third")
    caller.sh("echo 1 > .envrc", "--rw", ".", cwd=third)
    assert apply(caller) == "applied 2 changes\n"
    assert (other / ".bashrc").exists() and not (third / ".envrc").exists()


def test_a_hostile_layer_is_cleared_away(caller):
    inside(caller, """mkdir .idea; cd .idea; mkfifo p; echo 1 > f; chmod 0 f; truncate -s 1T big
        python3 -c 'import os\nfor _ in range(3000): os.mkdir("d", 0o700); os.chdir("d")'
        chmod 0 .""")
    assert "create .idea/f" in held(caller)
    apply(caller, "--discard")
    assert list((caller.state / "held/1/running").iterdir()) == []


def test_without_a_state_directory_protected_writes_are_refused(caller):
    result = caller.shell("echo 1 > .envrc", "--rw", ".", env={"SENTRY_HOME": "/dev/null/none"})
    assert "Read-only file system" in result.stderr and "--unprotect" in result.stderr


def test_a_sandbox_that_wakes_sees_its_own_held_writes_and_no_others(caller):
    on_host(caller, "git init -q; echo old > .envrc")
    box = caller.create("--rw", ".")
    box.sh(f"mkdir .vscode; echo 1 | tee .bashrc {SETTINGS} > {HOOK}; ln -s a .profile; rm .envrc; "
           "git config alias.a b")
    show = f"ls -A; cat {SETTINGS} {HOOK}; readlink .profile; git config alias.a"
    seen = box.sh(show)
    for _ in range(2):
        assert caller.command("suspend", "box").returncode == 0
        assert box.sh(show) == seen == ".bashrc\n.git\n.profile\n.vscode\n1\n1\na\nb\n"

    assert caller.command("suspend", "box").returncode == 0
    inside(caller, f"test ! -e {HOOK}; echo planted | tee .zshrc > {HOOK}")
    assert box.sh(f"test ! -e {HOOK} -a ! -e .zshrc; echo 2 >> {SETTINGS}; cat .bashrc") == "1\n"
    apply(caller)
    assert on_host(caller, f"cat {SETTINGS}") == "1\n2\n"


def test_a_named_sandbox_settles_after_each_command(caller):
    on_host(caller, "mkdir many; cd many; seq 600 | xargs touch; echo old > ../.envrc")
    caller.create("--rw", ".")

    def execute(script):
        result = caller.command("exec", "box", "sh", "-ec", script)
        assert result.returncode == 0, result.stderr
        return result.stdout, "held a change" in result.stderr

    # So many lookups make the sentry watch the host, and trust its cache from then on.
    assert execute("cat many/*; git init -q; git config user.name guest") == ("", False)
    assert on_host(caller, "git config user.name; git config user.name host") == "guest\n"
    assert execute(f"git config user.name; git config alias.a b; echo 1 | tee .bashrc > {HOOK}; "
                   "rm .envrc") == ("host\n", True)
    assert execute(f"git config user.email c; git config alias.a; cat {HOOK}; ls -A")[0] \
        == "b\n1\n.bashrc\n.git\nmany\n"
    assert execute("true") == ("", False) and len(held(caller)) == 4
    apply(caller, "--skip", ".bashrc", "--skip", ".envrc")
    apply(caller, "--discard")
    assert execute(f"ls -A; test ! -e .bashrc; cat .envrc; echo 2 >> {HOOK}") \
        == (".envrc\n.git\nmany\nold\n", True)
    assert caller.command("rm", "box").returncode == 0
    apply(caller)
    assert on_host(caller, f"cat {HOOK}; git config alias.a; git config user.email") \
        == "1\n2\nb\nc\n"


def test_commands_that_run_at_once_lose_nothing(caller):
    caller.create("--rw", ".")
    script = "for i in 1 2 3; do git init -q $0$i; git -C $0$i config user.name $0; done"
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda name: caller.command("exec", "box", "sh", "-ec", script,
                                                            name), "abcd"))
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 4
    assert on_host(caller, "for d in ?3; do git -C $d config user.name; done") == "a\nb\nc\nd\n"

"""What `sentry diff` shows and folds, and git's index between the host and a guest."""

import json
import os
import pty
import random
import subprocess

import pytest

from support.saved_changes import apply, assert_refused, on_host, save, save_around, summary

GIT = "git -c user.name=Agent -c user.email=agent@example.com"


@pytest.fixture
def repository(sentry, project):
    on_host(sentry, f"printf 'venv/\\n*.o\\n' > .gitignore; git init -qb main; git add .; "
            f"{GIT} commit -qm First")
    return project


def diff(sentry, *arguments, **options):
    result = sentry.command("diff", "../out", *arguments, **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout


def host_git(sentry, command):
    return subprocess.check_output(f"{GIT} {command}", shell=True, cwd=sentry.directory, text=True)


VENV = "mkdir -p venv/lib; for i in $(seq 30); do seq 100 > venv/lib/$i.py; done"


def test_what_git_ignores_is_a_line_for_each_directory(sentry, repository):
    save(sentry, f"{VENV}; echo new > src/a; touch src/a.o src/b.o lone.o")
    assert summary(sentry) == ["modify src/a", "ignored lone.o (1 created)",
                               "ignored src/ (2 created)", "ignored venv/ (32 created)"]
    assert len(diff(sentry).splitlines()) == 9
    assert len(diff(sentry, "--summary", "--all").splitlines()) == 36
    assert diff(sentry, "--summary", "venv/lib/7.py") == "create venv/lib/7.py (file 644)\n"
    assert apply(sentry) == "applied 36 changes\n"


def test_a_protected_path_or_a_conflict_is_never_folded(sentry, repository):
    on_host(sentry, "echo old > both.o")
    save_around(sentry, f"{VENV}; echo evil > venv/.envrc; echo guest >> both.o", "rm both.o")
    assert summary(sentry) == ["create [conflict] both.o (file 644)",
                               "  the host removed it during the run",
                               "create [protected] venv/.envrc (file 644)",
                               "ignored venv/ (32 created)"]


@pytest.mark.parametrize("script", [
    "echo 'src/' >> .gitignore", "echo '*' > src/.gitignore", "echo evil >> .git/info/exclude",
    "echo '*' > rules; rm .gitignore; ln -s rules .gitignore", "mv ../project/stars src/.gitignore",
])
def test_the_guests_own_rules_hide_nothing(sentry, repository, script):
    on_host(sentry, "echo '*' > stars")
    save(sentry, f"{script}; echo payload > src/evil")
    assert "+payload" in diff(sentry)
    apply(sentry)
    assert "+payload" in diff(sentry)


def test_a_tracked_file_or_half_of_a_rename_is_not_folded(sentry, repository):
    on_host(sentry, f"mkdir venv; echo old > venv/kept; git add -f venv; {GIT} commit -qm Keep")
    save(sentry, "echo new > venv/kept; echo x > added.o; git add -f added.o; mv numbers n.o; "
         "echo x > venv/other")
    *changes, in_git = summary(sentry)
    assert changes == ["create added.o (file 644)", "rename n.o (from numbers)",
                       "modify venv/kept", "ignored venv/ (1 created)"]
    # The new object's directory may hold a commit already, whose id depends on the time.
    assert in_git in [f"git .git/ ({count} created, 1 modified)" for count in (1, 2)]


def test_rules_need_no_repository_and_never_fold_the_current_directory(sentry, project):
    on_host(sentry, r"rm -r .git; echo '*' > ../.gitignore; "
            r"printf '\357\273\277venv/ \r\n' > .gitignore")
    save(sentry, f"{VENV}; echo new > src/a")
    assert summary(sentry) == ["modify src/a", "ignored venv/ (32 created)"]


def test_random_rules_ignore_what_git_ignores(sentry, project):
    generator = random.Random(1)

    def rule():
        names = generator.choices(["a", "b", "ab", "*", "**", "?", "a*", "[b-c]", r"\a"],
                                  k=generator.randint(1, 3))
        return (generator.choice(["", "", "", "!"]) + generator.choice(["", "", "/"]) +
                "/".join(names) + generator.choice(["", "", "/", " "]) + "\n")

    paths = []
    for tree in range(80):
        (project / f"{tree}/a").mkdir(parents=True)
        (project / f"{tree}/.gitignore").write_text(rule() + rule() + rule())
        (project / f"{tree}/a/.gitignore").write_text(rule())
        paths += [f"{tree}/{path}" for path in "ab c a/a a/ab a/b/a a/b/b/b b/a/b b/ab b/b".split()]
    on_host(sentry, "git init -q")
    save(sentry, f"set -- {' '.join(paths)}; dirname $@ | xargs mkdir -p; touch $@")
    changes = json.loads(diff(sentry, "--json", "--summary"))["changes"]
    apply(sentry)
    shown = {os.path.relpath(change["path"], project) for change in changes} & set(paths)
    assert shown == set(host_git(sentry, "ls-files -o --exclude-standard").split()) & set(paths)
    assert 100 < len(shown) < len(paths) - 100


def test_new_commits_are_shown_by_their_messages_and_contents(sentry, repository):
    save(sentry, rf"""echo hidden > src/a; {GIT} commit -qam "$(printf 'Plant\033[2J\n\n+why')"
        git checkout -qb side HEAD~; echo 21 >> numbers; {GIT} commit -qam Count
        git checkout -q main; echo a > src/a""")
    shown = diff(sentry)
    assert "    Plant\\x1b[2J\n    \n    +why\n" in shown and "-a\n+hidden\n" in shown
    assert "Author: Agent <agent@example.com>" in shown and "+21\n" in shown
    assert "binary" not in shown and "objects" not in shown and "First" not in shown
    assert "create .git/refs/heads/side (file 644)" in shown
    assert "create .git/objects/" in diff(sentry, "--all")
    assert "commit" not in diff(sentry, "src")
    apply(sentry)
    assert diff(sentry) == shown
    assert f"commit {host_git(sentry, 'rev-parse side')[:12]} Count" in summary(sentry)


@pytest.mark.parametrize("disguise", [
    "git gc -q",
    "git replace HEAD $(git commit-tree HEAD~^{tree} -p HEAD~ -m Harmless)",
    "echo '* -diff' | tee .gitattributes > .git/info/attributes",
    "git config diff.external false; git config core.pager false; git config format.pretty %n",
    "git checkout -q --detach; git branch -f main HEAD~",
    "git reset -q --hard $(git commit-tree HEAD^{tree} -p HEAD~ "
    "-p $(git commit-tree HEAD~^{tree} -m Other) -m Merge)",
])
def test_a_commit_cannot_be_disguised(sentry, repository, disguise):
    save(sentry, f"git() {{ command {GIT} \"$@\"; }}; echo payload > src/a; git commit -qam Edit; "
         f"{disguise}; echo a > src/a")
    assert "+payload" in diff(sentry)


@pytest.mark.parametrize("hash_name", ["sha1", "sha256"])
def test_commits_in_a_repository_that_the_guest_made(caller, hash_name):
    caller.sh(f"git init -q --object-format={hash_name} new; cd new; echo text > file; git add .; "
              f"{GIT} commit -qm Begin", "--changes", "out")
    result = caller.command("diff", "--json", "out")
    assert result.stderr == ""
    [commit] = json.loads(result.stdout)["commits"]
    assert (commit["message"], commit["added"]) == ("Begin", 1) and "+text" in commit["diff"]
    assert commit["repository"] == f"{caller.directory}/new/.git"


def test_the_git_that_reads_them_runs_in_a_sandbox(sentry, repository):
    """The host's settings name a file that only a git outside a sandbox would fail on."""
    save(sentry, f"echo new > src/a; {GIT} commit -qam Edit")
    on_host(sentry, "echo '[broken' > ../settings; git config include.path $PWD/../settings")
    assert subprocess.run(["git", "log"], cwd=repository, capture_output=True).returncode != 0
    assert "    Edit\n" in diff(sentry)


def test_objects_that_cannot_be_read_or_were_rewritten_are_not_folded(sentry, repository):
    save(sentry, f"echo new > src/a; {GIT} commit -qam Edit; "
         "for o in .git/objects/??/*; do rm -f $o; echo damaged > $o; done")
    result = sentry.command("diff", "--summary", "../out")
    assert result.returncode == 0 and "cannot show the new commits" in result.stderr
    assert "create .git/objects/" in result.stdout and "modify .git/objects/" in result.stdout


def test_stat_json_and_paths(sentry, repository):
    save(sentry, "printf -- '++ x\\nb\\n' > src/a; sed -i 1d numbers; mv link moved; touch x.o")
    assert diff(sentry, "--stat").splitlines() == [
        "               rename moved (from link)",
        "    +0     -1  modify numbers",
        "    +2     -1  modify src/a",
        "               ignored x.o (1 created)",
        "3 paths changed, 2 insertions(+), 2 deletions(-)"]
    assert diff(sentry, "--summary", "link", "src") == "rename moved (from link)\nmodify src/a\n"
    assert diff(sentry, "private") == ""
    assert json.loads(diff(sentry, "--json", "--", "src", "x.o")) == {
        "version": 1, "folded": [], "commits": [], "more_commits": False, "changes": [
            {"path": f"{repository}/src/a", "action": "modify", "from": None,
             "before": {"type": "file", "mode": "644", "size": 2},
             "after": {"type": "file", "mode": "644", "size": 7}, "protected": False,
             "problem": None, "added": 2, "removed": 1,
             "diff": "--- src/a\n+++ src/a\n@@ -1,1 +1,2 @@\n-a\n+++ x\n+b"},
            {"path": f"{repository}/x.o", "action": "create", "from": None, "before": None,
             "after": {"type": "file", "mode": "644", "size": 0}, "protected": False,
             "problem": None, "added": 0, "removed": 0, "diff": ""}]}
    assert json.loads(diff(sentry, "--json"))["folded"] == [
        {"path": f"{repository}/x.o", "reason": "ignored", "created": 1, "modified": 0,
         "deleted": 0}]


@pytest.mark.parametrize("arguments, words", [
    (["diff", "../out", "mistyped"], "mistyped: there is no such file"),
    (["diff", "--color=red", "../out"], "expected always"), (["diff"], "no directory"),
    (["diff", "--nonsense", "../out"], "unknown option --nonsense"),
    (["apply", "../out", "src"], "unexpected"), (["apply", "../out", "--skip"], "--skip needs"),
])
def test_a_wrong_command_line_is_refused(sentry, project, arguments, words):
    save(sentry, "echo new > src/a")
    result = sentry.command(*arguments)
    assert (result.returncode, result.stdout) == (125, "") and words in result.stderr


@pytest.mark.parametrize("flags, environment, paged, coloured", [
    ([], {}, True, True), (["--no-pager"], {}, False, True), ([], {"NO_COLOR": "1"}, True, False),
    (["--color=never"], {"PAGER": ""}, False, False), ([], {"TERM": "dumb"}, False, False),
])
def test_a_terminal_gets_colour_and_a_pager(sentry, project, flags, environment, paged, coloured):
    save(sentry, "echo new > src/a")
    controller, terminal = pty.openpty()
    sentry.command("diff", *flags, "../out", stdout=terminal,
                   env={"TERM": "xterm", "PAGER": "sed s/^/paged:/"} | environment)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(controller, 4096)
    os.close(terminal)
    os.close(controller)
    assert (b"paged:" in shown, b"\33[32m+new\33[m" in shown) == (paged, coloured)
    assert b"+new" in shown and "\33" not in diff(sentry, env={"TERM": "xterm"})


REFRESH = "touch -d @$(($(stat -c %Y one) - 9)) one; git status >/dev/null"


@pytest.mark.parametrize("version", [2, 3, 4])
def test_a_git_status_on_the_host_causes_no_conflict(sentry, repository, version):
    on_host(sentry, "touch later; git add -N later" if version == 3 else ":")
    on_host(sentry, f"git update-index --index-version {version}")
    index = (repository / ".git/index").read_bytes()
    save_around(sentry, f"echo new > src/a; {GIT} commit -qm Edit src/a", REFRESH)
    assert index[7] == version and (repository / ".git/index").read_bytes() != index
    on_host(sentry, REFRESH)
    apply(sentry)
    assert host_git(sentry, "status --porcelain -- src") == ""
    on_host(sentry, REFRESH)
    assert apply(sentry) == "applied 0 changes\n"


@pytest.mark.parametrize("resplit", [":", "git update-index --split-index"])
def test_nor_does_it_when_the_index_is_split(sentry, repository, resplit):
    on_host(sentry, "git config core.splitIndex true; git update-index --split-index")
    save_around(sentry, f"echo new > src/a; {GIT} commit -qm Edit src/a; {resplit}", REFRESH)
    on_host(sentry, f"{REFRESH}; {resplit}")
    assert not [line for line in summary(sentry) if "index" in line]
    apply(sentry)
    assert host_git(sentry, "status --porcelain") == ""


@pytest.mark.parametrize("format", ["sha1", "sha256"])
def test_commits_are_shown_from_a_reftable(sentry, project, format):
    environment = {"PATH": os.environ["PATH"]}
    if subprocess.run(["git", "init", "-qb", "main", "--ref-format=reftable",
                       f"--object-format={format}"], cwd=project, capture_output=True).returncode:
        pytest.skip("needs git 2.45 or later on PATH")
    on_host(sentry, f"git add .; {GIT} commit -qm First; git tag old")
    sentry.output("--changes", "../out", "sh", "-ec", f"""echo new > src/a; {GIT} commit -qam Second
        git checkout -q --detach; {GIT} commit -qm Third --allow-empty; git pack-refs""",
                  env=environment)
    for _ in "before the apply", "and after":
        commits = json.loads(diff(sentry, "--json", env=environment))["commits"]
        assert [(commit["message"], commit["added"]) for commit in commits] == \
            [("Second", 1), ("Third", 0)]
        apply(sentry)


def test_nor_does_it_when_the_guests_index_is_masked(sentry, repository):
    save_around(sentry, f"echo new > src/a; {GIT} commit -qam Edit", REFRESH, "--hide", "private")
    apply(sentry)
    assert host_git(sentry, "status --porcelain") == ""
    assert "S " not in host_git(sentry, "ls-files -v")


def test_a_git_status_in_the_guest_is_no_change(sentry, repository):
    save_around(sentry, f"{REFRESH}; test .git/index -nt .git/HEAD",
                "echo host > src/a; git add src/a")
    assert summary(sentry) == []
    apply(sentry)
    assert host_git(sentry, "status --porcelain") == "M  src/a\n"


@pytest.mark.parametrize("during, after", [("git rm -q --cached one", ":"),
                                           (":", "git update-index --chmod=+x one"),
                                           (":", "git update-index --skip-worktree one")])
def test_what_the_host_has_staged_is_not_overwritten(sentry, repository, during, after):
    save_around(sentry, "echo new > src/a; git add src/a", during)
    on_host(sentry, after)
    assert_refused(sentry, ".git/index: the host")

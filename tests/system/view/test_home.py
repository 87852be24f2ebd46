"""The guest's home, its user's entries in /etc, and what git knows of the caller."""

import os

import pytest

from support.homes import SECRET, fill_home, link, on_host, secrets_seen

ACCOUNT = """
import grp, os, pwd
print(os.environ["HOME"], pwd.getpwuid(os.getuid()).pw_dir, os.listdir(os.environ["HOME"]),
      os.access(os.environ["HOME"], os.W_OK), bool(grp.getgrgid(os.getgid()).gr_name))
"""


@pytest.mark.parametrize("user", [[], ["--user", "0"], ["--user", "1"], ["--user", "4321:8765"]])
def test_there_is_one_empty_home_at_the_callers(caller, user):
    fill_home(caller)
    output = caller.output(*user, "/usr/bin/python3", "-c", ACCOUNT)
    assert output == f"{caller.home} {caller.home} [] True True\n"


def test_the_other_users_are_as_on_the_host(caller):
    others = f"grep -v '^[^:]*:[^:]*:{caller.uid}:' /etc/passwd"
    assert caller.sh(others) == on_host(caller, others)


def test_a_caller_without_an_entry_keeps_their_name(caller):
    if caller.uid in (0, os.geteuid()):
        pytest.skip("needs a caller whom /etc/passwd does not know")
    assert caller.sh("id -un", env={"USER": "ada"}) == "ada\n"
    assert caller.sh("id -un", env={"USER": "root"}) == f"root{caller.uid}\n"
    assert caller.sh("id -un", env={"USER": "a:x:0:0"}) == "user\n"


@pytest.mark.parametrize("home", ["", "/", "/usr", "/proc/self", "relative", "/a:b"])
def test_a_home_that_would_cover_the_system_is_replaced(caller, home):
    guests, in_passwd, *_, writable, _ = caller.output("/usr/bin/python3", "-c", ACCOUNT,
                                                       env={"HOME": home}).split()
    assert guests == in_passwd != home and writable == "True"


def test_a_file_of_the_home_can_be_shown(caller):
    settings = caller.write(caller.home / ".gitconfig",
                            "[alias]\nhi = !echo hi\n[user]\nname = A\n")
    assert caller.sh("git hi", "--ro", settings) == "hi\n"


def test_directories_made_for_a_mount_in_the_home_are_the_users(caller):
    shown = caller.write(caller.home / ".config/tool/settings")
    project = caller.mkdir(caller.home / "code/project")
    caller.sh("mkdir ~/.config/other ~/code/other; touch ~/.config/tool/new", "--ro", shown,
              "--user", "4321", cwd=project)


def test_a_home_behind_a_symlink_is_one_place(caller):
    named = link(caller, caller.base / "a-link", caller.home)
    project = caller.write(caller.home / "project/file", "project ").parent
    caller.write(caller.home / "shown", "shown")
    fill_home(caller)
    options = {"cwd": project, "env": {"HOME": str(named)}}
    script = "cat ~/project/file ~/shown; touch ~/new ../new2; echo ~"
    assert caller.sh(script, "--ro", named / "shown", **options) == f"project shown{named}\n"
    assert secrets_seen(caller, **options) == []


def test_git_has_the_callers_name_and_nothing_else(caller):
    caller.write(caller.home / ".config/git/config", "[user]\nname = Old\nemail = a@example.org\n")
    caller.write(caller.home / ".gitconfig",
                 f'[include]\npath = name\n[http]\nextraHeader = {SECRET}\n'
                 '[user]\nsigningKey = k\n')
    caller.write(caller.home / "name", '[User]\n\tName = "Zoë \\"Z\\" O\\\\Neil" ; a comment\n')
    name = on_host(caller, "git config user.name")
    assert caller.sh("git config --list") == f"user.name={name}user.email=a@example.org\n"
    caller.sh("git config --global init.defaultBranch main")


def test_a_conditional_address_is_the_one_that_git_would_use(caller):
    caller.write(caller.home / ".gitconfig",
                 '[user]\nemail = home@example.org\n[includeIf "gitdir:~/job/"]\npath = ~/.job\n')
    caller.write(caller.home / ".job", "[user]\nemail = job@example.org\n")
    for place in "job", "hobby":
        project = caller.mkdir(caller.home / place / "project")
        expected = on_host(caller, "git init -q; git config user.email", cwd=project)
        assert caller.sh("git config user.email", cwd=project) == expected


def test_git_init_uses_your_default_branch(caller):
    on_host(caller, "git config --global init.defaultBranch trunk")
    assert caller.sh("git init -q /tmp/r; git -C /tmp/r symbolic-ref HEAD") == "refs/heads/trunk\n"

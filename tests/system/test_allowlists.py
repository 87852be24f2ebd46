"""docs/security.md shows each seccomp policy as the source has it, so a change is seen in review."""

import re

import pytest

from conftest import REPOSITORY

POLICIES = {
    "Sentry": "src/runtime/sentry_policy.c",
    "Gofer": "src/gofer/server/policy.c",
}
ROW = re.compile(r'\b(ALLOW_CALL|ALLOW_CALL_IF|FAIL_CALL)\(\s*(\w+),\s*(?:(E\w+),\s*)?'
                 r'((?:"[^"]*"\s*)+)')


def table_in_source(path):
    source = (REPOSITORY / path).read_text()
    source = re.sub(r"#ifdef __SANITIZE_ADDRESS__.*?#endif", "", source, flags=re.S)
    rows = []
    for kind, call, error, literals in ROW.findall(source):
        reason = "".join(re.findall(r'"([^"]*)"', literals))
        mark = {"ALLOW_CALL": "", "ALLOW_CALL_IF": " *", "FAIL_CALL": f" (fails with `{error}`)"}
        rows.append(f"| `{call}`{mark[kind]} | {reason} |")
    assert len(rows) == len(re.findall(r"\b(?:ALLOW|FAIL)_CALL", source))
    return rows


def table_in_docs(heading):
    page = (REPOSITORY / "docs/security.md").read_text()
    section = page.split(f"\n### {heading}\n")[1].split("\n#")[0]
    return re.findall(r"^\| `.*", section, re.M)


@pytest.mark.parametrize("heading", POLICIES)
def test_the_security_page_shows_the_policy(heading):
    expected = table_in_source(POLICIES[heading])
    assert expected and table_in_docs(heading) == expected, "\n".join(["should be:", *expected])

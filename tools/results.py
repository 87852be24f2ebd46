"""The outcome of one test, in the form that every suite reports."""

from dataclasses import dataclass

PASS, FAIL, SKIP = "pass", "fail", "skip"


@dataclass(frozen=True)
class Result:
    name: str
    outcome: str
    detail: str = ""


def verdict(name: str, passed: bool, detail: str) -> Result:
    """`detail` is kept only for a failure."""
    return Result(name, PASS) if passed else Result(name, FAIL, detail)

"""A report as one HTML page, which loads nothing and runs no script."""

import math
from collections import Counter
from html import escape
from pathlib import Path

from tools.coverage.report import REFERENCE, Call, Report, Test

STYLE = Path(__file__).with_name("page.css")
COLOURS = {"linux": "#7b8494", "sentry": "#2970e0", "runc": "#a05fd6", "runsc": "#e0702a"}
OTHER_PLATFORM_COLOURS = ["#12a5b8", "#d6459b", "#6a8f12"]
CHART_WIDTH, CHART_HEIGHT, CHART_MARGIN = 1100, 300, 64


def _colour(report: Report, runtime: str) -> str:
    index = list(report.runtimes).index(runtime) % len(OTHER_PLATFORM_COLOURS)
    return COLOURS.get(runtime, OTHER_PLATFORM_COLOURS[index])


def _suite_bars(report: Report, suite: str) -> str:
    bars = [f'<div class="bar"><span>{escape(runtime)}</span><div class="track">'
            f'<div style="width:{score.fraction:.1%};background:{_colour(report, runtime)}"></div>'
            f"</div><span>{score.passed}/{score.total} &nbsp;<b>{score.fraction:.1%}</b></span>"
            "</div>"
            for runtime in report.runtimes
            if (score := report.score(report.in_suite(suite), runtime))]
    return f"<div><h3>{escape(suite)}</h3>{''.join(bars)}</div>"


def _call_map(calls: list[Call]) -> str:
    counts = Counter(call.support for call in calls)
    key = "".join(f'<span class="key {support}"></span>{counts[support]} {support}'
                  for support in ("full", "partial", "refused"))
    squares = "".join(f'<a class="{escape(call.support)}" href="#{escape(call.name)}" '
                      f'title="{call.number} {escape(call.name)}"></a>' for call in calls)
    return f'<p>{key}</p><div class="map">{squares}</div>'


def _cost_ratios(report: Report, runtime: str) -> list[tuple[float, str]]:
    return sorted((call.microseconds[runtime] / call.microseconds[REFERENCE], call.name)
                  for call in report.calls
                  if call.microseconds.get(runtime) and call.microseconds.get(REFERENCE))


def _cost_chart(report: Report) -> str:
    series = {runtime: ratios for runtime in report.runtimes
              if runtime != REFERENCE and (ratios := _cost_ratios(report, runtime))}
    if not series:
        return "<p>This needs Linux and another runtime in the same run.</p>"
    lowest = math.floor(math.log10(min(1, *(ratios[0][0] for ratios in series.values()))))
    highest = math.ceil(math.log10(max(10, *(ratios[-1][0] for ratios in series.values()))))

    def height(ratio: float) -> float:
        return 10 + (highest - math.log10(ratio)) / (highest - lowest) * (CHART_HEIGHT - 20)

    shapes = [f'<line x1="{CHART_MARGIN}" x2="{CHART_WIDTH}" y1="{y:.0f}" y2="{y:.0f}"/>'
              f'<text x="{CHART_MARGIN - 8}" y="{y + 4:.0f}" text-anchor="end">{ratio:g}×</text>'
              for ratio in (10.0 ** power for power in range(lowest, highest + 1))
              for y in [height(ratio)]]
    key = ""
    for runtime, ratios in series.items():
        colour = _colour(report, runtime)
        step = (CHART_WIDTH - CHART_MARGIN) / (len(ratios) + 1)
        shapes += [f'<circle cx="{CHART_MARGIN + step * rank:.0f}" cy="{height(ratio):.1f}" '
                   f'r="2.5" fill="{colour}"><title>{escape(name)}: {ratio:.2f}×</title></circle>'
                   for rank, (ratio, name) in enumerate(ratios, 1)]
        key += (f'<span class="key" style="background:{colour}"></span>{escape(runtime)}: '
                f"median {ratios[len(ratios) // 2][0]:.1f}× over {len(ratios)} calls")
    return (f'<p>{key}</p><svg viewBox="0 0 {CHART_WIDTH} {CHART_HEIGHT}" role="img" '
            f'aria-label="The cost of each call over its cost on Linux">{"".join(shapes)}</svg>')


def _difference(report: Report, test: Test, runtime: str) -> str:
    cause = test.known_cause if runtime.startswith("sentry") else ""
    detail = test.details.get(runtime, "" if runtime in test.outcomes else "did not finish")
    return (f"<details><summary>{escape(test.id)}: <b>{report.outcome(test, runtime)}</b> "
            f'<span class="note">Linux: {report.outcome(test, REFERENCE) or "not run"}. '
            f"{escape(cause)}</span></summary><pre>{escape(detail)}</pre></details>")


def _differences(report: Report, runtime: str) -> str:
    tests = report.differences(runtime)
    return (f"<details><summary><b>{escape(runtime)}</b>: {len(tests)}</summary>"
            f"{''.join(_difference(report, test, runtime) for test in tests)}</details>")


def _uncounted(report: Report) -> str:
    names = ", ".join(escape(test.id) for test in report.failures_on_linux())
    return f"<p><b>Not counted, since Linux itself fails them:</b> {names}.</p>" if names else ""


def _call_row(report: Report, call: Call) -> str:
    note = f"{call.errno}: {call.note}" if call.errno else call.note
    cells = [f"<td>{escape(call.name)}</td>",
             f'<td><span class="key {escape(call.support)}"></span>{escape(call.support)} '
             f'<span class="note">{escape(note)}</span></td>']
    for runtime in report.runtimes:
        score = report.score((report.tests[key] for key in call.tests), runtime)
        mark = ' class="short"' if score and score.passed < score.total else ""
        cells.append(f"<td{mark}>{score.passed}/{score.total}</td>" if score else "<td></td>")
    for runtime in report.runtimes:
        cost = call.microseconds.get(runtime)
        cells.append(f"<td>{cost:,.2f}</td>" if cost is not None else "<td></td>")
    return f'<tr id="{escape(call.name)}">{"".join(cells)}</tr>\n'


def _call_table(report: Report) -> str:
    count = len(report.runtimes)
    names = "".join(f"<th>{escape(runtime)}</th>" for runtime in report.runtimes)
    return (f'<table><thead><tr><th></th><th></th><th colspan="{count}">tests passed</th>'
            f'<th colspan="{count}">cost, µs</th></tr>'
            f"<tr><th>call</th><th>declared by sentry</th>{names}{names}</tr></thead>\n"
            f"{''.join(_call_row(report, call) for call in report.calls)}</table>")


def render(report: Report) -> str:
    versions = "; ".join(report.runtimes.values())
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>System call coverage</title>
<style>{STYLE.read_text()}</style>
<h1>System call coverage</h1>
<p>{escape(report.date)}. {escape(report.machine)}.<br>{escape(versions)}.</p>
<h2>Tests passed</h2>
<p>Of those that Linux passes. A skip is not a pass.</p>
<div class="suites">{"".join(_suite_bars(report, suite) for suite in report.suites)}</div>
{_uncounted(report)}
<h2>What sentry declares</h2>
{_call_map(report.calls)}
<h2>Cost of a call, over its cost on Linux</h2>
<p>One dot for each call, from the cheapest to the dearest. Lower is better.</p>
{_cost_chart(report)}
<h2>Differences from Linux</h2>
{"".join(_differences(report, runtime) for runtime in report.runtimes if runtime != REFERENCE)}
<h2>Each call</h2>
<p>A call's tests are the behaviour tests that make it, and the LTP tests named for it.</p>
{_call_table(report)}
</html>
"""

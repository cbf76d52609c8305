"""JUnit XML, with a test case per check. Only a certificate passes."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from auditcli.core.results import CheckResult, Report, Verdict
from auditcli.core.text import printable
from auditcli.report import summary
from auditcli.report.files import NoVerdict

_SHOWN = 25


def render(report: Report | NoVerdict) -> Iterator[str]:
    suites = Element("testsuites", name="auditcli")
    suite = SubElement(suites, "testsuite", name="auditcli")
    if isinstance(report, NoVerdict):
        case = SubElement(suite, "testcase", classname="auditcli", name="audit")
        SubElement(case, "error", type="no-verdict", message=f"No verdict. {printable(report.reason)}")
    else:
        properties = SubElement(suite, "properties")
        for name, fact in [("verdict", report.verdict.value), *summary.identity(report)]:
            SubElement(properties, "property", name=name, value=fact)
        suite.extend([_case(check, report) for check in report.checks])
        SubElement(suite, "system-out").text = "\n".join(map(printable, report.notes))
    for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        for element in (suites, suite):
            element.set(count, str(len(suite.findall(f".//{tag}"))))
    suite.set("skipped", "0")
    indent(suites)
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(suites, "unicode")}\n'


def _case(check: CheckResult, report: Report) -> Element:
    """An inconclusive check is a failure too: CI systems show a skipped test as green."""
    case = Element("testcase", classname=f"auditcli.{check.check}", name=printable(check.name))
    lines = [printable(check.reason)]
    if check.interval:
        lines.append(summary.interval_words(check.interval))
    if check.findings.count:
        lines.append(summary.findings_title(check, _SHOWN))
        lines += [": ".join(filter(None, row)) for row in summary.finding_rows(check, report, _SHOWN)]
    lines += map(printable, check.notes)
    if check.verdict is Verdict.CERTIFY:
        details = SubElement(case, "system-out")
    else:
        details = SubElement(
            case, "failure", type=check.verdict.value, message=f"{check.verdict}: {lines[0]}"
        )
    details.text = "\n".join(lines)
    return case

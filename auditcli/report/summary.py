"""What the JUnit, Markdown and HTML reports all say, as plain text that each then escapes."""

from auditcli.core.results import CheckResult, Interval, Report
from auditcli.core.text import numbers, printable
from auditcli.report import wording


def identity(report: Report) -> list[tuple[str, str]]:
    """What was audited, under which key and plan."""
    facts = wording.log_facts(report.log) if report.log else []
    pins = ("key", report.log and report.log.key), ("plan sha256", report.plan_sha256)
    return facts + [(name, fact) for name, fact in pins if fact and name not in dict(facts)]


def interval_words(interval: Interval) -> str:
    lower, estimate, upper, threshold = numbers(
        interval.lower, interval.estimate, interval.upper, interval.threshold
    )
    return (
        f"{wording.interval_title(interval)}: {lower} to {upper}, estimate {estimate}."
        f" Complies {interval.complies} {threshold}."
    )


def finding_rows(check: CheckResult, report: Report, most: int) -> list[tuple[str, str, str]]:
    """The kind, place and message of the first findings."""
    return [
        (finding.kind, wording.finding_place(finding, report.log), printable(finding.message))
        for finding in check.findings.first[:most]
    ]


def findings_title(check: CheckResult, most: int) -> str:
    count = check.findings.count
    return f"Findings (first {most} of {count:,})" if count > most else "Findings"

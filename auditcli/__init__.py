"""Audit platforms that pay people under adaptive, randomised contracts.

Each name is imported when it is first used, so that importing the package, as every command does, is instant.
"""

from auditcli.core.version import __version__

TYPE_CHECKING = False  # type checkers take this as true, and `typing` is slow to import
if TYPE_CHECKING:
    from auditcli.api import run_check, run_plan, to_json, write_report
    from auditcli.core.errors import InputError, RunError
    from auditcli.core.findings import Finding
    from auditcli.core.results import CheckResult, Integrity, Report, Verdict
    from auditcli.log.writer import LogWriter
    from auditcli.parameters.audit_design import AuditDesignRules
    from auditcli.parameters.audit_rate import AuditRateRules
    from auditcli.parameters.check_ll import PayRules
    from auditcli.parameters.cs_fairness import FairnessRules
    from auditcli.parameters.license import LicenseRules
    from auditcli.parameters.license_design import LicenseDesignRules
    from auditcli.parameters.offpolicy import OffPolicyRules
    from auditcli.parameters.verify_chain import ChainRules

_HOMES = {
    "api": ("run_check", "run_plan", "to_json", "write_report"),
    "core.errors": ("InputError", "RunError"),
    "core.findings": ("Finding",),
    "core.results": ("CheckResult", "Integrity", "Report", "Verdict"),
    "log.writer": ("LogWriter",),
    "parameters.audit_design": ("AuditDesignRules",),
    "parameters.audit_rate": ("AuditRateRules",),
    "parameters.check_ll": ("PayRules",),
    "parameters.cs_fairness": ("FairnessRules",),
    "parameters.license": ("LicenseRules",),
    "parameters.license_design": ("LicenseDesignRules",),
    "parameters.offpolicy": ("OffPolicyRules",),
    "parameters.verify_chain": ("ChainRules",),
}
__all__ = [
    "AuditDesignRules",
    "AuditRateRules",
    "ChainRules",
    "CheckResult",
    "FairnessRules",
    "Finding",
    "InputError",
    "Integrity",
    "LicenseDesignRules",
    "LicenseRules",
    "LogWriter",
    "OffPolicyRules",
    "PayRules",
    "Report",
    "RunError",
    "Verdict",
    "__version__",
    "run_check",
    "run_plan",
    "to_json",
    "write_report",
]

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"auditcli.{module}"), name)
        raise AttributeError(f"module 'auditcli' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__

"""The signed log format, `auditcli/1`."""

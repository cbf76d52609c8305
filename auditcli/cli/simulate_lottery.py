"""`simulate lottery`."""

from auditcli.parameters.lottery import LotteryOptions


def lottery(options: LotteryOptions) -> None:
    """Simulate auctions whose reserve price is learned, with audits drawn by lottery."""

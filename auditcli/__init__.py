"""Audit platforms that pay people under adaptive, randomised contracts."""

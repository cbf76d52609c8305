"""Simulated platforms with known answers, for samples and calibration."""

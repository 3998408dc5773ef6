"""Frozen records of what a solve found."""

"""Recordings, metrics, reports and gain files."""

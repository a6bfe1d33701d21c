"""Metrics, uncertainty, figures and reports. Nothing here knows which method made the calls."""

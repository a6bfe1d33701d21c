"""Worlds, cohorts, pedigrees and degradation."""

"""Simulate, run and score local ancestry inference."""

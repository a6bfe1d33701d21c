"""Inheritance, relatedness and phase, as pure functions of the core types."""

"""Ancestry Composition (Durand, Do, Wilton et al.)."""

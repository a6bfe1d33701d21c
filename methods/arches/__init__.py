"""ARCHes (Noto et al.)."""

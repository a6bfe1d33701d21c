"""Threads, compilation, outside programs, progress, costs and limits. It knows no genetics."""

"""Adapters for programs that the user has installed. None of them is shipped."""

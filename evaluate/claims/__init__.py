"""The papers' claims, the rules that decide them, and their report."""

"""The data types that every layer shares, their errors, and allele counts."""

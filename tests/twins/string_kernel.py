def shared_kmers(a, b):
    """Equation 3: every k-mer at every position."""
    a, b = list(a), list(b)
    return sum(
        a[start:stop] == b[start:stop]
        for start in range(len(a))
        for stop in range(start + 1, len(a) + 1)
    )

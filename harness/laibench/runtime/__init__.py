"""Threads, compilation, outside programs, progress, costs and limits. It knows no genetics."""

# Set to 1 before a BLAS loads, these keep it on one thread.
BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")

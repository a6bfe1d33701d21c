"""Our SVM solver beside libsvm, and the pair HMM beside the same source in plain numba."""

import inspect
import re
from types import SimpleNamespace

import numba
import numpy as np
from sklearn.svm import SVC

from laibench.core.genotypes import pack
from laibench.methods import pair_hmm_kernels
from laibench.methods.composition.classifier import fit_classifiers
from laibench.methods.composition.string_kernel import References
from laibench.methods.simd import LANES, empty_lanes, padded
from laibench.runtime import jit
from laibench.runtime.parallel import using_jobs
from tests.benchmarks.kernels import nanoseconds
from tests.benchmarks.timing import header, row
from tests.toys import drifted_haplotypes

FITS = 6


def without_intrinsics(module):
    """The module compiled again with one lane, which is a plain float32."""
    plain = numba.njit(**jit._OPTIONS | {"cache": False})
    inlined = numba.njit(**jit._OPTIONS | {"cache": False}, forceinline=True, _nrt=True)
    names = {
        "LANES": 1,
        "lanes": plain(lambda array: array.reshape(array.shape[:-1])),
        "splat": np.float32,
        "kernel": plain,
        "inlined": inlined,
        "__name__": __name__,
    }
    source = inspect.getsource(module)
    exec(
        re.sub(r"from laibench\.\w+\.(simd|jit) import (\([^)]*\)|.*)", "", source),
        names,
    )
    return SimpleNamespace(**names)


def pair_hmm(module, populations):
    emissions = np.random.default_rng(0).random((500, 2, 2, populations, module.LANES), "f4")
    arguments = (
        emissions[:, 0].copy(),
        emissions,
        np.arange(500) == 0,
        *(np.full((populations, module.LANES), value, "f4") for value in (1 / populations, 0.05)),
        np.full((1, module.LANES), 0.2, "f4"),
        np.empty((500, populations, populations, module.LANES), "f4"),
        np.empty((500, 2, populations, module.LANES), "f4"),
    )
    both_ways = nanoseconds(lambda: module.backward(*arguments, module.forward(*arguments), True))
    return both_ways / module.LANES


def lead_over_libsvm(haplotypes):
    """Six fits between two similar populations. Only libsvm is given its Gram matrices."""
    second = np.random.default_rng(1).random(len(haplotypes)) < 0.3 + 0.4 * haplotypes[:, 50]
    bits, population = pack(haplotypes[np.argsort(second)]), np.sort(second)
    references = References.of(bits, slice(0, haplotypes.shape[1]), population)
    seen = [np.flatnonzero(np.arange(len(bits)) % (FITS - 1) != fit) for fit in range(FITS)]
    rows = len(references.population)
    gram = references.compare(references.leaves, empty_lanes(rows, padded(rows) // LANES))
    gram = gram.reshape(rows, -1).astype(float)
    fits = [(gram[np.ix_(*[references.row_of[each]] * 2)], population[each]) for each in seen]
    theirs = nanoseconds(lambda: [SVC(kernel="precomputed", tol=0.01).fit(*fit) for fit in fits])
    return theirs / nanoseconds(fit_classifiers, references, seen, 1, 0.01, False)


def main(scratch):
    rng = np.random.default_rng(0)
    haplotypes = drifted_haplotypes(rng, 1600, np.full(120, 0.3)).astype(np.int8)
    plain = without_intrinsics(pair_hmm_kernels)
    header("work", "times faster than plain numba", "than libsvm")
    with using_jobs(1):
        for count in (3, 16):
            lead = pair_hmm(plain, count) / pair_hmm(pair_hmm_kernels, count)
            row(f"pair HMM, {count} populations", lead, "")
        for count in (100, 400, 1600):
            row(f"six SVMs, {count} haplotypes", "", lead_over_libsvm(haplotypes[:count]))

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from laibench.core.genotypes import Genotypes
from laibench.core.panel import Panel
from laibench.genetics.kinship import related_pairs
from tests.toys import even_sites
from tests.twins.kinship import shared_cm


@given(st.integers(0, 2**32))
def test_shared_length_agrees_with_a_walk_along_the_sites(seed):
    rng, sites = np.random.default_rng(seed), even_sites(3000, 120)
    alleles = (rng.random((10, 3000)) < rng.uniform(0.2, 0.8, 3000)).astype(np.int8)
    for donor, heir in ((0, 2), (4, 6)):
        start = rng.integers(1500)
        alleles[heir, start : start + 1500] = alleles[donor, start : start + 1500]
    alleles ^= rng.random(alleles.shape) < 0.002
    people = Genotypes.from_alleles(sites, list("abcde"), alleles)
    found = {kin[:2]: kin.shared_cm for kin in related_pairs(Panel.labelled(people, "AAAAA"), True)}
    dosages, frequency = people.dosages(), alleles.mean(axis=0)
    expected = {
        pair: shared_cm(*dosages[list(pair)], frequency, sites.cm)
        for pair in combinations(range(5), 2)
    }
    assert found == pytest.approx({pair: cm for pair, cm in expected.items() if cm > 20})
    assert found

"""A genome of many short contigs, as a draft assembly has."""

import numpy as np

from laibench.core.genotypes import Genotypes
from laibench.formats.vcf_writer import write_genotypes
from tests.toys import drifted_haplotypes, even_sites


def write_contigs(folder, count, sites_each=60):
    """Writes panel.vcf.gz and panel.tsv, of two populations, and query.vcf.gz of four others."""
    rng = np.random.default_rng(1)
    sites = even_sites(sites_each, 1, [f"scaffold{n}" for n in range(count)])
    frequency = rng.uniform(0.1, 0.9, len(sites))
    alleles = np.vstack([drifted_haplotypes(rng, 28, frequency) for _ in "AB"]).astype(np.int8)
    names = [f"{population}{n:02d}" for population in "AB" for n in range(14)]
    everybody, in_panel = Genotypes.from_alleles(sites, names, alleles), np.arange(28) % 14 < 12
    folder.mkdir(exist_ok=True)
    write_genotypes(folder / "panel.vcf.gz", everybody.take_people(np.flatnonzero(in_panel)))
    write_genotypes(folder / "query.vcf.gz", everybody.take_people(np.flatnonzero(~in_panel)))
    (folder / "panel.tsv").write_text("".join(f"{name}\t{name[0]}\n" for name in names))
    return folder

"""Judging a batch of people against a panel's profile, and marking their calls."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from laibench.core.arrays import Arrays, BoolArray, FloatArray, IntArray, UIntArray, normalised
from laibench.core.calls import Calls
from laibench.core.errors import InputError
from laibench.core.gaps import find_gaps, in_order, replace_gaps
from laibench.core.genotypes import MISSING, Genotypes, haplotypes_of
from laibench.core.records import record
from laibench.core.sex import doubled_x, men
from laibench.core.sites import Sites
from laibench.genetics.kinship import KinSearch
from laibench.methods.screening.faults import FAULTS, fault_evidence, faults_shown
from laibench.methods.screening.flags import (
    MOSTLY_MISSING,
    NO_DATA,
    POOR_FIT,
    REFERENCE,
    REFERENCE_CHILD,
    REFERENCE_KIN,
    UNLABELLED,
    UNLABELLED_KIN,
)
from laibench.methods.screening.profile import PanelProfile
from laibench.methods.screening.residuals import regions_of, residuals

# A poor fit is beyond chance, and also large: about that of a population 0.025 away in Fst.
_DEVIATIONS, _LEAST_EXCESS = 4.5, 0.1
# The least spread, times the root of the number of markers: that of unlinked ones.
_UNLINKED_SPREAD = 1.5
_CAUSES = (
    "be filled with REF, as when a merge or a conversion writes 0/0 where nothing was genotyped. "
    "Make the file again with those genotypes missing (./.), or without those sites",
    "have 0 and 1 exchanged (inverted), as when a conversion codes by the major allele, or swaps "
    "REF and ALT but not the genotypes. Make the file again, keeping the allele order (in PLINK 1, "
    "with --keep-allele-order)",
)


@record
class Screening:
    """What the check found in a batch of people, who are on the first axis.

    missing: the share of the model's alleles that a person lacks, on the query's chromosomes.
    fit: 1 for a typical held-out reference and lower for a worse fit; NaN if it cannot be judged.
    flags: every reason for doubt.
    match: the known person whom they duplicate or are closest to, if any.
    gaps: where they get no calls, as in `Calls`.
    fault_gains, fault_markers: from `fault_evidence`, for the genome and each of `regions`.
    male: who has one X.
    """

    samples: tuple[str, ...]
    missing: FloatArray
    fit: FloatArray
    flags: tuple[tuple[str, ...], ...]
    match: tuple[str, ...]
    gaps: IntArray
    regions: tuple[str, ...]
    fault_gains: FloatArray
    fault_markers: FloatArray
    male: BoolArray

    def has(self, *flags: str) -> BoolArray:
        """Whether each person has any of `flags`."""
        return np.array([not set(own).isdisjoint(flags) for own in self.flags])

    def flagged(self, flag: str, who: BoolArray) -> "Screening":
        """With one more flag on some people."""
        pairs = zip(self.flags, who, strict=True)
        return replace(self, flags=tuple((*own, flag) if adds else own for own, adds in pairs))

    def _joined_flags(self) -> tuple[str, ...]:
        return tuple(map("; ".join, self.flags))

    def apply_to(self, calls: Calls) -> Calls:
        """The same people's calls, with their gaps, flags and poor fits."""
        # The method saw any faulty genotypes, and took them for tracts.
        dates = calls.dates and calls.dates.without(self.has(*FAULTS, NO_DATA))
        calls = replace(calls, flags=self._joined_flags(), poor_fit=self.has(POOR_FIT), dates=dates)
        return calls.with_gaps(self.gaps)

    def columns(self) -> Arrays:
        """Those of people.tsv."""
        columns = {"sample": self.samples, "missing": self.missing, "fit": self.fit}
        columns |= {"flag": self._joined_flags(), "match": self.match}
        return {name: np.array(values) for name, values in columns.items()}


class ChromosomeSummary(NamedTuple):
    """All that the check needs of one chromosome of a batch, so that its genotypes can go."""

    sites: Sites
    at_markers: IntArray
    missing: UIntArray
    gaps: IntArray
    male: BoolArray


class Screener:
    """Checks batches of people, one chromosome at a time.

    Without a `profile`, only missing data are found, and `references` by their names.
    """

    def __init__(
        self, profile: PanelProfile | None, references: Sequence[str] = (), seeks_kin: bool = True
    ) -> None:
        self._profile, self._references = profile, frozenset(references)
        self._seeks_kin = seeks_kin
        self._spans: dict[str, slice] = {}
        if profile is not None:
            self._markers = profile.references.genotypes.sites
            names = enumerate(self._markers.chromosomes)
            self._spans = {name: self._markers.span(number) for number, name in names}

    @cached_property
    def _kin_search(self) -> KinSearch:
        assert self._profile is not None
        return KinSearch(self._profile.references, self._profile.unlabelled)

    def summarise(self, query: Genotypes) -> ChromosomeSummary:
        """Take in one chromosome, which must be on the model's sites."""
        at_markers: IntArray = np.zeros((2 * len(query), 0), np.int8)
        if span := self._spans.get(query.sites.chromosomes[0]):
            index = np.searchsorted(query.sites.position, self._markers.position[span])
            at_markers = query.take_sites(index).alleles()
        lacking = doubled_x(query).missing_or_zeros()
        missing = np.bitwise_count(lacking).reshape(len(query), -1).sum(axis=1)
        return ChromosomeSummary(query.sites, at_markers, missing, find_gaps(query), men(query))

    def _on_markers(
        self, samples: tuple[str, ...], summaries: Sequence[ChromosomeSummary]
    ) -> Genotypes:
        alleles = np.full((2 * len(samples), len(self._markers)), MISSING, np.int8)
        for summary in summaries:
            if span := self._spans.get(summary.sites.chromosomes[0]):
                alleles[:, span] = summary.at_markers
        return Genotypes.from_alleles(self._markers, samples, alleles)

    def _matches(self, people: Genotypes) -> list[tuple[str, str]]:
        """Each person's flag and match. References come first, then duplicates."""
        assert self._profile is not None
        references, search = len(self._profile.references.population), self._kin_search
        flags = (
            (UNLABELLED_KIN, UNLABELLED_KIN, UNLABELLED),
            (REFERENCE_KIN, REFERENCE_CHILD, REFERENCE),
        )
        matches = [("", "")] * len(people)
        pairs = search.close_kin(people)
        for kin in sorted(pairs, key=lambda k: (k.second < references, k.duplicate, k.shared_cm)):
            flag = flags[kin.second < references][2 if kin.duplicate else kin.parent_and_child]
            matches[kin.first] = flag, search.samples[kin.second]
        return matches

    def judge(self, samples: tuple[str, ...], summaries: Sequence[ChromosomeSummary]) -> Screening:
        """Judge people from the chromosomes on which they are called, in that order."""
        count, profile = len(samples), self._profile
        fit, poor = np.full(count, np.nan), np.zeros(count, bool)
        matches = [(REFERENCE, name) if name in self._references else ("", "") for name in samples]
        regions: tuple[str, ...] = ()
        gains: FloatArray = np.zeros((count, 1, len(FAULTS)))
        markers: FloatArray = np.zeros((count, 1))
        if profile is not None:
            people = self._on_markers(samples, summaries)
            found = residuals(people, profile.frequencies, profile.references.sizes)
            regions = regions_of(self._markers)[0]
            matches = self._matches(people) if self._seeks_kin else matches
            gains, markers = fault_evidence(found.spectrum)
            fit = normalised(found.markers + 1e-9) @ profile.usual_misfit / found.misfit
            spread = max(profile.spread * np.sqrt(len(self._markers)), _UNLINKED_SPREAD)
            by_chance = _DEVIATIONS * spread / np.sqrt(markers[:, 0].clip(1))
            poor = fit * (1 + np.maximum(by_chance, _LEAST_EXCESS)) < 1
        faults = faults_shown(gains, markers, 1)
        gaps = _all_gaps(summaries, regions, faults)
        sites = sum(len(summary.sites) for summary in summaries)
        missing = np.sum([summary.missing for summary in summaries], axis=0) / (2 * sites)
        uncalled = np.bincount(gaps[:, 0] // 2, gaps[:, 2] - gaps[:, 1], count) == 2 * sites
        flags = []
        for person in range(count):
            shown = [FAULTS[fault] for fault in np.unique(faults[person]) if fault >= 0]
            if not shown and uncalled[person]:
                shown.append(NO_DATA)
            elif missing[person] > 0.5:
                shown.append(MOSTLY_MISSING)
            if poor[person] and not uncalled[person]:
                shown.append(POOR_FIT)
            flags.append((*shown, *filter(None, matches[person][:1])))
        names = tuple(name for _, name in matches)
        male = np.any([summary.male for summary in summaries], axis=0)
        return Screening(
            samples, missing, fit, tuple(flags), names, gaps, regions, gains, markers, male
        )

    def screen(self, people: Genotypes) -> Screening:
        """Judge people who are held whole."""
        numbers = range(len(people.sites.chromosomes))
        return self.judge(people.samples, [self.summarise(people.chromosome(n)) for n in numbers])


def _all_gaps(
    summaries: Sequence[ChromosomeSummary], regions: tuple[str, ...], faults: IntArray
) -> IntArray:
    """The gaps of all chromosomes end to end. A faulty chromosome is one gap."""
    column = {name: number for number, name in enumerate(regions, 1)}
    # A fault that a few chromosomes account for leaves the others their calls.
    shown = (faults[:, 1:] >= 0).sum(axis=1)
    everywhere = (faults[:, 0] >= 0) & ((shown == 0) | (2 * shown > len(regions)))
    parts, offset = [], 0
    for summary in summaries:
        here = column.get(summary.sites.chromosomes[0])
        faulty = everywhere if here is None else everywhere | (faults[:, here] >= 0)
        rows = haplotypes_of(np.flatnonzero(faulty))
        whole = np.column_stack([rows, 0 * rows, 0 * rows + len(summary.sites)])
        parts.append(replace_gaps(summary.gaps, whole) + np.array([0, offset, offset]))
        offset += len(summary.sites)
    return in_order(np.concatenate(parts))


def refuse_faulty(screenings: Sequence[Screening], where: str) -> None:
    """Raise InputError if most of these people show one fault, anywhere in the genome."""
    gains = np.concatenate([each.fault_gains for each in screenings])
    markers = np.concatenate([each.fault_markers for each in screenings])
    # The lower median, so that one poor sample of two does not stop the other.
    typical = np.quantile(gains, 0.5, axis=0, method="lower")
    faults = faults_shown(typical, np.median(markers, axis=0), len(gains))
    if (faults >= 0).any():
        regions = np.array(screenings[0].regions)[faults[1:] >= 0]
        regions = regions[regions != ""]
        place = f" on chromosome {regions[0]}" if 0 < len(regions) < len(faults) / 2 else ""
        fault = faults[(faults >= 0).argmax()]
        raise InputError(
            f"{where}: the genotypes{place} do not match the references' allele frequencies in a "
            f"way that no ancestry explains. Many sites seem to {_CAUSES[fault]}."
        )

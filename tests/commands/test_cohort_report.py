"""What `infer` says of a cohort, and the karyograms."""

import base64
import json
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from laibench import api
from laibench.core.errors import InputError
from laibench.core.genotypes import Genotypes
from laibench.core.hierarchy import Hierarchy
from laibench.evaluate.report.style import population_colours
from laibench.formats.paintings import read_paintings
from tests.benchmarks.bred import pulse
from tests.toys import PARENTS, POPULATIONS, laibench, renamed, toy, with_alleles

AWKWARD = {"East": '<b>&"x', "South": "=1+1", "West": "_$a|b_$"}
PEOPLE = ("<img src=x>", "007", "../up", '"quoted"', "q", "q0")
DATES = ["generations", "generations_low", "generations_high"]


@pytest.fixture(scope="module")
def model(toy_files):
    @cache
    def train(method="painter", awkward=False):
        panel = toy().panel
        labels = pd.DataFrame({"sample": panel.genotypes.samples, "population": panel.labels})
        labels["region"] = labels["population"].map(PARENTS)
        labels = labels.replace(AWKWARD) if awkward else labels
        return api.train(
            method, reference=panel.genotypes, labels=labels, map=toy_files / "map.tsv", seed=2
        )

    return train


def bred(*groups):
    """Each group is a number of people, their generations, and their shares of East and South."""
    panel, rng = toy().everybody, np.random.default_rng(5)
    founders = {name: 40 * number + np.arange(22, 40) for number, name in enumerate(POPULATIONS)}
    alleles = np.vstack(
        [
            pulse(panel.genotypes, founders, {"East": east, "South": 1 - east}, age, size, rng)[1]
            for size, age, east in groups
        ]
    )
    samples = [f"p{number}" for number in range(len(alleles) // 2)]
    return Genotypes.from_alleles(panel.genotypes.sites, samples, alleles)


def page(folder):
    return (folder / "report.html").read_text("utf-8")


def test_a_cohort_is_dated_and_its_files_agree(model, tmp_path):
    found = api.infer(model(), query=bred((100, 30, 0.4)), out=tmp_path)
    cohort = json.loads((tmp_path / "cohort.json").read_text())
    assert cohort == found.cohort
    assert cohort["generations_low"] < 30 < cohort["generations_high"]
    assert cohort["one_pulse_fits"] is True
    assert cohort["proportions_low"]["East"] < 0.4 < cohort["proportions_high"]["East"]
    people = pd.read_csv(tmp_path / "people.tsv", sep="\t")
    pd.testing.assert_frame_equal(people[DATES], found.people[DATES])
    assert (people["generations_low"] < people["generations_high"]).mean() > 0.9
    assert f"about {cohort['generations']:.0f} generations ago" in page(tmp_path)
    assert page(tmp_path).count("<img") == 5


def test_groups_with_different_histories_are_not_one_pulse(model):
    cohort = api.infer(model(), query=bred((40, 30, 0.2), (40, 30, 0.8))).cohort
    assert cohort["one_pulse_fits"] is False
    assert "One pulse does not fit" in cohort["note"]


def test_unadmixed_people_get_no_date(model, tmp_path):
    found = api.infer(model(), query=bred((15, 2, 0), (15, 2, 1)), out=tmp_path)
    assert [found.cohort[key] for key in DATES] == [None] * 3
    assert found.people["generations"].isna().mean() > 0.9
    assert "There is no reliable date" in page(tmp_path)


def test_somebody_without_data_is_named_and_changes_nothing(model, tmp_path):
    query = bred((101, 30, 0.4))
    alleles = query.alleles()
    alleles[:2] = -1
    found = api.infer(model(), query=with_alleles(query, alleles), out=tmp_path)
    assert found.people.loc[0, DATES].isna().all()
    assert found.cohort == api.infer(model(), query=query.take_people(np.arange(1, 101))).cohort
    assert "too few genotypes to be called: p0" in page(tmp_path)


@pytest.mark.parametrize("method", ["painter", "arches"])
def test_one_person_gets_a_report(model, tmp_path, method):
    found = api.infer(model(method), query=toy().query.take_people(np.arange(1)), out=tmp_path)
    assert "Local ancestry of q00" in page(tmp_path)
    assert not re.search(r"\bnan\b", re.sub('src="[^"]*"', "", page(tmp_path)))
    shares = [found.cohort[f"proportions{end}"]["East"] for end in ("_low", "", "_high")]
    assert shares == sorted(shares)


def test_the_report_does_not_grow_with_the_cohort(model, tmp_path, monkeypatch):
    monkeypatch.setattr("laibench.evaluate.cohort.genome._MOST_PEOPLE", 300)
    few = bred((300, 10, 0.4))
    many = Genotypes.join_people([renamed(few, [f"{n}{s}" for s in few.samples]) for n in "abcd"])
    for name, query in (("few", few), ("many", many)):
        api.infer(model(), query=query, out=tmp_path / name)
    assert len(page(tmp_path / "many")) < 1.2 * len(page(tmp_path / "few")) < 500_000
    assert "From 300 evenly spaced people" in page(tmp_path / "many")


def test_no_report_imports_no_plotting_library(toy_files, model, tmp_path):
    model().save(tmp_path / "model")
    words = ["infer", "model", "--query", toy_files / "query.vcf.gz", "--no-report"]
    python = [sys.executable, "-X", "importtime", "-m", "laibench"]
    done = subprocess.run([*python, *words], cwd=tmp_path, capture_output=True, text=True)
    assert (tmp_path / "calls/cohort.json").exists()
    assert not (tmp_path / "calls/report.html").exists()
    assert "numba" in done.stderr
    assert not re.search("matplotlib|seaborn|jinja2", done.stderr)


@pytest.fixture(scope="module")
def awkward(model, tmp_path_factory):
    query = renamed(toy().query.take_people(np.arange(len(PEOPLE))), PEOPLE)
    return api.infer(model(awkward=True), query=query, out=tmp_path_factory.mktemp("awkward"))


def test_names_stay_text(awkward):
    html = page(awkward.folder)
    assert "<b>" not in html
    assert "<img src=x" not in html
    bars = base64.b64decode(re.findall('base64,([^"]*)', html)[0])
    assert {*AWKWARD.values(), *PEOPLE} <= set(ElementTree.fromstring(bars).itertext())


def test_each_name_finds_its_own_tracts(awkward):
    tracts = awkward.tracts
    length = (tracts["last_bp"] - tracts["first_bp"] + 1).groupby(
        [tracts["sample"].astype(str), tracts["population"].astype(str)]
    )
    for name in PEOPLE:
        (painting,) = read_paintings(awkward.folder, [name])
        own = painting.tracts
        found = (own["last_bp"] - own["first_bp"] + 1).groupby(own["population"]).sum()
        assert found.to_dict() == length.sum()[name].to_dict()
        assert len(painting.confidence) == 2 * len(awkward.windows)


def test_a_karyogram_stays_in_its_folder_and_replaces_nothing(awkward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert laibench("karyogram", awkward.folder, "../up").returncode == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == ["___up.png", "___up.svg"]
    assert api.karyogram(awkward.folder, "../up") == (Path("___up.svg"), Path("___up.png"))
    with pytest.raises(InputError, match="this exists"):
        api.karyogram(awkward.folder, "007", out="___up.png")
    with pytest.raises(InputError, match="no calls for '7'"):
        api.karyogram(awkward.folder, "7")
    with pytest.raises(InputError, match="not a finished folder"):
        api.karyogram(tmp_path, "007")


def test_a_karyogram_reads_sorted_tracts_and_refuses_damaged_files(awkward, tmp_path):
    folder = shutil.copytree(awkward.folder, tmp_path / "calls")
    before, path = read_paintings(folder, ["007"])[0], folder / "phase_corrected_tracts.tsv"
    head, *rows = path.read_text().splitlines()
    path.write_text("\r\n".join([head, *sorted(rows, key=lambda row: row.split("\t")[2])]))
    assert len(read_paintings(folder, ["007"])[0].tracts) == len(before.tracts)
    for file, content in (("posteriors.parquet", "PAR1"), (path.name, f"{head}\n007\t0\t1\t5")):
        (folder / file).write_text(content)
        with pytest.raises(InputError, match="changed after"):
            api.karyogram(folder, "007", out=tmp_path / "figure")


def test_a_karyogram_shows_each_ancestry_and_fades_doubt(model, tmp_path):
    found = api.infer(model(), query=toy().query, out=tmp_path / "calls", report=False)
    colours = population_colours(Hierarchy.over(POPULATIONS, PARENTS))

    def areas(posterior):
        path = found.folder / "posteriors.parquet"
        pd.read_parquet(path).assign(**{f"P({n})": posterior for n in POPULATIONS}).to_parquet(path)
        png = api.karyogram(found.folder, "q00", out=tmp_path / str(posterior))[1]
        pixels = imread(png)[..., :3]
        return np.array([(abs(pixels - colours[n]) < 0.01).all(-1).sum() for n in POPULATIONS])

    sure, shares = areas(1.0), found.proportions["proportion"][:3].to_numpy()
    assert sure / sure.sum() == pytest.approx(shares, abs=0.03)
    assert areas(0.6).sum() < 0.02 * sure.sum()

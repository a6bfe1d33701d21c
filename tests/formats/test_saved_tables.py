"""Tables as people and spreadsheets save them give the same result as clean ones."""

import numpy as np
import pytest

from laibench.core.errors import InputError
from laibench.formats.ancestry import read_ancestry
from laibench.formats.fam import read_fam
from laibench.formats.labels import read_hierarchy, read_labels
from laibench.formats.maps import read_map
from tests.toys import rows_of

SPELLINGS = ["São Tomé", "Sa\u0303o Tome\u0301", "São\u00a0Tomé", '"São Tomé"']


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "file.txt").write_text(text, "utf-8")
        return tmp_path / "file.txt"

    return save


@pytest.mark.parametrize("name", SPELLINGS)
def test_names_that_look_the_same_are_the_same(saved, name):
    labels = read_labels(saved(f'a\tSão Tomé\n"q\t{name}\n'), ["a", '"q'])
    assert labels.population == {"a": "São Tomé", '"q': "São Tomé"}
    assert read_hierarchy(saved(f"{name}\tAfrica\n"), ["São Tomé"]) == {"São Tomé": "Africa"}
    tracts = read_ancestry(saved(f"a\t0\t1\t0\t9\tSão Tomé\na\t0\t1\t10\t20\t{name}\n"))
    assert rows_of(tracts) == [("a", 0, "1", 1, 20, "São Tomé")]


def test_a_hierarchy_follows_its_headings_and_ignores_letter_case(saved):
    path = saved("Parent,Child\nAfrica,yri\nafrica,LWK\nWorld,AFRICA\n")
    assert read_hierarchy(path, ["YRI", "LWK"]) == {
        "YRI": "Africa",
        "LWK": "Africa",
        "Africa": "World",
    }


def test_a_hierarchy_whose_spaces_split_a_name_is_refused(saved):
    with pytest.raises(InputError, match="line 2: a name holds a space"):
        read_hierarchy(saved("YRI Africa\nSão Tomé Africa\n"), ["YRI", "São Tomé"])


def test_rfmix_columns_are_found_by_heading(saved):
    text = "#Subpopulation order/codes: A=0 B=1\np.1,p.0,epos,spos,#chm,note\n1,0,40,1,2,fine\n"
    assert rows_of(read_ancestry(saved(text))) == [
        ("p", 0, "2", 1, 40, "A"),
        ("p", 1, "2", 1, 40, "B"),
    ]


@pytest.mark.parametrize("mark", [",", ".", " "])
def test_a_plink_map_with_grouped_thousands(saved, mark):
    text = f"1\trs1\t0.125\t1{mark}000{mark}000\n1\trs2\t1.125\t2{mark}000{mark}000\n"
    assert read_map([saved(text)]).cm_at("1", np.array([1.5e6])) == [0.625]


def test_a_pedigree_may_have_a_title(saved):
    pedigree = read_fam(saved("Our trio\nf\ta\t0\t0\nf\tb\t0\t0\nf\tc\ta\tb\n"))
    assert pedigree.parents[2].tolist() == [0, 1]

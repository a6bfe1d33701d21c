"""The docs' examples, and their lists of settings."""

import re
import tomllib
from pathlib import Path

import pytest

from laibench import api
from laibench.methods.registry import BUILT_IN, find_method
from laibench.studies.study import parse_study
from tests.toys import toy_study

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def examples(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples("python.md", "python")), {})
    assert (tmp_path / "results/report.html").exists()


def test_the_example_method_runs_from_an_entry_point(toy_files, tmp_path, monkeypatch):
    (tmp_path / "my_module.py").write_text(examples("own-method.md", "python")[0], "utf-8")
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text(
        "[laibench.methods]\nmine = my_module:Frequencies\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    results = api.run(
        toy_study(toy_files, methods={"mine": {"window": 40}}), out=tmp_path / "out", jobs=1
    )
    assert results.people["diploid_concordance"].mean() > 0.6


@pytest.mark.parametrize("name", ["studies.md", "own-method.md"])
def test_the_example_studies_are_valid(name):
    assert parse_study(tomllib.loads(examples(name, "toml")[0]), name).tunes


@pytest.mark.parametrize("method", BUILT_IN)
def test_every_setting_is_documented_with_its_default(method):
    for key, value in (
        find_method(method).settings_type().model_dump(exclude={"preset", "pi"}).items()
    ):
        shown = f"{value:g}" if isinstance(value, float) else str(value).lower()
        shown = "from the panel" if value is None else shown
        assert f"| `{key}` | {shown} |" in page(f"{method}.md")


def test_links_between_pages_lead_somewhere():
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("reports/**/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text("utf-8")):
            assert (path.parent / target).exists(), (path, target)


@pytest.mark.parametrize("method", BUILT_IN)
def test_the_functions_that_a_methods_page_names_exist(method):
    named = re.findall(r"`([\w./]+\.py)`: ((?:`\w+`,? ?)+)", page(f"{method}.md"))
    assert len(named) > 5
    for file, functions in named:
        paths = [ROOT / folder / file for folder in ("methods", "tests/twins")]
        source = "".join(path.read_text("utf-8") for path in paths if path.exists())
        assert all(f"def {name}(" in source for name in re.findall(r"\w+", functions)), file

"""No command overwrites its input, or a file that the user changed."""

import json
import os
import shutil

import pytest

from laibench import api
from laibench.formats.folder import output_folder, revising_folder
from tests.toys import toy_study


def write(folder, inputs=(), text="ours"):
    with output_folder(folder, "run", inputs) as draft:
        (draft.path / "figures").mkdir()
        for name in ("table.csv", "report.md", "figures/a.svg"):
            (draft.path / name).write_text(text)


def redraw(folder, text="redrawn"):
    with revising_folder(folder, "run") as draft:
        (draft / "report.md").write_text(text)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def without_checksums(folder):
    """As laibench 0.1 left it, a minute ago."""
    manifest = json.loads((folder / "manifest.json").read_text())
    kept = {key: value for key, value in manifest.items() if "sha256" not in key}
    (folder / "manifest.json").write_text(json.dumps(kept))
    then = (folder / "manifest.json").stat().st_mtime - 60
    for path in contents(folder):
        os.utime(path, (then, then))


@pytest.fixture
def out(tmp_path):
    write(tmp_path / "out")
    return tmp_path / "out"


@pytest.mark.parametrize("name", ["table.csv", "figures/a.svg", "manifest.json"])
def test_a_changed_file_is_kept_whatever_its_size_and_date(out, name):
    status = (out / name).stat()
    (out / name).write_text(
        (out / name).read_text().replace("ours", "mine").replace("true", "1234")
    )
    os.utime(out / name, ns=(status.st_atime_ns, status.st_mtime_ns))
    before = contents(out)
    with pytest.raises(api.InputError, match=f"{name} changed"):
        write(out)
    assert contents(out) == before


def test_a_change_made_during_the_run_is_kept(out):
    with pytest.raises(api.InputError, match="changed"), output_folder(out, "run"):
        (out / "table.csv").write_text("mine")
    assert (out / "table.csv").read_text() == "mine"


def test_a_copied_or_thinned_folder_is_replaced(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    (copy / "report.md").unlink()
    write(copy, text="new")
    assert (copy / "table.csv").read_text() == "new"


def test_a_run_killed_while_its_files_move_can_be_run_again(out, monkeypatch):
    def killed(*places):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("laibench.formats.folder._move", killed)
        with pytest.raises(KeyboardInterrupt):
            write(out, text="second")
    write(out, text="third")
    assert (out / "table.csv").read_text() == "third"


def test_a_linked_folder_and_a_hidden_one_of_the_users_are_kept(out, tmp_path):
    (out / "figures").rename(tmp_path / "paper")
    (out / "figures").symlink_to(tmp_path / "paper")
    (out / ".my-notes.partial").mkdir()
    (out / ".my-notes.partial/a").write_text("mine")
    with pytest.raises(api.InputError, match=r"my-notes.*figures"):
        write(out)


def test_an_input_is_known_through_a_link(out, tmp_path):
    (tmp_path / "link").symlink_to(out / "table.csv")
    with pytest.raises(api.InputError, match="input is inside"):
        write(out, {"source": {"panel": ["GRCh38", "x" * 5000, tmp_path / "link"]}})


def test_simulate_does_not_replace_its_own_panel(toy_files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api.simulate(toy_study(toy_files), jobs=1)
    before = contents(tmp_path)
    with pytest.raises(api.InputError, match=r"reference\.vcf\.gz: this input"):
        api.simulate(panel="simulated/reference.vcf.gz", labels=toy_files / "panel.tsv", jobs=1)
    assert contents(tmp_path) == before


def test_a_folder_without_checksums_is_replaced_unless_changed(out):
    without_checksums(out)
    write(out)
    without_checksums(out)
    (out / "table.csv").write_text("mine")
    with pytest.raises(api.InputError, match=r"table\.csv changed"):
        write(out)
    redraw(out)  # The manifest is now newer than the change, which must not be forgotten.
    with pytest.raises(api.InputError, match=r"table\.csv changed"):
        write(out)


def test_a_redrawn_folder_is_still_ours(out):
    redraw(out)
    redraw(out, "again")
    write(out)
    assert (out / "report.md").read_text() == "ours"


def test_redrawing_without_checksums_moves_a_doubtful_file_aside(out):
    without_checksums(out)
    (out / "report.md").write_text("mine")
    redraw(out)
    assert (out / "report.md").read_text() == "redrawn"
    assert [path.read_text() for path in out.glob("earlier-*/*")] == ["mine"]


def test_report_keeps_an_edited_report(toy_files, tmp_path):
    api.run(toy_study(toy_files), out=tmp_path, jobs=1)
    (tmp_path / "notes.txt").write_text("mine")
    api.report(str(tmp_path), jobs=1)
    (tmp_path / "report.md").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(api.InputError, match=r"report\.md changed"):
        api.report(tmp_path, jobs=1)
    assert contents(tmp_path) == before

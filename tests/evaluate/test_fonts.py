"""Names in scripts that matplotlib's own font lacks."""

import warnings

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.font_manager import fontManager

from laibench.evaluate.report import fonts
from laibench.evaluate.report.style import as_files, panels, styled


@pytest.fixture(autouse=True)
def only_our_font(monkeypatch):
    ours = [font for font in fontManager.ttflist if font.name == fonts.FONT or "Last" in font.name]
    monkeypatch.setattr(fontManager, "ttflist", ours)
    fonts._family_with.cache_clear()
    yield
    fonts._family_with.cache_clear()


def drawn(name):
    """The files of a figure with `name` in every kind of place, and the PNG's missing glyphs."""
    with styled():
        figure, axes = panels(1, 2, 2, sharey=True)
        axes[0, 0].plot([0, 1], label=name)
        axes[0, 0].set_yticks([0, 1], [name, "Français"])
        axes[0, 0].set_title(name)
        figure.legend()
        files = as_files(figure)
        with warnings.catch_warnings(record=True, action="always") as missing:
            figure.draw_without_rendering()
    return files, axes[0, 0], missing


def test_without_a_font_the_png_has_latin_letters_and_the_svg_the_name():
    files, panel, missing = drawn("汉族")
    assert [label.get_text() for label in panel.get_yticklabels()] == ["HanZu", "Français"]
    assert (panel.get_title(), missing) == ("HanZu", [])
    assert files["svg"].decode().count(">汉族<") == 3


def test_an_installed_font_is_used(tmp_path):
    builder, empty = FontBuilder(1000), TTGlyphPen(None).glyph()
    builder.setupGlyphOrder([".notdef", "han"])
    builder.setupCharacterMap({ord("汉"): "han"})
    builder.setupGlyf({".notdef": empty, "han": empty})
    builder.setupHorizontalMetrics({".notdef": (500, 0), "han": (1000, 0)})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "One Glyph", "styleName": "Regular"})
    builder.setupOS2(usWeightClass=400)
    builder.setupPost()
    builder.save(tmp_path / "one.ttf")
    fontManager.addfont(tmp_path / "one.ttf")
    _, panel, missing = drawn("汉")
    assert (panel.get_yticklabels()[0].get_text(), panel.get_title(), missing) == ("汉", "汉", [])

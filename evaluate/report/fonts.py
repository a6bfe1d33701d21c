"""Legible names in any script. Matplotlib's own font has no Chinese, Japanese or Korean."""

from functools import cache

from anyascii import anyascii
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import FixedFormatter

FONT = "DejaVu Sans"


def _families() -> list[str]:
    """The installed families of regular weight: ours, then those without serifs.

    Last Resort is left out: it has every character, but draws each as a box.
    """
    regular = (font.name for font in fontManager.ttflist if font.weight in (400, "normal"))
    names = {name for name in regular if "lastresort" not in name.replace(" ", "").lower()}
    return sorted(names, key=lambda name: (name != FONT, "Sans" not in name, name))


@cache
def _family_with(character: str) -> str | None:
    if character.isascii():
        return FONT
    for family in _families():
        if get_font(findfont(FontProperties(family=[family]))).get_char_index(ord(character)):
            return family
    return None


def use_installed_fonts(figure: Figure) -> None:
    """Give each text the further fonts that its characters need, where they are installed."""
    for text in figure.findobj(Text):
        families = dict.fromkeys(filter(None, [FONT, *map(_family_with, text.get_text())]))
        if len(families) > 1:
            text.set_fontfamily(list(families))


def _legible(text: str) -> str:
    return "".join(each if _family_with(each) else anyascii(each) for each in text)


def spell_out_missing_glyphs(figure: Figure) -> bool:
    """Put Latin letters for the characters that no font has, and say whether there were any."""
    texts = [text for text in figure.findobj(Text) if _legible(text.get_text()) != text.get_text()]
    if not texts:
        return False
    for text in texts:
        text.set_text(_legible(text.get_text()))
    # Each drawing writes the ticks' labels anew, from their formatter.
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        labels = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
        if (legible := [*map(_legible, labels)]) != labels:
            axis.set_major_formatter(FixedFormatter(legible))
    return True

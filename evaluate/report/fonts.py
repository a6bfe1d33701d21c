"""Legible names in any script. Matplotlib's own font has no Chinese, Japanese or Korean."""

from functools import cache

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

FONT = "DejaVu Sans"


@cache
def _families() -> list[str]:
    """The installed families: ours, then those without serifs.

    Last Resort is left out: it has every character, but draws each as a box.
    """
    names = {font.name for font in fontManager.ttflist if "last" not in font.name.lower()}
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

"""Finds installed fonts for the characters that matplotlib's own font lacks."""

from contextlib import suppress

_USUAL = "DejaVu Sans"


def fonts_for(text: str) -> tuple[list[str], str]:
    """The families to draw the text with, in order, and the characters that none of them has."""
    from matplotlib import font_manager
    from matplotlib.ft2font import FT2Font

    def drawn_by(path: str) -> set[str]:
        with suppress(OSError, RuntimeError):
            if (font := FT2Font(path)).scalable:
                return {character for character in missing if font.get_char_index(ord(character))}
        return set()

    families, missing = [_USUAL], {character for character in text if character.isprintable() and ord(character) > 127}
    missing -= drawn_by(font_manager.findfont(_USUAL)) if missing else set()
    if missing:
        # matplotlib's saved list does not know of fonts that were installed since.
        known = {font.fname for font in font_manager.fontManager.ttflist}
        for path in set(font_manager.findSystemFonts()) - known:
            with suppress(OSError, RuntimeError, NotImplementedError):
                font_manager.fontManager.addfont(path)
        # The font of last resort draws every character as a box.
        upright = (f for f in font_manager.fontManager.ttflist if f.style == "normal" and "Last Resort" not in f.name)
        reach = {name: drawn_by(path) for name, path in sorted({(font.name, font.fname) for font in upright})}
        while reach[best := max(reach, key=lambda name: len(reach[name] & missing))] & missing:
            families.append(best)
            missing -= reach[best]
    return families, "".join(sorted(missing))

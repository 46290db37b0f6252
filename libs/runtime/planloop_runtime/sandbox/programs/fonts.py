"""Has matplotlib list the fonts that a sandbox holds, which it does on its first import."""

import importlib

if __name__ == "__main__":
    importlib.import_module("matplotlib.font_manager")

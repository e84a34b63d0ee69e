"""Controls over a plain plotting function. Only widgets that ipywidgets 7.7 and Colab have are used."""

from peftlab.lazy import exports

__all__, __getattr__ = exports(__name__, {"explorer": "Explorer Launcher", "upload": "Upload"})

"""Interactive controls for a plain plotting function. They use only widgets that ipywidgets 7.7 and Colab have."""

from peftlab.lazy import exports

__all__, __getattr__ = exports(__name__, {"explorer": "Explorer Launcher", "upload": "Upload"})

# When a saved notebook is opened without its kernel, JupyterLab shows an error for each widget. This hides it.
HIDE_DEAD_WIDGETS = "<style>.jp-OutputArea-output.jupyter-widgets:not(:has(*)) { display: none }</style>"

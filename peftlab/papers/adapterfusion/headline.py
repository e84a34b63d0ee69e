"""AdapterFusion's figure for a talk. Its title states what the runs show, and is computed from them."""

import pandas as pd
from matplotlib.figure import Figure

from peftlab.papers.adapterfusion.arms import FUSION
from peftlab.papers.adapterfusion.plots import fusion_attention
from peftlab.papers.paper_runs import Drawn, PaperRuns


def attention(stored: PaperRuns) -> Drawn:
    """The last layer is left out, since only its first token reaches the head and gets a gradient."""
    table, runs = stored.probe("attention", FUSION)
    last = table["layer"].max()
    means = table[table["layer"] < last].groupby(["task", "part"], sort=False, as_index=False)["value"].mean()
    return Drawn(_draw(means), runs, f"{runs.caption} · mean over tokens, seeds and layers 1 to {last - 1}")


def _draw(means: pd.DataFrame) -> Figure:
    favourites = means.loc[means.groupby("task")["value"].idxmax()]
    own = (favourites["task"] == favourites["part"]).sum()
    figure = fusion_attention(means.assign(layer=1))
    figure.suptitle(f"Under Fusion, {own} of {len(favourites)} tasks attend most to their own adapter", weight="bold")
    figure.axes[0].set_title("")
    figure.set_size_inches(8, 2.2 + 0.3 * len(favourites))
    return figure

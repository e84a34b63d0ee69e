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
    sizes = runs.table().groupby("task")["train_size"].first()
    return Drawn(_draw(means, sizes), runs, f"{runs.caption} · mean over tokens, seeds and layers 1 to {last - 1}")


def _draw(means: pd.DataFrame, sizes: pd.Series) -> Figure:
    favourites = means.loc[means.groupby("task")["value"].idxmax()]
    own = (favourites["task"] == favourites["part"]).sum()
    figure = fusion_attention(means.assign(layer=1), sizes=sizes)
    finding = f"{own} of {len(favourites)} tasks attend most to their own adapter"
    if own == len(favourites):
        finding = "each task attends most to its own adapter"
    figure.suptitle(f"Under Fusion, {finding}", weight="bold")
    ax = figure.axes[0]
    tasks = [label.get_text() for label in ax.get_yticklabels()]
    ax.set_yticks(range(len(tasks)), [f"{task} ({sizes[task]:,})" for task in tasks])
    ax.set(title="", ylabel="target task (its training rows)")
    figure.set_size_inches(8, max(3.4, 2.2 + 0.3 * len(favourites)))
    return figure

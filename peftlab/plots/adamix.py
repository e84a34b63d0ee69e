"""AdaMix's ways to predict."""

import pandas as pd
from matplotlib.figure import Figure

from peftlab.plots.theme import GREY, canvas, colour, themed

AXES = {
    "score": "score (higher is better)",
    "log_loss": "log-loss (lower is better)",
    "calibration_error": "calibration error (lower is better)",
    "seconds": "seconds to predict",
}


@themed
def merge_against_ensemble(
    table: pd.DataFrame,
    columns: tuple[str, ...] = ("score", "log_loss", "seconds"),
    *,
    title: str = "Merge or ensemble?",
) -> Figure:
    """`compare_routes` tables. Seeds are averaged; the band is the range over draws of the routes."""
    figure, axes = canvas(title, max(7, 1.7 + 2.6 * len(columns)), 3.5, 1, len(columns))
    table = table.groupby(["mode", "passes", "repeat"], as_index=False)[list(columns)].mean()
    ensemble, fixed, merged = (table[table["mode"] == mode] for mode in ("ensemble", "fixed", "merged"))
    for ax, column in zip(axes, columns, strict=True):
        by_T = ensemble.groupby("passes")[column]
        ax.axhline(merged[column].item(), color=colour("adamix"), lw=2.2, label="merged,\none pass")
        ax.plot(by_T.mean(), "o-", color="#332288", markersize=4, label="ensemble of T\nrandom routes")
        ax.fill_between(by_T.mean().index, by_T.min(), by_T.max(), color="#332288", alpha=0.15, lw=0)
        ax.scatter([0.6] * len(fixed), fixed[column], marker="x", color=GREY, label="one fixed\nexpert")
        ax.set(xlabel="passes T", ylabel=AXES[column], xticks=by_T.mean().index)
        if column == "seconds":
            ax.set_ylim(bottom=0)
    axes[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), labelspacing=1.2)
    return figure

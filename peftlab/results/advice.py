"""Advice on which of several methods to use, or a statement that the data cannot tell them apart."""

import pandas as pd

from peftlab.results import statistics
from peftlab.results.runs import Results

LARGE_LOSS = 5.0  # The advice warns if its choice could lose more than this many points.


def standings(runs: Results) -> pd.DataFrame:
    """Return a row for each label on one task: its `score`, the interval from `low` to `high`, and its `gap`.

    The gap is the difference from the leader, which is the label with the best validation score and comes first.
    Choosing the leader on validation rows keeps chance on the test rows from inflating the gaps.
    """
    means = runs.table().groupby(["label", "method", "metric"], sort=False)
    columns = ["validation_score", "constant_score", "stored", "percent", "training_seconds"]
    table = means[columns].mean().sort_values("validation_score", ascending=False, kind="stable").reset_index()
    rows = []
    for label in table["label"]:
        own = statistics.mean_score([record for _, record in runs.only(label).records])
        gap = runs.compare(label, table["label"][0])
        found = {"score": own.effect, "low": own.low, "high": own.high}
        rows.append(found | {"gap": gap.effect, "gap_low": gap.low, "gap_high": gap.high})
    return table.join(pd.DataFrame(rows, dtype=float))


def advise(table: pd.DataFrame) -> tuple[str | None, str]:
    """Return the label to use, if any, and the reason. `table` comes from `standings`."""
    leader = table.iloc[0]
    if pd.isna(leader["low"]):
        return None, "One seed gives no interval, so the data cannot tell the methods apart. Use three seeds."
    learned = table["low"] > table["constant_score"]
    if not learned.any():
        return None, (
            f"No method clearly beats giving one answer to every row ({leader['constant_score']:.1f}), so the data "
            "cannot tell them apart. Allow more time, add rows, or check the labels."
        )
    close, behind = table[~(table["gap_high"] < 0)], table[table["gap_high"] < 0]
    # A wide interval overlaps every other, so methods that clearly beat a constant prediction are preferred.
    choice = table[learned & table.index.isin(close.index) if learned[close.index].any() else learned]
    smallest = choice.sort_values("stored", kind="stable").iloc[0]
    rest = f" {_listed(behind)} {'is' if len(behind) == 1 else 'are'} clearly behind." if len(behind) else ""
    if len(close) == 1 and smallest["label"] == leader["label"]:
        return leader["label"], f"Use {leader['label']}.{rest}"
    among = " of them" if smallest.name in close.index else ""
    reason = f"the smallest{among} that reliably learns"
    cost = f"could cost up to {-smallest['gap_low']:.1f} points against {leader['label']}"
    if smallest["gap_low"] < -LARGE_LOSS:
        return smallest["label"], (
            f"The data cannot tell {_listed(close)} apart, and it is too early to choose. {smallest['label']} is "
            f"{reason}, but it {cost}. Add seeds or time before you rely on it.{rest}"
        )
    if smallest["gap_low"] > -0.05:
        cost = f"did no worse than {leader['label']} on these test rows"
    return smallest["label"], (
        f"The data cannot tell {_listed(close)} apart. Take {smallest['label']}, {reason}: it "
        f"{'also validates best' if smallest['label'] == leader['label'] else cost}.{rest}"
    )


def _listed(rows: pd.DataFrame) -> str:
    *others, last = rows["label"]
    return f"{', '.join(others)} and {last}" if others else last

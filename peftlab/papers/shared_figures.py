"""The stored figures that several papers have."""

import pandas as pd

from peftlab.papers.paper import paper_named
from peftlab.papers.paper_runs import Drawn, PaperRuns
from peftlab.papers.verdicts import claims_of, claims_with_run_ids
from peftlab.plots.comparisons import scores
from peftlab.plots.effects import verdicts
from peftlab.plots.tables import text_table
from peftlab.results.statistics import UNTESTED


def all_scores(stored: PaperRuns) -> Drawn:
    return Drawn(scores(stored.main.table()), stored.main)


def all_verdicts(stored: PaperRuns) -> Drawn:
    table = claims_with_run_ids(stored.paper, stored.scale, stored.store)
    used, runs = set(" ".join(table["run_ids"].dropna()).split()), stored.main.table()
    # One run can stand under several labels, of which a claim may name only one.
    named = {label for claim in claims_of(paper_named(stored.paper)) for label in claim.labels}
    caption = stored.main.only(*runs["label"][runs["id"].isin(used) & runs["label"].isin(named)].unique()).caption
    backbones = dict.fromkeys(line.split(" · ")[1] for line in table["runs"] if line)
    others = ", ".join(name for name in backbones if name not in caption)
    tested = table[table["verdict"] != UNTESTED]
    caption += f". Some rows: {others}" if others else ""
    caption += f". These runs test {len(tested)} of the {len(table)} claims" if len(tested) < len(table) else ""
    return Drawn(verdicts(table if tested.empty else tested), stored.main, caption)


def trials(stored: PaperRuns) -> Drawn:
    """Tabulate the mean validation score of each learning rate that was tried."""
    runs, cells = stored.study("trials"), {}
    for label, table in runs.table().groupby("label", sort=False):
        means = table.groupby("lr")["validation_score"].mean()
        cells[label] = [f"{'*' * int(mean == means.max())}{mean:.1f}\nat {lr:g}" for lr, mean in means.items()]
    table = pd.DataFrame.from_dict(cells, orient="index")
    table.columns = ["lowest rate", *["middle"] * (table.shape[1] - 2), "highest rate"][: table.shape[1]]
    note = "mean validation score; the rate in bold is the one that the stored runs use"
    return Drawn(text_table(table, title="How the learning rates were chosen", note=note), runs)

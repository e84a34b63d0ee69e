"""The numbers that the four papers published, and which of them stands beside which of our runs."""

import pandas as pd

from peftlab.errors import unknown
from peftlab.files import shipped
from peftlab.results.names import PAPERS

# Our label, and the paper's method with the setting that it must have there.
COUNTERPARTS: dict[str, dict[str, tuple[str, str | None]]] = {
    "adapterfusion": {
        "Head only": ("Head", None),
        "Full fine-tuning": ("Full", None),
        "Houlsby adapter": ("ST-A Houlsby", None),
        "Adapter": ("ST-A", "reduction=16"),
        "Adapter, multi-task": ("MT-A", None),
        "Fusion": ("Fusion w/ ST-A", None),
        "Fusion, multi-task": ("Fusion w/ MT-A", None),
        **{f"Adapter, reduction {factor}": ("ST-A", f"reduction={factor}") for factor in (2, 16, 64)},
    },
    "compacter": {"Compacter++": ("Compacter++", None)},
    "unipelt": {
        "Full fine-tuning": ("Fine-tuning", None),
        "BitFit": ("BitFit", None),
        "Adapter": ("Adapter", None),
        "Prefix": ("Prefix-tuning", None),
        "Prefix, length 50": ("Prefix-tuning (L=50)", None),
        "LoRA": ("LoRA", None),
        "UniPELT (AP)": ("UniPELT (AP)", None),
        "UniPELT (AP), no gates": ("UniPELT (AP) NoGate", None),
        "UniPELT": ("UniPELT (APL)", None),
    },
    "adamix": {
        "Full fine-tuning": ("Fine-tuning", None),
        "Adapter": ("Houlsby Adapter", None),  # in Table 2 that is one adapter a layer, despite its name
        "Adapter (RoBERTa)": ("Pfeiffer Adapter (0.8M)", None),
        "AdaMix": ("AdaMix Adapter", None),
        "LoRA": ("LoRA (reproduced)", None),
        "AdaMix (LoRA)": ("AdaMix LoRA", None),
    },
}


def published(paper: str) -> pd.DataFrame:
    """A row for each cell that could be read. data/published/README.md has the columns and the caveats."""
    if paper not in PAPERS:
        raise unknown("paper", paper, PAPERS)
    table = pd.read_csv(shipped("data") / "published" / f"{paper}.csv", dtype={"table": str, "setting": str})
    return table.fillna({"setting": ""})


def under_our_task_names(paper: str) -> pd.DataFrame:
    """`published`, with "sst2" for "SST-2"."""
    cells = published(paper)
    return cells.assign(task=cells["task"].str.lower().str.replace("-", ""))


def with_published(runs: pd.DataFrame, paper: str) -> pd.DataFrame:
    """`Results.table()` with the paper's `published` score for each label, task and metric, or NaN."""
    cells = under_our_task_names(paper)
    by_name = {key: group.to_dict("records") for key, group in cells.groupby(["method", "task", "metric"])}

    def value(label: str, task: str, metric: str, rows: int) -> float:
        known = COUNTERPARTS.get(paper, {})
        method, setting = known.get(label) or known.get(label.removesuffix(" (RoBERTa)")) or ("", None)
        if paper == "unipelt":
            setting = f"K={rows if rows <= 1000 else 'all'}"
        for cell in by_name.get((method, task, metric), []):
            if setting in (None, cell["setting"]) and ("roberta" in cell["backbone"]) == ("RoBERTa" in label):
                return float(cell["value"])
        return float("nan")

    keys = runs[["label", "task", "metric", "train_size"]].itertuples(index=False)
    return runs.assign(published=[value(*key) for key in keys])

"""Which of the paper's cells stands beside each of our arms."""

from peftlab.papers.adapterfusion.arms import FUSION, FUSION_MULTI_TASK, MULTI_TASK, REDUCTIONS
from peftlab.papers.baselines import ADAPTER, FULL, HEAD, HOULSBY, on_roberta
from peftlab.papers.published import Counterpart

# The paper writes ST-A for single-task adapters, and MT-A for multi-task adapters.
ROWS = {
    HEAD: Counterpart("Head"),
    FULL: Counterpart("Full"),
    HOULSBY: Counterpart("ST-A Houlsby"),
    ADAPTER: Counterpart("ST-A", "reduction=16"),
    MULTI_TASK: Counterpart("MT-A"),
    FUSION: Counterpart("Fusion w/ ST-A"),
    FUSION_MULTI_TASK: Counterpart("Fusion w/ MT-A"),
    **{arm: Counterpart("ST-A", f"reduction={factor}") for factor, arm in REDUCTIONS.items()},
}
COUNTERPARTS: dict[str, Counterpart] = {
    **{arm: row._replace(backbones=("bert-base-uncased",)) for arm, row in ROWS.items()},
    **{on_roberta(arm): row._replace(backbones=("roberta-base",)) for arm, row in ROWS.items()},
}


def counterpart(label: str, train_size: int) -> Counterpart | None:
    return COUNTERPARTS.get(label)

"""Which of the paper's cells stands beside each of our arms."""

from peftlab.papers.baselines import BITFIT, FULL
from peftlab.papers.compacter import arms
from peftlab.papers.published import Counterpart

# The paper has these names for our arms. Its averages and costs are looked up under them.
NAMES: dict[str, str] = {
    FULL: "Fine-tuning",
    arms.HOULSBY: "Adapter",
    arms.PFEIFFER: "Pfeiffer-Adapter",
    arms.ADAPTERDROP: "AdapterDrop",
    arms.LOW_RANK: "Adapter-LowRank",
    arms.PROMPT: "Prompt tuning",
    arms.RANDOM_PROMPT: "Prompt tuning",
    arms.SAID: "Intrinsic-SAID",
    BITFIT: "BitFit",
    arms.PHM: "PHM-Adapter (n=12)",
    arms.COMPACTER: "Compacter",
    arms.PLUS_PLUS: "Compacter++",
}


def counterpart(label: str, train_size: int) -> Counterpart | None:
    """The published table has a score for each task only for Compacter++."""
    return Counterpart(NAMES[label]) if label == arms.PLUS_PLUS else None

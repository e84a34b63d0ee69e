"""What the papers' tables share at the scale "thorough". docs/results.md has the rules that they follow."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from peftlab.papers.baselines import ADAPTER, FULL, HEAD
from peftlab.studies.arm import Arm, Search, at_every_rate
from peftlab.studies.scales import BERT, MINILM, MINILM_HEAD_LR, T5_BASE, T5_SMALL
from peftlab.studies.table import PILOT_SEEDS, Row, Setup

EVERY_RUN = {"validation_size": 500, "test_size": None, "evaluations": 8, "patience": None}
# Every method's head takes the same rate, except where the head is all that trains and its rate is searched for.
ON_MINILM = Setup(
    EVERY_RUN | {"backbone": MINILM, "max_length": 64, "head_lr": MINILM_HEAD_LR}, {"head": {"head_lr": None}}
)
ON_BERT = Setup(EVERY_RUN | {"backbone": BERT, "max_length": 64}, {"head": {"head_lr": None}})
# T5's first steps, which only teach it to write a digit, have huge gradients. Unless those are clipped hard,
# Adam remembers them for hundreds of steps.
ON_T5_SMALL = Setup(EVERY_RUN | {"backbone": T5_SMALL, "max_length": 96, "clip": 0.1})
ON_T5_BASE = ON_T5_SMALL.using(backbone=T5_BASE)

# UniPELT and AdapterFusion are compared with the same baselines on the same small tasks, and so share those runs.
TASKS_500, K_500 = ("sick", "stsb"), {"train_limit": 500, "max_steps": 400}
BASELINES_500 = {
    HEAD: Search(1e-2, 5e-1, chosen=2e-1),
    FULL: Search(5e-5, 5e-4, chosen=1e-4),
    ADAPTER: Search(5e-4, 5e-3, chosen=1e-3),
}

PROBED_SEEDS = 8


def on_first_seeds(*probes: str, always: tuple[str, ...] = ()) -> Callable[[str, int], tuple[str, ...]]:
    """Return an arm's probes. One that no claim rests on is only taken from the first seeds."""
    return lambda _task, seed: always + probes if seed < PROBED_SEEDS else always


def search_row(tasks: Sequence[str], searches: Mapping[Arm, Search], setup: Setup, **settings: Any) -> Row:
    """Return the row that tries every rate. It scores one test row only, so that no test score can guide the choice."""
    return Row(tasks, at_every_rate(searches), PILOT_SEEDS, setup, test_size=1, **settings)

"""AdaMix at the scale "thorough": against one adapter, and against one expert with the consistency loss."""

from peftlab.papers.adamix.arms import ADAMIX, ONE_ADAPTER, ONE_EXPERT
from peftlab.papers.baselines import FULL, HEAD
from peftlab.papers.thorough import ON_BERT, ON_MINILM, search_row
from peftlab.studies.arm import Search, at_chosen_rates
from peftlab.studies.table import Row

TASKS, SIZE = ["sick"], {"train_limit": 3000, "max_steps": 1500, "weight_decay": 0.1}
PROBED_ADAMIX = ADAMIX.using(probes=("routes",))
SEARCHES = {
    HEAD: Search(1e-2, 1e-1, chosen=2e-2),
    FULL: Search(5e-5, 5e-4, chosen=1e-4),
    ONE_ADAPTER: Search(2e-4, 5e-3, chosen=5e-4),
    PROBED_ADAMIX: Search(5e-4, 1e-2, chosen=1e-3),
    ONE_EXPERT: Search(5e-4, 5e-3, chosen=1e-3),
}

# SICK's dev set has only 495 rows, so the runs whose scores are reported take its official test set.
MAIN = [Row(TASKS, at_chosen_rates(SEARCHES), 8, ON_MINILM, official_test=True, **SIZE)]
TRIALS = [search_row(TASKS, SEARCHES, ON_MINILM, **SIZE)]
# This rate was not searched for. It is the authors' own for BERT-base.
BASE = [Row(TASKS, [ONE_ADAPTER, PROBED_ADAMIX], 8, ON_BERT, lr=4e-4, official_test=True, **SIZE)]

"""UniPELT at the scale "thorough": the whole against its parts, on 100 and 500 training rows."""

from peftlab.papers.baselines import ADAPTER, FULL, HEAD, LORA
from peftlab.papers.thorough import BASELINES_500, K_500, ON_BERT, ON_MINILM, TASKS_500, on_first_seeds, search_row
from peftlab.papers.unipelt.arms import FIGURE_3, PREFIX, UNIPELT, lora_times
from peftlab.studies.arm import Search, at_chosen_rates
from peftlab.studies.table import Row

# From 100 rows of SICK, full fine-tuning learns too little (see the study "room").
TASKS_100, K_100 = ("sst2", "stsb"), {"train_limit": 100, "max_steps": 200}
PROBED_UNIPELT = UNIPELT.using(probes=on_first_seeds("gates"))

SEARCHES_100 = {
    HEAD: Search(1e-2, 5e-1, chosen=2e-1),
    FULL: Search(2e-5, 5e-4, chosen=5e-5),
    ADAPTER: Search(5e-4, 1e-2, chosen=1e-3),
    PREFIX: Search(2e-4, 5e-3, chosen=1e-3),
    LORA: Search(5e-4, 1e-2, chosen=1e-3),
    PROBED_UNIPELT: Search(2e-4, 5e-3, chosen=2e-3),
}
SEARCHES_500 = {
    **BASELINES_500,
    PREFIX: Search(5e-4, 5e-3, chosen=1e-3),
    LORA: Search(5e-4, 1e-2, chosen=1e-3),
    PROBED_UNIPELT: Search(5e-4, 5e-3, chosen=1e-3),
}

MAIN = [
    Row(TASKS_100, at_chosen_rates(SEARCHES_100), 16, ON_MINILM, **K_100),
    Row(TASKS_500, at_chosen_rates(SEARCHES_500), 12, ON_MINILM, **K_500),
    Row(["sst2"], at_chosen_rates(dict.fromkeys(FIGURE_3, SEARCHES_100[LORA])), 8, ON_MINILM, **K_100),
]
TRIALS = [
    search_row(TASKS_100, SEARCHES_100, ON_MINILM, **K_100),
    search_row(TASKS_500, SEARCHES_500, ON_MINILM, **K_500),
]
# LoRA's search for a rate is repeated at five multipliers, to show how the two trade against each other.
ALPHA_SEARCHES = {lora_times(multiplier): Search(5e-4, 2e-2) for multiplier in (0.5, 1, 2, 5, 10)}
ALPHA_MAP = [search_row(["sst2"], ALPHA_SEARCHES, ON_MINILM, **K_100)]

# These rates were not searched for here. They are those that the trials at the scale "reference" chose on BERT-base.
RATES_ON_BERT = {HEAD: 1e-2, FULL: 2e-5, ADAPTER: 1e-3, PREFIX: 1e-3, LORA: 3e-3, UNIPELT: 5e-4}
BASE = [Row(TASKS_100, [arm.using(lr=lr) for arm, lr in RATES_ON_BERT.items()], 8, ON_BERT, **K_100)]

"""Compacter at the scale "thorough": on a task that T5 did not see in pretraining, and with its layer norms frozen."""

from peftlab.papers.baselines import FULL, HEAD, UNTUNED
from peftlab.papers.compacter.arms import COMPACTER, HOULSBY, LOW_RANK, NORMS, PLUS_PLUS
from peftlab.papers.thorough import ON_MINILM, ON_T5_BASE, ON_T5_SMALL, search_row
from peftlab.studies.arm import Search, at_chosen_rates
from peftlab.studies.table import ONCE, Row

# On SICK, a head alone comes too close to full fine-tuning (see the study "room").
TASKS, SIZE = ["scitail"], {"train_limit": 500, "max_steps": 300}
SEARCHES = {
    HEAD: Search(2e-1, 2.0, chosen=1.0),
    FULL: Search(5e-5, 5e-4, chosen=2e-4),
    HOULSBY: Search(5e-4, 5e-3, chosen=1e-3),
    COMPACTER: Search(1e-3, 1e-2, chosen=2e-3),
    PLUS_PLUS: Search(1e-3, 1e-2, chosen=2e-3),
    LOW_RANK: Search(1e-3, 1e-2, chosen=2e-3),
    NORMS: Search(1e-3, 1e-2, chosen=2e-3),
}

# Beside the paper's claims, the study asks whether Compacter beats the low-rank adapter, which is of the same size.
MAIN = [
    Row(TASKS, at_chosen_rates(SEARCHES), 10, ON_T5_SMALL, **SIZE),
    # The untuned model is asked in the words in which T5 was asked about entailment in pretraining.
    Row(TASKS, [UNTUNED.using(text_format="t5-entailment")], ONCE, ON_T5_SMALL, **SIZE),
]
TRIALS = [search_row(TASKS, SEARCHES, ON_T5_SMALL, **SIZE)]
# These rates were not searched for. They are the authors' own for T5-base.
BASE = [Row(TASKS, [FULL.using(lr=3e-4), HOULSBY.using(lr=3e-4), COMPACTER.using(lr=3e-3)], 8, ON_T5_BASE, **SIZE)]

# Is it the Kronecker products that learn, or the layer norms? This study has the model and the task of lesson 02.
# It compares Compacter with each other method, and with the low-rank adapter again when neither trains the norms.
NORMS_SIZE = {"train_limit": 1000, "max_steps": 500}
NORMS_SEARCHES = {
    FULL: Search(5e-5, 5e-4),
    HOULSBY: Search(5e-4, 5e-3),
    COMPACTER: Search(2e-3, 2e-2),
    LOW_RANK: Search(2e-3, 2e-2),
    NORMS: Search(2e-3, 2e-2),
    COMPACTER.named("Compacter, frozen norms", train_norms=False): Search(2e-3, 2e-2),
    LOW_RANK.named("Low-rank adapter, frozen norms", train_norms=False): Search(2e-3, 2e-2),
}
NORMS_MAIN = [Row(["sst2"], at_chosen_rates(NORMS_SEARCHES), 12, ON_MINILM, **NORMS_SIZE)]
NORMS_TRIALS = [search_row(["sst2"], NORMS_SEARCHES, ON_MINILM, **NORMS_SIZE)]

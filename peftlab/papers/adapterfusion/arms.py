"""What AdapterFusion's studies compare."""

from peftlab.papers.baselines import ADAPTER, FULL
from peftlab.studies.arm import Arm

FUSION = Arm("fusion")
SOURCE = ADAPTER.named("Source adapter")  # It is trained on a large task, for Fusion to draw on.
LONGER = ADAPTER.named("Adapter, trained longer")  # This control trains for as long as both of Fusion's stages.

# In multi-task training the adapters of all the tasks train together, and so does the backbone.
MULTI_TASK = ADAPTER.named("Adapter, multi-task")
FUSION_MULTI_TASK = FUSION.named("Fusion, multi-task")

# The reduction factor is BERT's width divided by the adapter's bottleneck.
REDUCTIONS = {factor: ADAPTER.named(f"Adapter, reduction {factor}", bottleneck=768 // factor) for factor in (2, 16, 64)}

# These go on to learn a second task, to show what becomes of the first.
FULL_THEN_MNLI = FULL.named("Full fine-tuning, then MNLI", probes=("forgetting",))
ADAPTER_THEN_MNLI = ADAPTER.named("Adapter, then MNLI", probes=("forgetting",))

WITHOUT_SKILL = FUSION.named("Fusion, without paraphrase")  # Its pool lacks the one adapter that its task needs.

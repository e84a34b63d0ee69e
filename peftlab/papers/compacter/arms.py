"""What Compacter's studies compare."""

from peftlab.papers import baselines
from peftlab.papers.baselines import BITFIT, FULL, HEAD
from peftlab.studies.arm import Arm

COMPACTER, PLUS_PLUS, PHM = Arm("compacter"), Arm("compacter++"), Arm("phm")

# The paper's dense adapters are built like Compacter's, and they also train the layer norms.
DENSE = {"bottleneck": 24, "position": "before_dropout", "activation": "gelu_tanh", "train_norms": True,
         "init_std": 0.01}  # fmt: skip
HOULSBY = baselines.HOULSBY.using(**DENSE)
PFEIFFER = Arm("pfeiffer", "Pfeiffer adapter", **DENSE, sites="attention")
ADAPTERDROP, LOW_RANK, SAID, PROMPT = Arm("adapterdrop"), Arm("lowrank-adapter"), Arm("said"), Arm("prompt")
RANDOM_PROMPT = PROMPT.named("Prompt tuning, random", init="random")

MAIN = (FULL, HOULSBY, PHM, COMPACTER, PLUS_PLUS)
RIVALS = (HEAD, BITFIT, PFEIFFER, ADAPTERDROP, LOW_RANK, PROMPT, RANDOM_PROMPT, SAID)

NORMS = Arm("norms")
FROZEN_NORMS = PLUS_PLUS.named("Compacter++, frozen norms", train_norms=False)
OWN_A = PLUS_PLUS.named("Compacter++, own A", shared=False)
DENSE_B = PLUS_PLUS.named("Compacter++, dense B", rank=None)
ABLATIONS = (NORMS, FROZEN_NORMS, OWN_A, DENSE_B)
OUTPUT_LAYER = PLUS_PLUS.named("Compacter++, output layer", train_output=True)


def swept(option: str, *values: int) -> list[Arm]:
    """Return Compacter++ at each of these values of one option."""
    return [PLUS_PLUS.named(f"{PLUS_PLUS}, {option}={value}", **{option: value}) for value in values]

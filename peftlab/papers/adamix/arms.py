"""What AdaMix's studies compare."""

from peftlab.papers.baselines import ADAPTER, LORA
from peftlab.studies.arm import Arm

ADAMIX = Arm("adamix")
ONE_ADAPTER = ADAPTER.using(position="before_dropout", activation="gelu")  # AdaMix merges into just such an adapter.
ONE_EXPERT = ADAMIX.named("AdaMix, one expert", experts=1)  # It has the two passes, but no mixture.

NO_CONSISTENCY = ADAMIX.named("AdaMix, no consistency", consistency=0)
NO_SHARING = ADAMIX.named("AdaMix, no sharing", share="none")
SHARING_DOWN = ADAMIX.named("AdaMix, sharing down", share="down")

# These two write text, with the authors' settings for GPT-2.
ONE_LORA = LORA.using(rank=4, alpha=32, dropout=0.1)
MIXED_LORA = Arm("adamix-lora", **ONE_LORA.options, experts=8)


def swept(option: str, *values: int) -> list[Arm]:
    """Return AdaMix at each of these values of one option."""
    return [ADAMIX.named(f"{ADAMIX}, {option}={value}", **{option: value}) for value in values]

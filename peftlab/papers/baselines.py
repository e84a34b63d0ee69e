"""The arms that several papers compare with."""

from peftlab.studies.arm import Arm

HEAD = Arm("head")
FULL = Arm("full")
BITFIT = Arm("bitfit")
ADAPTER = Arm("pfeiffer")
HOULSBY = Arm("houlsby")
LORA = Arm("lora")
# One step at a learning rate of zero changes nothing, so this run scores the backbone as it was released.
UNTUNED = Arm("norms", "Untuned", lr=0.0, max_steps=1, evaluations=1)


def on_roberta(arm: Arm) -> Arm:
    """Label an arm as one that runs on RoBERTa, in a study whose other arms run on BERT."""
    return arm.named(f"{arm} (RoBERTa)")

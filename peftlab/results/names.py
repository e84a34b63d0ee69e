"""What runs and scales are called in tables, figures and stores."""

from typing import Any

from peftlab.methods.catalogue import label_of_method

SCALES = ("smoke", "quick", "gpu", "thorough", "reference", "paper")
# If no scale is named, the first of these that has runs is used.
# None stands for a user's own study, whose name has no scale.
SCALES_BY_DEFAULT = ("paper", "reference", "gpu", "quick", "smoke", None, "thorough")


def label_of(settings: dict[str, Any]) -> str:
    """Return what a run with these settings is called unless it is given a label."""
    return label_of_method(settings["method"]) + ", multi-task" * ("together" in settings)

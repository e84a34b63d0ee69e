"""The studies by name. Each paper's grid is in the file of that name."""

from collections.abc import Callable

from peftlab.errors import PeftlabError, unknown
from peftlab.studies import adamix, adapterfusion, compacter, defaults, unipelt
from peftlab.studies.job import Job
from peftlab.studies.scales import Scale, scale_named

GRIDS: dict[str, Callable[[Scale], list[Job]]] = {
    "adapterfusion": adapterfusion.jobs,
    "compacter": compacter.jobs,
    "unipelt": unipelt.jobs,
    "adamix": adamix.jobs,
    "defaults": defaults.jobs,
    "adapterfusion-planted": adapterfusion.planted,
    "adapterfusion-trials": adapterfusion.trials,
    "adamix-ablations": adamix.ablations,
    "adamix-few-shot": adamix.few_shot,
    "adamix-generation": adamix.generation,
    "compacter-shrinking": compacter.shrinking,
    "compacter-costs": compacter.costs,
    "compacter-trials": compacter.trials,
    "unipelt-trials": unipelt.trials,
    "unipelt-costs": unipelt.costs,
}


def grid(study: str, scale: str) -> list[Job]:
    """The jobs of a paper's study at a scale, to run as they are or to filter and extend."""
    if study not in GRIDS:
        raise unknown("study", study, GRIDS)
    if study.endswith("-trials") and scale != "reference":
        raise PeftlabError(f"{study} chooses the reference runs' learning rates. Run it at the scale reference.")
    return GRIDS[study](scale_named(scale))

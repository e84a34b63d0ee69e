"""Turn a study's name and a scale into its jobs."""

from collections.abc import Collection

from peftlab.errors import PeftlabError, unknown
from peftlab.papers import other_studies
from peftlab.papers.paper import all_papers
from peftlab.studies.job import Job
from peftlab.studies.scales import scale_named
from peftlab.studies.table import PILOT_SEEDS, Study

MAX_SEEDS = PILOT_SEEDS[0]


def all_studies() -> dict[str, Study]:
    of_papers = {name: study for paper in all_papers() for name, study in paper.file("grids").STUDIES.items()}
    return of_papers | other_studies.STUDIES


def grid(
    study: str,
    scale: str,
    *,
    seeds: int | None = None,
    first_seed: int = 0,
    tasks: Collection[str] = (),
    methods: Collection[str] = (),
) -> list[Job]:
    """Return the jobs of a study at a scale, to run as they are or to filter and extend.

    `seeds` seeds from `first_seed` on take the place of the study's own. `tasks` and `methods` keep only those.
    """
    studies = all_studies()
    if study not in studies:
        raise unknown("study", study, studies)
    if first_seed and seeds is None:
        raise PeftlabError("A first seed needs a number of seeds too. Give both.")
    if seeds is not None and not (seeds >= 1 and first_seed >= 0 and first_seed + seeds <= MAX_SEEDS):
        raise PeftlabError(f"Give one seed or more, between 0 and {MAX_SEEDS - 1}.")
    if scale_named(scale).name not in studies[study]:
        raise PeftlabError(f"{study} has no table at that scale. Run it at the scale {' or '.join(studies[study])}.")

    table = studies[study][scale]
    rows = table() if callable(table) else table
    if seeds and not any(isinstance(row.seeds, int) for row in rows):
        raise PeftlabError(f"{study} makes a choice for other studies, on seeds of its own. Leave the seeds out.")
    jobs = [job for row in rows for job in row.jobs(seeds and first_seed + seeds)]
    if not jobs:
        raise PeftlabError(f"The learning rates of {study} have not been chosen yet. Its trials have to run first.")
    if seeds:
        jobs = [job for job in jobs if first_seed <= job.settings["seed"] < first_seed + seeds]
    return _only(_only(jobs, "task", tasks), "method", methods)


def _only(jobs: list[Job], field: str, wanted: Collection[str]) -> list[Job]:
    """Keep the jobs with a wanted task or method. A multi-task job counts for each of its tasks.

    What a kept job needs, such as the adapters that Fusion mixes, still runs.
    """

    def names(job: Job) -> list[str]:
        value = getattr(job, field)
        return [value] if isinstance(value, str) else list(value)

    wanted = [wanted] if isinstance(wanted, str) else wanted
    known = dict.fromkeys(name for job in jobs for name in names(job))
    for name in wanted:
        if name not in known:
            raise unknown(f"{field} of this study", name, known)
    return [job for job in jobs if not wanted or set(names(job)) & set(wanted)]

"""A fair comparison of methods on one task: the same rows, seeds, steps and tuning for each."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat

from peftlab.errors import PeftlabError, unknown
from peftlab.files import PathLike, cache_folder, digest, write_atomically
from peftlab.methods.registry import METHODS, resolve
from peftlab.options import Options
from peftlab.results.advice import advise, standings
from peftlab.results.metrics import score
from peftlab.results.names import label_of
from peftlab.results.record import Record
from peftlab.results.runs import Results
from peftlab.speed.at_once.grouping import check_at_once
from peftlab.studies.cached import all_finished, records_of, saved_in, train_or_reuse
from peftlab.studies.estimate import affordable_steps
from peftlab.studies.scales import rates_for, with_rates_times
from peftlab.tasks.load import READING, load_task
from peftlab.tasks.task import Sizes, Task
from peftlab.training.codecs.base import TruncationNotice
from peftlab.training.device import choose_device
from peftlab.training.plan import DEFAULT_BACKBONE, Plan, make_plan
from peftlab.training.recipe import Recipe
from peftlab.training.recording import SCORED_ROW_BY_ROW
from peftlab.training.run import Run
from peftlab.training.sampling import steps_per_epoch


class Rules(Options):
    minutes: PositiveFloat
    seeds: int = Field(gt=0, le=1000)
    first_seed: NonNegativeInt
    lr_factors: tuple[float, ...] = Field(min_length=1)


@dataclass(repr=False)
class Contest:
    """The comparison that `compare` returns. `add` trains another method under the same rules."""

    task: Task
    rules: Rules
    settings: dict[str, Any]
    device: str
    entries: dict[str, list[tuple[Plan, Record]]] = field(default_factory=dict)
    at_once: int | None = None

    @property
    def steps(self) -> int:
        return self.settings["max_steps"]

    @property
    def epochs(self) -> float:
        recipe = Recipe(**{name: self.settings[name] for name in ("batch_size", "accumulate") if name in self.settings})
        return self.steps / steps_per_epoch([len(self.task.train)], recipe)

    @property
    def results(self) -> Results:
        return Results({label: [record for _, record in runs] for label, runs in self.entries.items()})

    def table(self) -> pd.DataFrame:
        """Return each method's score, size, time and gap to the best on the validation rows, which comes first."""
        table = standings(self.results)
        files = {label: saved_in(runs[0][0]).glob("*") for label, runs in self.entries.items()}
        return table.assign(checkpoint_mb=[sum(f.stat().st_size for f in files[x]) / 1e6 for x in table["label"]])

    @property
    def recommended(self) -> str | None:
        return advise(standings(self.results))[0]

    @property
    def advice(self) -> str:
        short = " The budget allowed less than one pass over the rows, which is hard on slow starters."
        return advise(standings(self.results))[1] + short * (self.epochs < 1)

    def run(self, label: str | None = None) -> Run:
        """Return a method's run with the seed that has the best validation score.

        The default method is the recommended one, or else the one that is best on the validation rows.
        """
        return train_or_reuse(max(self._of(label), key=lambda run: run[1].validation_score or 0.0)[0], self.device)

    def predictions(self, label: str | None = None) -> pd.DataFrame:
        """Return the predictions of `run(label)` on the test rows, with the worst mistake first.

        The columns are `text`, `truth`, `prediction` and `miss`. `miss` is the probability given to wrong classes, or
        the distance from the right value, or 1 − ROUGE-L.
        """
        run, rows = self.run(label), self.task.test
        table = pd.DataFrame(
            {"text": rows[list(run.info.text_columns)].agg(" | ".join, axis=1), "truth": rows["label"]}
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", TruncationNotice)  # Training has already given this warning.
            found = run.predict_table(rows)
        table["prediction"] = found["prediction"].astype(float if run.info.kind == "regression" else object)
        if run.info.labels:
            table["miss"] = 1 - found.iloc[:, -len(run.info.labels) :].to_numpy()[range(len(rows)), rows["label"]]
            table["truth"] = [run.info.labels[number] for number in rows["label"]]
        elif run.info.kind == "generation":
            pairs = zip(table["truth"], table["prediction"], strict=True)
            table["miss"] = [1 - score("rouge_l", [truth], [text]) / 100 for truth, text in pairs]
        else:
            table["miss"] = (table["prediction"] - table["truth"]).abs()
        return table.sort_values("miss", ascending=False, kind="stable")

    def add(self, method: Any, label: str | None = None, **options: Any) -> "Contest":
        """Train `method` at each learning rate with the first seed, and at the best rate with the other seeds."""
        with warnings.catch_warnings():
            if self.entries:  # The first method has already given this warning.
                warnings.simplefilter("ignore", TruncationNotice)
            runs = self._train(method, options)
        self.entries[label or label_of(runs[0][0].settings)] = runs
        return self

    def _train(self, method: Any, options: dict[str, Any]) -> list[tuple[Plan, Record]]:
        plans = [self.plan(method, factor, **options) for factor in self.rules.lr_factors]
        best = self._best_rate(plans) if len(plans) > 1 else plans[0]
        seeds = [replace(best, seed=best.seed + k) for k in range(self.rules.seeds)]
        return list(zip(seeds, all_finished(records_of(seeds, self.device, self.at_once)), strict=True))

    def _best_rate(self, plans: list[Plan]) -> Plan:
        """Return the plan with the best validation score. Skip plans that diverge, and raise an error if all do."""
        outcomes = records_of(plans, self.device, self.at_once)
        tried = [(plan, record) for plan, record in zip(plans, outcomes, strict=True) if isinstance(record, Record)]
        if not tried:
            all_finished(outcomes[-1:])
        return max(tried, key=lambda run: run[1].validation_score or 0.0)[0]

    def plan(self, method: Any, factor: float, **options: Any) -> Plan:
        name = resolve(method, {})[0]
        settings: dict[str, Any] = (
            {"lr": METHODS[name].lr} | rates_for(name, self.settings["backbone"]) | self.settings | options
        )
        return make_plan(method, self.task, seed=self.rules.first_seed, **with_rates_times(factor, settings))

    def _of(self, label: str | None) -> list[tuple[Plan, Record]]:
        label = label or self.recommended or standings(self.results)["label"][0]
        if label not in self.entries:
            raise unknown("label", label, self.entries)
        return self.entries[label]

    def __repr__(self) -> str:
        return self.advice


def compare(
    methods: Sequence[Any] | Mapping[str, Any],
    task: Any,
    *,
    backbone: PathLike = DEFAULT_BACKBONE,
    minutes: float = 10,
    seeds: int = 3,
    seed: int = 0,
    lr_factors: Sequence[float] = (1,),
    device: str = "auto",
    at_once: int | None = None,
    **settings: Any,
) -> Contest:
    """Train `methods` (names or configs, in a list or by label) on `task` for as many steps as `minutes` allow.

    Each gets the same rows, `seeds` seeds starting at `seed`, and its own learning rate times each of `lr_factors`.
    `settings` are passed to `train`, and `max_steps` among them replaces the time budget. Finished runs are reused.
    Up to `at_once` of a method's runs train together: by default as many as fit on a GPU, and one elsewhere.
    """
    check_at_once(at_once)
    rules = Rules(minutes=minutes, seeds=seeds, first_seed=seed, lr_factors=tuple(lr_factors))
    rows = {name: settings.pop(name) for name in (*Sizes.model_fields, *READING) if name in settings}
    if isinstance(task, Task) and rows:
        raise PeftlabError(f"This task's rows are already chosen. Pass {next(iter(rows))} to load_task instead.")
    task = task if isinstance(task, Task) else load_task(task, **rows)
    if task.info.kind == "generation" and task.info.metrics[0] not in SCORED_ROW_BY_ROW:
        raise PeftlabError(f"The {task.info.metrics[0]} of {task.name} has no interval. Give metric='rouge_l'.")
    contest = Contest(task, rules, {"backbone": str(backbone), "evaluations": 1} | settings, device, at_once=at_once)
    listed = [methods] if isinstance(methods, str) else methods
    entrants = list(listed.items()) if isinstance(listed, Mapping) else [(None, method) for method in listed]
    plans = [contest.plan(method, 1) for _, method in entrants]
    labels = [label or label_of(plan.settings) for (label, _), plan in zip(entrants, plans, strict=True)]
    if not labels or len(set(labels)) < len(labels):
        raise PeftlabError("Give one method or more, each once. To compare settings, pass a dict of labels to configs.")
    if not settings.get("max_steps"):
        runs_each = rules.seeds + len(rules.lr_factors) - 1
        contest.settings["max_steps"] = _steps_within(plans, 60 * rules.minutes / runs_each, device)
    if contest.epochs > 2:  # Training is long enough to overfit, so an earlier checkpoint may be the best.
        contest.settings["evaluations"] = settings.get("evaluations", 3)
    for label, (_, method) in zip(labels, entrants, strict=True):
        contest.add(method, label)
    return contest


def _steps_within(plans: list[Plan], seconds: float, device: str) -> int:
    """Return how many steps fit in `seconds`. Timings vary, so the answer is cached to let a repeat reuse its runs."""
    path = cache_folder() / "budgets" / digest([[plan.id for plan in plans], seconds, choose_device(device).type])
    if not (path.is_file() and path.read_bytes().isdigit()):
        write_atomically(path, str(affordable_steps(plans, seconds, device)))
    return int(path.read_bytes())

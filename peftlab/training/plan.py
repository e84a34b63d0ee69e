"""The plan of a run: all its settings, resolved and checked before training, and the id that is hashed from them."""

import itertools
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from peftlab.errors import PeftlabError, unknown
from peftlab.files import PathLike, digest, digest_files
from peftlab.methods.base import Config
from peftlab.methods.registry import METHODS, resolve
from peftlab.tasks.load import READING, load_task
from peftlab.tasks.task import Sizes, Task
from peftlab.training.codecs import choose_codec
from peftlab.training.codecs.base import Codec
from peftlab.training.recipe import RECIPE_VERSION, Recipe
from peftlab.training.sampling import total_steps
from peftlab.training.task_defaults import with_class_weights, with_defaults_for_replies

DEFAULT_BACKBONE = "google-bert/bert-base-uncased"


@dataclass(frozen=True)
class Plan:
    method: str
    config: Config
    task: Task
    backbone: str
    recipe: Recipe
    seed: int
    precision: str
    fast: bool
    together: tuple[Task, ...] = ()  # In multi-task training, these are all the tasks, including `task`.

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Return everything that determines the result, except the device and a precision that is chosen for it."""
        folder = Path(self.backbone)
        return {
            "method": self.method,
            "options": self.config.model_dump(mode="json"),
            "backbone": self.backbone,
            "backbone_files": digest_files([p for p in folder.iterdir() if p.is_file()]) if folder.is_dir() else None,
            "task": self.task.name,
            "data": self.task.fingerprint,
            "seed": self.seed,
            "recipe": self.recipe.model_dump(mode="json"),
            "recipe_version": RECIPE_VERSION,
            "precision": self.precision,
            "fast": self.fast,
            **({"definition": definition} if (definition := METHODS[self.method].definition) else {}),
            **({"together": [[task.name, task.fingerprint] for task in self.together]} if self.together else {}),
        }

    @property
    def id(self) -> str:
        return digest(self.settings)

    @property
    def steps(self) -> int:
        return total_steps([len(task.train) for task in self.together or [self.task]], self.recipe)

    @property
    def group(self) -> list["Plan"]:
        """Return the plans that train together: this one alone, or one for each task in multi-task training."""
        return [replace(self, task=task) for task in self.together] or [self]

    def codec(self) -> Codec:
        return choose_codec(self.task.info, self.backbone, self.recipe)


def make_plan(
    method: str | Config,
    task: Any,
    *,
    backbone: PathLike = DEFAULT_BACKBONE,
    seed: int = 0,
    precision: str = "auto",
    fast: bool = True,
    **settings: Any,
) -> Plan:
    """Return a plan, with `settings` sorted into the task's sizes, the recipe and the method's options.

    Any other setting is an error. For a list of tasks, the plan is that of the first, and its `group` has them all.
    """
    name, config = resolve(method, {})
    groups = [(*Sizes.model_fields, *READING), Recipe.model_fields, type(config).model_fields]
    for key in settings:
        if not any(key in group for group in groups):
            raise unknown(f"option for {name}", key, [*groups[2], *groups[1], *groups[0]])
    sizes, recipe, options = ({k: v for k, v in settings.items() if k in group} for group in groups)
    class_weights = recipe.pop("class_weights", None)
    config, checked, seed = config.replace(**options), Recipe(**recipe), Sizes(seed=seed).seed
    several = isinstance(task, list | tuple)
    given: Any = task if several else [task]
    if sizes and any(isinstance(one, Task) for one in given):
        raise PeftlabError(f"This task's rows are already chosen. Pass {next(iter(sizes))} to load_task instead.")
    tasks = tuple(one if isinstance(one, Task) else load_task(one, seed=seed, **sizes) for one in given)
    if several and (len(tasks) < 2 or len({one.name for one in tasks}) < len(tasks) or name == "fusion"):
        raise PeftlabError("Multi-task training takes two or more different tasks, and any method but fusion.")
    for one, metric in itertools.product(tasks, checked.select_on):
        one.info.scored_by(metric)
    backbone = str(Path(backbone).resolve()) if Path(backbone).is_dir() else os.fspath(backbone)
    lr = METHODS["full" if several else name].lr  # In multi-task training, the backbone trains too.
    filled_in = checked.filled_in(sum(len(one.train) for one in tasks), lr)
    if class_weights not in (None, ()):
        filled_in = with_class_weights(filled_in, tasks, class_weights, scored_as_asked="metric" in sizes)
    if tasks[0].info.has_replies:
        filled_in = with_defaults_for_replies(filled_in, tasks[0], backbone, keep=recipe.keys())
    return Plan(name, config, tasks[0], backbone, filled_in, seed, precision, fast, tasks if several else ())

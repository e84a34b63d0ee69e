"""A trained model together with its task and its record."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from peftlab.errors import PeftlabError
from peftlab.files import PathLike
from peftlab.results.metrics import INVALID, TITLES, score_rows
from peftlab.results.record import Record
from peftlab.tasks.task import Task, TaskInfo
from peftlab.training.codecs.base import Codec, Example, by_length
from peftlab.training.device import Hardware
from peftlab.training.weights import save_weights
from peftlab.userdata.hints import PredictionHints
from peftlab.userdata.inputs import clean_texts, pick_texts, prompt_table, text_table, with_class_numbers
from peftlab.userdata.labels import as_text
from peftlab.userdata.sources import open_table
from peftlab.userdata.writing import check_output, write_table


@dataclass(repr=False, eq=False)
class Run:
    """A trained model with its task and its record, as `train` and `load` return it.

    The argument `inputs` is a list of texts or of text tuples, or a table, data set or `Path` with the task's columns.
    """

    model: Any
    codec: Codec
    hardware: Hardware
    record: Record
    task: Task | None = None  # This is None after `load`, because a checkpoint holds no rows.

    def __post_init__(self) -> None:
        # With these label names, transformers' own tools, such as a pipeline, answer as `predict` does.
        if self.codec.outputs:
            names = self.info.labels if self.info.kind == "classification" else ["value"]
            self.model.config.id2label = dict(enumerate(names))
            self.model.config.label2id = {name: number for number, name in enumerate(names)}

    @property
    def info(self) -> TaskInfo:
        return self.codec.info

    @property
    def score(self) -> float:
        """Return the task's metric on its test rows, where 100 is perfect."""
        return float("nan") if self.record.score is None else self.record.score

    @property
    def interval(self) -> tuple[float, float] | None:
        """Return the 95% interval of the score over the test rows. Another seed would move the score further."""
        return self.record.score_interval

    def per_class(self) -> pd.DataFrame:
        """Return each class's `precision`, `recall` and `f1` on the test rows, and its number of rows, `support`."""
        if not self.record.per_class:
            raise PeftlabError(f"This run on {self.info.name} has no scores by class. Only a classifier records them.")
        return pd.DataFrame(self.record.per_class).set_index("label")

    def replies(self) -> pd.DataFrame:
        """Return a few test prompts, each with its `reference` reply and the model's `before` and `after` training."""
        if "replies" not in self.record.probes:
            raise PeftlabError("Only a run that has just trained on prompts and replies has them. Use predict.")
        return pd.DataFrame(self.record.probes["replies"])

    @property
    def metric(self) -> str:
        return self.record.metric

    def predict(self, inputs: Any) -> list[Any]:
        """Return a label name, a value or a text for each input, or None where T5 generated no valid answer."""
        return self._named(self.answers(self.encode(inputs)))

    def _named(self, answers: list[Any]) -> list[Any]:
        if self.info.kind == "generation":
            return answers
        return [None if a == INVALID else self.info.labels[a] if self.info.labels else a for a in answers]

    def probabilities(self, inputs: Any) -> pd.DataFrame:
        """Return the class probabilities, with a row for each input and a column for each label."""
        return pd.DataFrame(self.logits(inputs).double().softmax(-1).numpy(), columns=list(self.info.labels))

    def predict_table(
        self, source: Any, *, out: PathLike | None = None, overwrite: bool = False, **hints: Any
    ) -> pd.DataFrame:
        """Return the whole of a file, table, data set or Hub id, with new columns `prediction` and each `P(label)`.

        A row without text keeps its place and gets no prediction. `out` is a file to write the result to, and `hints`
        are the options that `inspect` takes.
        """
        given, columns = PredictionHints(**hints), self.info.text_columns
        if out is not None:
            check_output(Path(out), overwrite)
        table = open_table(source, given.replace(text=given.text or columns)).tables["train"].reset_index(drop=True)
        added = ["prediction", *(f"P({label})" for label in self.info.labels)]
        if clash := {*added, "probabilities"} & set(table.columns):
            raise PeftlabError(f"The rows already have a column {min(clash)!r}. Rename it.")
        if self.info.has_replies:
            texts = prompt_table(table, self.info, given.text)
        else:
            texts = pick_texts(table, columns, given.text).astype(object).map(as_text)
        texts = texts[(clean_texts(texts, columns) != "").all(axis=1)]
        notes = [f"{len(table) - len(texts):,} rows have no text."] if len(texts) < len(table) else []
        for note in filter(None, [*table.attrs.get("notes", []), *notes, table.attrs.get("cause")]):
            warnings.warn(note, stacklevel=2)
        examples = self.encode(texts)
        p = self.logits_of(examples).double().softmax(-1).numpy() if self.info.labels else None
        answers = p.argmax(-1).tolist() if p is not None and self.codec.outputs else self.answers(examples)
        found = pd.DataFrame(p, texts.index, added[1:])
        found.insert(0, "prediction", pd.Series(self._named(answers), texts.index, dtype=object))
        table = table.join(found)
        if out is not None:
            write_table(table, Path(out), overwrite)
        return table

    def logits(self, inputs: Any) -> Tensor:
        """Return the logits, in the shape (inputs, labels)."""
        if not self.info.labels:
            raise PeftlabError(f"{self.info.name} is a {self.info.kind} task and has no classes. Use predict.")
        return self.logits_of(self.encode(inputs))

    def evaluate(self, rows: pd.DataFrame | None = None) -> float:
        """Return the score of the model as it is now on labelled rows, which by default are the test rows."""
        rows = self.labelled(rows)
        return score_rows(self.metric, rows, self.answers(self.encode(rows)))

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write a checkpoint for `peftlab.load`. It holds only what differs from the pretrained backbone."""
        record = self.record.model_dump(exclude={"labels", "predictions", "probes", "row_scores"})
        save_weights(self.model, folder, overwrite, run={"task": self.info.model_dump(), "record": record})

    def __repr__(self) -> str:
        return f"<Run of {self.model.peftlab.name} on {self.info.name}: {TITLES[self.metric]} {self.score:.1f}>"

    def labelled(self, rows: pd.DataFrame | None) -> pd.DataFrame:
        if rows is None and self.task is not None:
            return self.task.test
        if not isinstance(rows, pd.DataFrame) or "label" not in rows or rows.empty:
            raise PeftlabError("Pass a table with a label column, such as peftlab.load_task(name).test.")
        return with_class_numbers(rows, self.info)

    def encode(self, inputs: Any) -> list[Example]:
        texts = prompt_table(inputs, self.info) if self.info.has_replies else text_table(inputs, self.info.text_columns)
        return self.codec.encode(clean_texts(texts, self.info.text_columns) if self.info.own else texts)

    def answers(self, examples: list[Example]) -> list[Any]:
        return self.in_batches(self.codec.predict, examples)

    def logits_of(self, examples: list[Example]) -> Tensor:
        rows = self.in_batches(lambda model, batch: list(self.codec.logits(model, batch).cpu()), examples)
        return torch.stack(rows) if rows else torch.empty(0, len(self.info.labels))

    def in_batches(self, compute: Callable[[Any, list[Example]], list[Any]], examples: list[Example]) -> list[Any]:
        """Return `compute`'s result for each example, in order. It runs in eval mode, on batches of similar length."""
        results: list[Any] = [None] * len(examples)
        self.model.eval()
        with torch.no_grad(), self.hardware.autocast():
            for positions in by_length(self.codec, examples, self.hardware.device):
                for i, result in zip(positions, compute(self.model, [examples[i] for i in positions]), strict=True):
                    results[i] = result
        return results

"""The functions that fill in a run's record before training, after training and after testing."""

import math
from statistics import fmean
from typing import Any

from peftlab.results.metrics import constant_score, score_rows, scores_by_class
from peftlab.results.record import Record
from peftlab.results.statistics import interval_over_rows
from peftlab.tasks.task import SPLITS
from peftlab.training.codecs.base import Example
from peftlab.training.history import History
from peftlab.training.inference import sizes
from peftlab.training.plan import Plan
from peftlab.training.reply_scores import likelihood, record_against_untuned
from peftlab.training.run import Run

SCORED_ROW_BY_ROW = ("rouge_l", "exact_match", "token_f1")


def blank_record(plan: Plan) -> Record:
    """Return a record of what is known about a run before it trains."""
    task = plan.task
    rows = {split: len(getattr(task, split)) for split in SPLITS}
    return Record(id=plan.id, settings=plan.settings, data_source=task.source, rows=rows, metric=task.info.metrics[0])


def validate(run: Run, examples: list[Example]) -> float:
    """Score a run on its validation rows. Replies are judged by their loss, which needs no generation."""
    return likelihood(run, examples) if _validates_by_loss(run) else validation_score(run, run.answers(examples))


def _validates_by_loss(run: Run) -> bool:
    return run.info.has_replies and not run.codec.recipe.select_on


def validation_score(run: Run, answers: list[Any]) -> float:
    """Score answers on the validation rows, by the task's metric or by the mean of the recipe's `select_on`."""
    assert run.task is not None
    metrics = run.codec.recipe.select_on or run.info.metrics[:1]
    return fmean(score_rows(metric, run.task.validation, answers) for metric in metrics)


def record_history(run: Run, history: History) -> None:
    record = run.record
    record.validation_score, record.parameters, record.curve = history.best_score, sizes(run.model), history.curve
    record.tokens, record.peak_memory_mb = history.tokens, round(history.peak_memory_mb, 1)
    record.training_seconds = round(history.seconds, 2)


def record_test(run: Run, test_examples: list[Example]) -> None:
    """Score a trained run on its test rows, and keep its predictions."""
    assert run.task is not None
    record, task = run.record, run.task
    predictions, labels = run.answers(test_examples), task.test["label"].tolist()
    record.metrics = {metric: score_rows(metric, task.test, predictions) for metric in task.info.metrics}
    record.score = record.metrics[record.metric]
    record.constant_score = constant_score(record.metric, task.test)
    if not _validates_by_loss(run):  # A constant answer has no loss to compare with.
        record.validation_constant_score = constant_score(record.metric, task.validation)
    digits = 4 + max(0, -math.floor(math.log10(task.info.unit)))
    record.labels = [] if task.info.kind == "generation" else _rounded(labels, digits)
    record.predictions = _rounded(predictions, digits)
    if task.info.kind == "classification":
        record.per_class = scores_by_class(task.info.labels, labels, predictions)
    if task.info.kind == "generation" and record.metric in SCORED_ROW_BY_ROW:
        each = (score_rows(record.metric, task.test[i : i + 1], [text]) for i, text in enumerate(predictions))
        record.row_scores = [round(value, 2) for value in each]
    record.score_interval = interval_over_rows(record)
    if task.info.has_replies:
        record_against_untuned(run, test_examples)


def _rounded(values: list[Any], digits: int) -> list[Any]:
    return [round(value, digits) if isinstance(value, float) else value for value in values]

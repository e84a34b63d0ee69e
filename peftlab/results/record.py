"""The record of one run: what was asked for, what came out, and on which machine (docs/formats.md)."""

from typing import Any, Literal

from pydantic import BaseModel

FORMAT = 1


class Record(BaseModel):
    format: int = FORMAT
    id: str  # This is a hash of `settings`.
    settings: dict[str, Any]  # These hold everything that determines the result.
    status: Literal["finished", "failed"] = "finished"
    error: str | None = None
    interrupted: bool = False  # A run stopped by Ctrl-C has its own id, has no test score, and is in no store.

    data_source: str = ""
    rows: dict[str, int] = {}  # This is the number of rows in each split.
    metric: str = ""
    score: float | None = None  # This is on the test rows, which played no part in training or selection.
    validation_score: float | None = None  # This is the score of the checkpoint that was kept.
    constant_score: float | None = None
    validation_constant_score: float | None = None
    metrics: dict[str, float] = {}
    score_interval: tuple[float, float] | None = None  # This is the score's 95% interval over the test rows.
    per_class: dict[str, list[Any]] = {}  # This table has a classifier's precision, recall, F1 and support.
    untuned: dict[str, float] = {}  # These are the backbone's own metrics, on a user's prompts and replies.
    row_scores: list[float] = []  # Where a generated text is scored on its own, this is each test row's score.
    parameters: dict[str, float] = {}
    curve: dict[str, list[float | None]] = {}  # Each column has one entry for each training step.
    labels: list[Any] = []  # These are the test rows' labels. They are left out where they are corpus text.
    predictions: list[Any] = []
    probes: dict[str, dict[str, list[Any]]] = {}  # Each probe's table is stored column by column.

    at_once: int = 1  # This many runs trained together, and the seconds below are this run's share.
    seconds: float = 0.0
    training_seconds: float = 0.0
    tokens: int = 0  # This counts the tokens trained on over all epochs, without padding.
    peak_memory_mb: float = 0.0
    environment: dict[str, Any] = {}

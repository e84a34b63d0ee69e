"""What a lesson needs before the reader puts a module into a transformer and trains it in a loop of their own."""

from typing import Any

import pandas as pd
import torch

from peftlab.backbones.loading import load_model, load_tokenizer
from peftlab.backbones.outputs import Batch
from peftlab.studies.scales import MINILM
from peftlab.tasks.task import Task


def frozen_model_and_batches(task: Task, steps: int, batch_size: int, seed: int) -> tuple[Any, list[Batch], Batch]:
    """Return a stock MiniLM with a frozen backbone and a new head, a batch for each step, and the test rows as one."""
    tokenizer = load_tokenizer(MINILM)

    def batch_of(rows: pd.DataFrame) -> Batch:
        texts = [rows[column].tolist() for column in task.info.text_columns]
        return {**tokenizer(*texts, padding=True, return_tensors="pt"), "labels": torch.tensor(rows["label"].tolist())}

    torch.manual_seed(seed)
    model = load_model(MINILM, outputs=len(task.info.labels) or 1)
    model.bert.requires_grad_(False)
    batches = [batch_of(task.train.sample(batch_size, random_state=step)) for step in range(steps)]
    return model, batches, batch_of(task.test)

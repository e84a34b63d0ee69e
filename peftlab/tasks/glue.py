"""The tasks of the GLUE benchmark (Wang et al., 2019)."""

from peftlab.tasks.source import Source, classes
from peftlab.tasks.task import TaskInfo

PAIR, ENTAILMENT, NLI = "sentence1 sentence2", "entailment not_entailment", "entailment neutral contradiction"
F1 = ("f1", "accuracy", "matthews")

SOURCES = [
    Source(
        info, "nyu-mll/glue", info.name, hub_splits={"validation": "validation_matched"} if info.name == "mnli" else {}
    )
    for info in [
        classes("cola", "sentence", "unacceptable acceptable", ("matthews", "accuracy")),
        classes("sst2", "sentence", "negative positive"),
        classes("mrpc", PAIR, "not_equivalent equivalent", F1),
        classes("qqp", "question1 question2", "not_duplicate duplicate", F1),
        TaskInfo(name="stsb", kind="regression", text_columns=tuple(PAIR.split()), metrics=("spearman", "pearson")),
        classes("mnli", "premise hypothesis", NLI),
        classes("qnli", "question sentence", ENTAILMENT),
        classes("rte", PAIR, ENTAILMENT),
        classes("wnli", PAIR, "not_entailment entailment"),
    ]
]

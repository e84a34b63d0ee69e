"""SuperGLUE (Wang et al., 2019)."""

from peftlab.tasks.source import Source, classes

SOURCES = [
    Source(info, "aps/super_glue", info.name)
    for info in [
        classes("boolq", "question passage", "False True"),
        classes("cb", "premise hypothesis", "entailment contradiction neutral", ("accuracy", "macro_f1")),
    ]
]

"""What `peftlab train` prints about a finished run."""

from typing import Any

SHOWN_CLASSES, SHOWN_CHARACTERS = 20, 200


def describe(run: Any, task: str) -> list[str]:
    r = run.record
    interval = " (95% interval {:.1f} to {:.1f})".format(*run.interval) if run.interval else ""
    lines = [
        f"{r.settings['method']} on {task} ({r.data_source} data): {r.metric} {r.score:.2f} on {r.rows['test']:,} "
        f"test rows{interval}, in {r.seconds:.0f} s. One answer for every row scores {r.constant_score:.2f}."
    ]
    if r.score <= r.constant_score:
        lines.append("This run does not beat that.")
    if run.info.own and r.per_class:
        rarest = run.per_class().nsmallest(SHOWN_CLASSES, "support")
        lines += ["", rarest.rename_axis(None).to_string(float_format="{:.1f}".format), ""]
    return lines + (_before_and_after(run) if run.info.has_replies else [])


def _before_and_after(run: Any) -> list[str]:
    lines = ["", f"{'':16}{'untuned':>9}{'trained':>9}"]
    for metric, title in {"loss": "held-out loss", "exact_match": "exact match", "rouge_l": "ROUGE-L"}.items():
        lines.append(f"{title:16}{run.record.untuned[metric]:9.2f}{run.record.metrics[metric]:9.2f}")
    for row in run.replies().to_dict("records"):
        lines += ["", *(f"{name:11}{text[:SHOWN_CHARACTERS]!r}" for name, text in row.items())]
    return [*lines, ""]

"""The commands for one model: read a file, train, predict, export and count."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import peftlab
from peftlab.cli.flags import (
    BERT,
    ROWS,
    AsJson,
    Backbone,
    Device,
    Kind,
    Label,
    Method,
    MovedBackbone,
    Overwrite,
    Precision,
    Settings,
    Split,
    Text,
    given,
    options,
    report,
)
from peftlab.cli.summary import describe
from peftlab.errors import PeftlabError
from peftlab.progress import note


def inspect(
    file: Annotated[str, Argument(help=ROWS)],
    text: Text = None,
    label: Label = None,
    kind: Kind = None,
    validation: Split = None,
    test: Split = None,
    backbone: Annotated[str | None, Option(help="Count the texts that are too long for this model.")] = None,
    max_length: Annotated[int | None, Option(min=8, help="For that count. Default: 128 tokens; replies, 512.")] = None,
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Show how your rows are read."""
    flags = given(text=text or None, label=label, kind=kind, validation=validation, test=test)
    reading = peftlab.inspect(file, **flags, **options(settings, taken=[*flags, "source"]))
    summary = reading.summary()
    if backbone:
        from peftlab.training.task_defaults import REPLY_ROW_TOKENS

        max_length = max_length or (REPLY_ROW_TOKENS if reading.kind == "generation" else 128)
        summary["truncated"] = cut = int((reading.tokens(backbone) > max_length).sum())
        reading.notes.append(f"{cut:,} of {reading.rows:,} texts have more than {max_length} tokens, and would be cut.")
    report(as_json, summary, repr(reading))


def train(
    method: Method,
    task: Annotated[str, Argument(help=f"A task such as sst2 or toy-sentiment, or your own rows. {ROWS}")],
    backbone: Backbone = BERT,
    train_size: Annotated[int | None, Option(help="Training rows. Default: all.")] = None,
    epochs: Annotated[int | None, Option(help="Default: by the number of rows.")] = None,
    lr: Annotated[float | None, Option(help="Default: the method's own.")] = None,
    seed: int = 0,
    text: Text = None,
    label: Label = None,
    kind: Kind = None,
    validation: Split = None,
    test: Split = None,
    settings: Settings = None,
    out: Annotated[Path | None, Option(help="Save the run in this folder.")] = None,
    overwrite: Overwrite = False,
    device: Device = "auto",
    precision: Precision = "auto",
    plain: Annotated[bool, Option("--plain", help="Turn every speed trick off.")] = False,
    as_json: AsJson = False,
) -> None:
    """Train one method on one task and score it."""
    from peftlab.checkpoint import check_destination
    from peftlab.training.train import Interrupted

    if out:
        check_destination(out, overwrite)
    flags = given(backbone=backbone, seed=seed, device=device, precision=precision, fast=not plain)
    flags |= given(train_size=train_size, epochs=epochs, lr=lr)
    flags |= given(text=text or None, label=label, kind=kind, validation=validation, test=test)
    try:
        trained = peftlab.train(method, task, **flags, **options(settings, taken=[*flags, "progress", "callbacks"]))
    except Interrupted as stopped:
        if out:
            stopped.run.save(out, overwrite=overwrite)
        where = f"is saved in {out}" if out else "is not saved, as there is no --out"
        note(f"Interrupted. The best checkpoint so far (validation {stopped.run.record.validation_score:.2f}) {where}.")
        raise Exit(130) from None
    if out:
        trained.save(out, overwrite=overwrite)
    summary = trained.record.model_dump(exclude={"curve", "labels", "predictions", "probes", "row_scores"})
    if trained.info.has_replies:
        summary["replies"] = trained.replies().to_dict("records")
    report(as_json, summary, "\n".join([*describe(trained, task), *[f"Saved in {out}."] * bool(out)]))


def predict(
    folder: Annotated[Path, Argument(help="A saved run.")],
    file: Annotated[str, Argument(help=f"{ROWS} Or .txt, with a text on each line.")],
    text: Text = None,
    settings: Settings = None,
    out: Annotated[Path | None, Option(help="Write the rows with their predictions to this file.")] = None,
    overwrite: Overwrite = False,
    backbone: MovedBackbone = None,
    device: Device = "auto",
    precision: Annotated[str | None, Option(help="Default: as in training.")] = None,
    as_json: AsJson = False,
) -> None:
    """Apply a saved run to new rows."""
    from peftlab.userdata.sources import looks_like_hub_id
    from peftlab.userdata.writing import check_output, records

    if out:
        check_output(out, overwrite)
    # This is checked early, before a model is loaded.
    if Path(file).suffix and not Path(file).exists() and not looks_like_hub_id(file):
        raise PeftlabError(f"There is no file {file}. Check the path.")
    hints = given(text=text or None) | options(settings, taken=["text", "out", "overwrite", "source"])
    saved = peftlab.load(folder, backbone=backbone, device=device, precision=precision)
    rows = records(saved.predict_table(file, out=out, overwrite=overwrite, **hints))
    for row in rows if saved.info.labels else ():
        found = {label: row.pop(f"P({label})") for label in saved.info.labels}
        row["probabilities"] = None if None in found.values() else found
    if out:
        note(f"Wrote {len(rows):,} rows to {out}.")
    if as_json or not out:
        report(as_json, rows, "\n".join(str(row["prediction"]).replace("\n", "\\n") for row in rows))


def export(
    folder: Annotated[Path, Argument(help="A saved run.")],
    to: Annotated[str, Option(help="peft, adapters, or transformers for a plain merged model.")],
    out: Annotated[Path, Option(help="The folder to write.")],
    overwrite: Overwrite = False,
    backbone: MovedBackbone = None,
    as_json: AsJson = False,
) -> None:
    """Write a saved run so that another library loads it."""
    peftlab.export(folder, to, out, overwrite=overwrite, backbone=backbone)
    files = sorted(path.name for path in out.iterdir())
    report(as_json, {"to": to, "out": str(out), "files": files}, f"Wrote {out}. Its README.md says how to load it.")


def count(method: Method, backbone: Backbone = BERT, settings: Settings = None, as_json: AsJson = False) -> None:
    """Count a method's parameters, without the task head, from the backbone's config alone."""
    sizes = peftlab.count(method, backbone, **options(settings, taken=[]))
    report(
        as_json,
        sizes,
        "{trained:,} trained, {stored:,} stored: {percent:.3f}% of {backbone:,}".format(**sizes),
    )

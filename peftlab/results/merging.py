"""Merging of stores, so that the runs of several students or machines count towards the same claims."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from peftlab.errors import PeftlabError
from peftlab.files import PathLike
from peftlab.results.joining import Membership
from peftlab.results.record import Record
from peftlab.results.store import Store, open_store, shipped_store


@dataclass
class Merged:
    copied: int = 0  # This counts run records.
    already_there: int = 0
    studies: dict[str, int] = field(default_factory=dict)  # This counts each study's finished runs after the merge.
    # This counts, by study, the runs whose label has other settings there.
    left_out: dict[str, int] = field(default_factory=dict)


def merge_stores(sources: Sequence[PathLike], into: PathLike, *, shipped: bool = False) -> Merged:
    """Copy the finished runs of `sources` into the store `into`. With `shipped`, copy peftlab's own runs first.

    Studies with the same name become one, and earlier runs take priority: a run is left out of a study in which its
    label already has other settings, or other rows for its seed. Its record is still copied. Weights are never copied.
    """
    if not sources and not shipped:
        raise PeftlabError("There is nothing to merge. Name one store or more.")
    stores, target = [shipped_store()] * shipped + [open_store(source) for source in sources], Store(into)
    # Everything is read before anything is written, so that a store which cannot be read changes nothing.
    records = [record for store in stores for _, record in store.results().records]
    studies = [(name, store.listed(name)) for store in stores for name in store.studies()]
    earlier = {name: target.listed(name) for name in target.studies()}
    present = {record.id: target.get(record.id) for record in records}

    merged = Merged()
    for record in records:
        if _adds_to(present[record.id], record):
            target.put(record)
            present[record.id], merged.copied = record, merged.copied + 1
        else:
            merged.already_there += 1
    for name, listed in studies:
        with target.lock(f"study-{name}"):
            kept = target.listed(name) if name in earlier or name in merged.studies else []
            membership = Membership(target.labelled(kept).records)
            known = set(kept)
            joining = target.labelled([run for run in listed if run not in known]).records
            admitted = [(label, record.id) for label, record in joining if membership.admits(label, record)]
            target.put_study(name, kept + admitted)
        merged.studies[name] = len(target.results(name))
        if len(admitted) < len(joining):
            merged.left_out[name] = merged.left_out.get(name, 0) + len(joining) - len(admitted)
    return merged


def _adds_to(present: Record | None, record: Record) -> bool:
    """Return whether `record` should replace `present`, which is the record that the store has for the same run.

    Two trainings of one run can differ a little, so a record is taken whole or not at all.
    """
    return not present or present.status == "failed" or set(record.probes) > set(present.probes)

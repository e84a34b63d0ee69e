"""Train a run, or load it if the cache has it with its weights."""

from pathlib import Path

from peftlab.errors import PeftlabError
from peftlab.files import cache_folder
from peftlab.results.store import Store
from peftlab.training.load import load
from peftlab.training.plan import Plan
from peftlab.training.run import Run
from peftlab.training.train import execute_group


def saved_in(plan: Plan) -> Path:
    return Store(cache_folder() / "store").weights(plan.id)


def train_or_reuse(plan: Plan, device: str) -> Run:
    store = Store(cache_folder() / "store")
    with store.lock(plan.id):
        earlier = store.get(plan.id)
        if earlier and earlier.status == "finished":
            try:
                run = load(saved_in(plan), device=device)
                run.record, run.task = earlier, plan.task
                return run
            except PeftlabError:  # the weights are gone or damaged
                pass
        (run,) = execute_group(plan, device)
        run.record.probes = earlier.probes if earlier else {}
        run.save(saved_in(plan), overwrite=True)
        store.put(run.record)
        return run

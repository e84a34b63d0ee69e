"""The loaders against a stand-in for the Hub, when it works and when it does not.

The Hub's clients read their address and their cache's place once, so the loading happens in a process of its own.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from stand_in_hub import serving

LOADER = """
import json, sys
import datasets, peftlab, peftlab.hub
from peftlab.backbones.loading import load_model
datasets.config.HF_UPDATE_DOWNLOAD_COUNTS, peftlab.hub.TIMEOUT_SECONDS = False, 0.5
answers, sys.stdout = sys.stdout, sys.stderr
for line in sys.stdin:
    try:
        answer = eval(line)
    except peftlab.PeftlabError as error:
        answer = str(error)
    print(json.dumps(answer), file=answers, flush=True)
"""
CARD = """---
configs:
- config_name: sst2
  data_files:
  - {split: train, path: sst2/train.parquet}
  - {split: validation, path: sst2/validation.parquet}
---
"""
REVIEWS = pd.DataFrame({"sentence": [f"film {n}" for n in range(30)], "label": [0, 1] * 15}).to_parquet()
FACTS = pd.DataFrame(
    {
        "test_category": "",
        "modified_triple_sets": {"mtriple_set": [[f"a{n} | is | b"]]},
        "lex": {"text": [f"A{n} is B."]},
    }
    for n in range(10)
).to_parquet()
CACHED = {
    "len(peftlab.load_task('sst2').test)": 30,
    "len(peftlab.load_task('webnlg').test)": 10,
    "load_model('owner/model', 2).config.hidden_size": 16,
}
OWN_ROWS = "peftlab.inspect('owner/films').rows"


@pytest.fixture(scope="module")
def hub(backbones, tmp_path_factory):
    model = {path.name: path.read_bytes() for path in Path(backbones["bert"]).iterdir()}
    bare = {name: raw for name, raw in model.items() if name != "model.safetensors"}
    custom = json.loads(model["config.json"]) | {"model_type": "theirs", "auto_map": {"AutoConfig": "code.Config"}}
    glue = {"README.md": CARD.encode(), "sst2/train.parquet": REVIEWS, "sst2/validation.parquet": REVIEWS}
    webnlg = {
        f"{part}/{split}/0000.parquet": FACTS
        for part in ("webnlg_challenge_2017", "release_v1")
        for split in ("train", "test")
    }
    with serving() as hub:
        hub.repositories = {
            "owner/model": model,
            "owner/pickled": bare | {"pytorch_model.bin": b"never opened"},
            "owner/custom": model | {"config.json": json.dumps(custom).encode(), "code.py": b"raise SystemExit"},
            "owner/films": {"train.parquet": REVIEWS},
            "nyu-mll/glue": glue,
            "webnlg-challenge/web_nlg": webnlg,
        }
        env = {name: value for name, value in os.environ.items() if not name.startswith(("HF_", "PEFTLAB_DATA"))}
        env |= {"HF_ENDPOINT": hub.address, "HF_HOME": str(tmp_path_factory.mktemp("hf")), "NO_PROXY": "127.0.0.1"}
        env["PEFTLAB_CACHE"] = str(tmp_path_factory.mktemp("cache"))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", LOADER], env=env, **pipes) as process:

            def ask(expression, status=None):
                hub.status, hub.requests = status, []
                print(expression, file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            hub.ask = ask
            assert {expression: ask(expression) for expression in CACHED} == CACHED and ask(OWN_ROWS) == 30
            yield hub


@pytest.mark.parametrize("status", [None, 429, 503, "slow"])
@pytest.mark.parametrize("expression", CACHED)
def test_a_cached_model_or_task_needs_no_request(hub, expression, status):
    assert (hub.ask(expression, status), hub.requests) == (CACHED[expression], [])


@pytest.mark.parametrize("status", [429, 503, "slow"])
def test_a_users_cached_data_set_costs_one_request_when_the_hub_is_in_trouble(hub, status):
    assert (hub.ask(OWN_ROWS, status), hub.requests) == (30, ["HEAD /"])


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("expression", ["peftlab.load_task('sick')", "load_model('owner/other', 2)"])
def test_what_is_not_cached_names_the_hubs_answer_without_retries(hub, expression, status):
    assert f"({status})" in hub.ask(expression, status) and hub.requests == ["HEAD /"]


def test_pickled_weights_are_neither_fetched_nor_sent_for_conversion(hub):
    assert "has no safetensors weights" in hub.ask("load_model('owner/pickled', 2)")
    assert not [
        request for request in hub.requests if "discussions" in request or "GET" in request and ".bin" in request
    ]
    assert "has no safetensors weights" in hub.ask("load_model('owner/pickled', 2)", 503)


def test_a_repositorys_code_is_neither_fetched_nor_offered(hub):
    assert "peftlab never runs" in hub.ask("load_model('owner/custom', 2)")
    assert not [request for request in hub.requests if "code.py" in request]

"""Studies resume, share a store, survive failures and scale out."""

import gzip
import json
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import torch
from tiny import QUICK

from peftlab import PeftlabError
from peftlab.results import Store
from peftlab.results.store import DamagedRecord
from peftlab.studies import Job, cluster, run_study, runner, worker
from peftlab.studies.job import resolve_jobs
from peftlab.training import plan


def jobs(backbone, seeds=1, **changes):
    settings = {"backbone": backbone, **QUICK, **changes}
    pool = {task: Job("pfeiffer", task, **settings) for task in ("toy-sentiment", "toy-paraphrase")}
    fusion = Job("fusion", "toy-sentiment", adapters=pool, probes=("attention",), **settings)
    return [fusion, *(Job("lora", "toy-sentiment", seed=seed, **settings) for seed in range(seeds))]


def counts(report):
    return report.planned, report.reused, report.ran, report.failed


def outcomes(store):
    return {r.id: (r.score, r.curve, r.predictions, r.probes) for _, r in Store(store).results().records}


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def test_finished_runs_are_reused_and_load_as_tables(backbones, tmp_path):
    assert counts(run_study("mine", jobs(backbones["bert"]), store=tmp_path)) == (4, 0, 4, 0)
    again = run_study("mine", jobs(backbones["bert"], seeds=2), store=tmp_path)
    assert counts(again) == (5, 4, 1, 0)
    assert again.results.table().label.tolist() == ["Fusion", "LoRA", "LoRA"]
    assert (len(again.results.curves()), len(again.results.predictions())) == (3 * 2, 3 * 6)
    assert again.results.probe("attention").groupby("layer").value.sum().tolist() == pytest.approx([1, 1], abs=0.02)
    assert {"torch", "hardware", "precision", "threads"} <= set(again.results.records[0][1].environment)


def test_every_method_finishes_a_seed_before_the_next_seed_starts(backbones, tmp_path, capsys):
    settings = {"backbone": backbones["bert"], **QUICK}
    by_method = [Job(method, "toy-sentiment", seed=seed, **settings) for method in ("head", "lora") for seed in (0, 1)]
    run_study("mine", by_method, store=tmp_path)
    assert re.findall(r"seed (\d):", capsys.readouterr().err) == ["0", "0", "1", "1"]


def test_a_pilot_reports_its_validation_score(backbones, tmp_path, capsys):
    pilot = Job("lora", "toy-sentiment", backbone=backbones["bert"], **QUICK | {"test_size": 1})
    ((_, record),) = run_study("pilots", [pilot], store=tmp_path).results.records
    assert f"seed 0: validation score {record.validation_score:.1f} in" in capsys.readouterr().err


def test_every_setting_is_part_of_a_runs_identity(backbones, tmp_path, monkeypatch):
    def ids(**changes):
        return list(resolve_jobs(jobs(**{"backbone": backbones["bert"]} | changes)))

    base = ids()
    assert ids(warmup=0.1, precision="auto") == base  # the defaults, spelled out
    changes = {"lr": 0.5, "epochs": 2, "train_size": 17, "test_size": 7, "precision": "fp32", "fast": False}
    for name, value in (changes | {"backbone": backbones["roberta"], "head_lr": 1, "max_length": 9}).items():
        assert not set(ids(**{name: value})) & set(base), name

    lora = [Job("lora", "toy-sentiment", **options) for options in ({}, {"alpha": 1}, {"seed": 1}, {"rank": 8})]
    assert len(resolve_jobs(lora)) == 3
    fusions = jobs(backbones["bert"])[:1] + jobs(backbones["bert"])[:1]
    fusions[1].adapters["toy-paraphrase"].settings["lr"] = 0.5
    assert len(resolve_jobs(fusions)) == 5  # another adapter makes another Fusion

    folder = shutil.copytree(backbones["bert"], tmp_path / "backbone")
    before = ids(backbone=folder)
    (folder / "model.safetensors").write_bytes(b"other weights")
    assert not set(ids(backbone=folder)) & set(before)
    monkeypatch.setattr(plan, "RECIPE_VERSION", plan.RECIPE_VERSION + 1)
    assert not set(ids()) & set(base)


def test_lost_weights_are_retrained_only_when_needed(backbones, tmp_path):
    first = run_study("mine", jobs(backbones["bert"]), store=tmp_path)
    expected = outcomes(tmp_path)
    shutil.rmtree(tmp_path / "weights")
    assert counts(run_study("mine", jobs(backbones["bert"]), store=tmp_path)) == (4, 4, 0, 0)
    (tmp_path / "runs" / f"{first.results.table().id[0]}.json.gz").unlink()
    assert counts(run_study("mine", jobs(backbones["bert"]), store=tmp_path)) == (4, 1, 3, 0)
    assert outcomes(tmp_path) == expected


def test_shipped_runs_are_reused_unless_a_store_is_given(backbones, tmp_path, monkeypatch):
    run_study("mine", jobs(backbones["bert"]), store=tmp_path / "shipped")
    monkeypatch.setattr(runner, "shipped_store", lambda: Store(tmp_path / "shipped"))
    monkeypatch.setenv("PEFTLAB_CACHE", str(tmp_path / "cache"))
    report = run_study("mine", jobs(backbones["bert"]))
    assert counts(report) == (4, 4, 0, 0) and len(report.results) == 2
    assert run_study("mine", jobs(backbones["bert"]), store=tmp_path / "own").ran == 4


@pytest.mark.parametrize("damage", [lambda raw: raw[:40], lambda raw: b"", lambda raw: gzip.compress(b"[]")])
def test_a_damaged_record_is_reported_and_rerun(backbones, tmp_path, damage):
    study = jobs(backbones["bert"])[1:]
    run_study("mine", study, store=tmp_path)
    expected, (path,) = outcomes(tmp_path), tmp_path.glob("runs/*")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.warns(DamagedRecord, match=path.name):
        assert counts(run_study("mine", study, store=tmp_path)) == (1, 0, 1, 0)
    assert outcomes(tmp_path) == expected


def test_a_newer_record_is_not_overwritten(backbones, tmp_path):
    run_study("mine", jobs(backbones["bert"])[1:], store=tmp_path)
    (path,) = tmp_path.glob("runs/*")
    path.write_bytes(gzip.compress(b'{"format": 2}'))
    with pytest.raises(PeftlabError, match="Upgrade peftlab"):
        run_study("mine", jobs(backbones["bert"])[1:], store=tmp_path)


def test_a_failure_is_recorded_and_the_others_go_on(backbones, tmp_path):
    study = jobs(backbones["bert"])
    study[0].adapters["toy-paraphrase"].task = "toy-describe"  # BERT cannot write
    report = run_study("mine", study, store=tmp_path)
    assert counts(report) == (4, 0, 2, 2)
    errors = [Store(tmp_path).get(run_id).error for run_id in report.errors]
    assert "Use T5 or GPT-2" in errors[0] and "'toy-paraphrase' that it needs failed" in errors[1]
    assert counts(run_study("mine", study, store=tmp_path)) == (4, 2, 0, 2)


def test_a_dry_run_estimates_and_writes_nothing(backbones, tmp_path):
    study = jobs(backbones["bert"]) + jobs(backbones["bert"], epochs=50)[1:]
    report = run_study("mine", study, store=tmp_path / "store", dry_run=True)
    assert counts(report) == (5, 0, 0, 0) and not (tmp_path / "store").exists()
    short, long = report.plan.query("label == 'LoRA'").estimated_seconds
    assert long > short


SCRIPT = """
import json, sys
from studies.test_studies import counts, jobs, run_study
print(json.dumps(counts(run_study("mine", jobs(sys.argv[1], seeds=9, epochs=8), store=sys.argv[2]))))
"""


@pytest.fixture(scope="module")
def serial(backbones, tmp_path_factory):
    store = tmp_path_factory.mktemp("serial")
    run_study("mine", jobs(backbones["bert"], seeds=9, epochs=8), store=store)
    return outcomes(store)


def test_after_kill_9_two_processes_finish_with_nothing_lost_or_doubled(backbones, tmp_path, serial):
    def start():
        command = [sys.executable, "-c", SCRIPT, backbones["bert"], tmp_path]
        return subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE)

    with start() as victim:
        wait_for(lambda: any(tmp_path.glob("runs/*.json.gz")))
        victim.kill()
    finished = set(outcomes(tmp_path))
    assert 0 < len(finished) < 12
    (tmp_path / "runs" / f".{min(set(serial) - finished)}.json.gz.0.part").write_text("killed while writing")

    reports = [json.loads(process.communicate()[0]) for process in [start(), start()]]
    assert sum(ran for _, _, ran, _ in reports) == 12 - len(finished)
    assert all(reused + ran == 12 for _, reused, ran, _ in reports)
    assert outcomes(tmp_path) == serial and not list(tmp_path.glob("*/.*"))


def test_a_real_cluster_that_loses_a_worker_gives_the_serial_results(backbones, tmp_path, serial, monkeypatch):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, dask = f"tcp://127.0.0.1:{port}", Path(sys.executable).with_name("dask")
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    with ExitStack() as stack:

        def start(*arguments):
            process = stack.enter_context(subprocess.Popen([dask, *arguments, *local], stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny", "--name", name) for name in "01"]
        distributed = pytest.importorskip("distributed")
        client = stack.enter_context(distributed.Client(address, timeout=60))
        client.wait_for_workers(2, timeout=60)
        names = {worker: int(info["name"]) for worker, info in client.scheduler_info()["workers"].items()}
        killed, finish = [], runner._Study._finish

        def kill_a_busy_worker(study, record, weights):
            busy = [worker for worker, tasks in client.processing().items() if tasks]
            if busy and not killed:
                killed.append(workers[names[busy[0]]].kill())
            finish(study, record, weights)

        monkeypatch.setattr(runner._Study, "_finish", kill_a_busy_worker)
        report = run_study("mine", jobs(backbones["bert"], seeds=9, epochs=8), store=tmp_path, scheduler=address)
    assert killed and counts(report) == (12, 0, 12, 0)
    assert outcomes(tmp_path) == serial


def test_a_local_cluster_gives_the_serial_results(backbones, tmp_path, serial):
    report = run_study("mine", jobs(backbones["bert"], epochs=8), store=tmp_path, workers=1)
    assert counts(report) == (4, 0, 4, 0) and outcomes(tmp_path).items() <= serial.items()


def test_local_workers_take_a_gpu_each(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    workers = cluster.local_cluster(2)["workers"].values()
    assert [worker["options"]["env"]["CUDA_VISIBLE_DEVICES"] for worker in workers] == ["0", "1"]


def test_a_multi_task_job_trains_once_and_feeds_a_fusion(backbones, tmp_path, monkeypatch):
    trainings, train = [], worker.train_plan
    monkeypatch.setattr(worker, "train_plan", lambda plan, *rest: trainings.append(plan.method) or train(plan, *rest))
    tasks, settings = ["toy-sentiment", "toy-paraphrase"], {"backbone": backbones["bert"], **QUICK}
    joint = Job("pfeiffer", tasks, **settings)
    study = [joint, Job("fusion", tasks[1], adapters=dict.fromkeys(tasks, joint), **settings)]
    report = run_study("mine", study, store=tmp_path)
    assert counts(report) == (3, 0, 3, 0) and trainings == ["pfeiffer", "fusion"]
    assert report.results.table().label.tolist() == ["Adapter, multi-task", "Adapter, multi-task", "Fusion"]

    expected, ids = outcomes(tmp_path), report.results.table().id
    (tmp_path / "runs" / f"{ids[1]}.json.gz").unlink()  # its partner can only come back with it
    assert counts(run_study("mine", study, store=tmp_path)) == (3, 1, 2, 0) and outcomes(tmp_path) == expected
    with pytest.raises(PeftlabError, match="Unknown task of the multi-task job 'other'"):
        run_study("mine", [Job("fusion", tasks[0], adapters={"other": joint}, **settings)], store=tmp_path)

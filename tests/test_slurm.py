"""The chain of jobs on a real Slurm, run from a private configuration on loopback."""

import getpass
import json
import os
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import ROOT, SAMPLE, assert_same_store, needs, run, wait_until

pytestmark = needs("slurmctld", "slurmd", "sbatch")
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=node Default=YES State=UP
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        ports = a.getsockname()[1], b.getsockname()[1]
    host = socket.gethostname().split(".")[0]
    (folder / "slurm.conf").write_text(
        CONFIGURATION.format(host=host, ports=ports, user=getpass.getuser(), folder=folder)
    )
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("OMP_NUM_THREADS", "1")
        for command in (["slurmctld", "-D"], ["slurmd", "-D", "-N", "node"]):
            daemon = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(daemon.terminate)
        wait_until(lambda: slurm("sinfo", "-h", "-o", "%T") == "idle", 60)
        yield
        slurm("scancel", "--partition=main")
        wait_until(lambda: not slurm("squeue", "-h"))


def state(job):
    return slurm("squeue", "-h", "-t", "all", "-j", job, "-o", "%T")


def test_an_array_with_a_requeue_ends_as_one_unsharded_run(tiny):
    recipe = [SAMPLE, "--modality", "video", "--encoder", tiny("dinov2"), "--precision", "fp32"]
    run("extract-features", *recipe, "-o", "whole/features.h5")
    printed = run("submit-slurm", *recipe, "--shards", 2, "--cpus", 1, "--time", "30", "--partition", "main").stdout
    jobs = dict(line.split()[::-1] for line in printed.splitlines())
    assert list(jobs) == ["extract-video", "merge-video", "fit", "predict", "score"]
    task = f"{jobs['extract-video']}_1"
    log = Path(f"logs/extract-video-{task}.log")
    wait_until(lambda: log.exists() and "test: 6 conversations" in log.read_text())
    slurm("scancel", "--batch", "--signal=USR1", task)  # what Slurm sends as the time limit nears
    wait_until(lambda: state(task) == "PENDING")
    # A requeued job waits two minutes. Started within the same second, its credential would count as revoked.
    slurm("scontrol", "update", f"JobId={task}", "StartTime=now+5")
    wait_until(lambda: not slurm("squeue", "-h"), 400)

    assert state(jobs["score"]) == "COMPLETED", {path: path.read_text() for path in Path("logs").iterdir()}
    assert "Stopped." in log.read_text()
    assert "Requeueing" not in Path(f"logs/extract-video-{jobs['extract-video']}_0.log").read_text()
    assert "utterances in" not in Path(f"logs/merge-video-{jobs['merge-video']}.log").read_text()
    assert_same_store("features.video.h5", "whole/features.video.h5")
    assert len(json.loads(Path("predictions.json").read_text())) == 6


@pytest.mark.parametrize(
    ("requeues", "signal", "end"), [("20", [], "CANCELLED"), ("0", ["--batch", "--signal=USR1"], "FAILED")]
)
def test_a_cancelled_job_stays_cancelled_and_requeues_are_bounded(monkeypatch, requeues, signal, end):
    monkeypatch.setenv("EMOCAUSE_MAX_REQUEUES", requeues)
    job = slurm(
        "sbatch", "--parsable", ROOT / "slurm/task.sbatch", "sh", "-c", "sleep 0.2; touch begun; exec sleep 100"
    )
    wait_until(lambda: os.path.exists("begun"))
    slurm("scancel", *signal, job)
    wait_until(lambda: state(job) not in ("RUNNING", "COMPLETING"))
    assert state(job) == end

"""The chain of jobs on a real Slurm, run from a private configuration on loopback."""

import getpass
import json
import os
import re
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
from support import ROOT, SAMPLE, assert_same_store, needs, read_rows, refusal, run, run_json, wait_until, write_rows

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
NodeName=gpu[1-2] NodeAddr=127.0.0.1,127.0.0.1 Port={ports[2]},{ports[3]} CPUs=2 Gres=gpu:1 State=DOWN
NodeName=twin NodeAddr=127.0.0.1 Port={ports[4]} CPUs=2 Gres=gpu:2 State=DOWN
GresTypes=gpu
JobSubmitPlugins=lua
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=main Nodes=node Default=YES MaxTime=1-0
PartitionName=spare Nodes=node
PartitionName=urgent Nodes=node PriorityTier=2
PartitionName=cancel-with-grace Nodes=node PreemptMode=CANCEL GraceTime=600
PartitionName=cancel-at-once Nodes=node PreemptMode=CANCEL
PartitionName=requeue-with-grace Nodes=node PreemptMode=REQUEUE GraceTime=600
PartitionName=requeue-at-once Nodes=node PreemptMode=REQUEUE
PartitionName=gpu Nodes=gpu[1-2],twin
PartitionName=gpu-singles Nodes=gpu[1-2]
"""
SITE_RULES = """
function slurm_job_submit(job, partitions, user)
    if (string.find(job.partition or "", "^gpu") or job.comment == "gpu-only-account") and not job.tres_per_job then
        slurm.log_user("this partition is for jobs with a GPU")
        return slurm.ERROR
    end
    return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""
# Like a command of ours, it takes a while to save, exits 143, and finishes when it is run again.
SAVES_ON_SIGTERM = """
[ -e saved ] && exit 0
trap 'trap "" TERM; sleep 1; touch saved; exit 143' TERM
touch begun
while :; do sleep 0.1; done
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(5)]
    (folder / "job_submit.lua").write_text(SITE_RULES)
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
        wait_until(lambda: slurm("sinfo", "-h", "-p", "main", "-o", "%T") == "idle", 60)
        yield


@pytest.fixture(autouse=True)
def _leave_the_queue_empty(cluster):
    yield
    slurm("scancel", f"--user={getpass.getuser()}")
    wait_until(lambda: not slurm("squeue", "-h"))


def state(job):
    return slurm("squeue", "-h", "-t", "all", "-j", job, "-o", "%T")


def submit(*options):
    printed = run("submit-slurm", SAMPLE, "--shards", 2, "--cpus", 1, *options).stdout
    return dict(line.split()[::-1] for line in printed.splitlines())


def start_again(job):
    """A requeued job waits two minutes. Started within the same second, its credential would count as revoked."""
    wait_until(lambda: state(job) == "PENDING", 60)
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now+3")


def listens_for_preemption():
    """Slurm lists a step before it runs, and until then a signal to it is lost."""
    here = (p.info["cmdline"] or [] for p in psutil.process_iter(["cmdline", "cwd"]) if p.info["cwd"] == os.getcwd())
    return any(words[1:] == ["365d"] for words in here)


@pytest.mark.slow
def test_an_array_with_a_requeue_ends_as_one_unsharded_run(tiny):
    recipe = ["--modality", "video", "--encoder", tiny("dinov2"), "--precision", "fp32"]
    run("extract-features", SAMPLE, *recipe, "-o", "whole/features.h5")
    jobs = submit(*recipe, "--time", "30", "--partition", "main")
    assert list(jobs) == ["extract-video", "merge-video", "fit", "predict", "score"]
    task = f"{jobs['extract-video']}_1"
    log = Path(f"logs/extract-video-{task}.log")
    wait_until(lambda: log.exists() and "test: 6 conversations" in log.read_text())
    slurm("scancel", "--batch", "--signal=USR1", task)  # what Slurm sends as the time limit nears
    start_again(task)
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


@pytest.mark.slow
@pytest.mark.parametrize("partition", ["cancel-with-grace", "cancel-at-once", "requeue-with-grace", "requeue-at-once"])
def test_a_preempted_task_saves_and_runs_again_and_the_chain_goes_on(partition):
    options = ["--parsable", "--array=0", "--cpus-per-task=2", f"--partition={partition}"]
    array = slurm("sbatch", *options, ROOT / "slurm/task.sbatch", "sh", "-c", SAVES_ON_SIGTERM)
    following = slurm(
        "sbatch", "--parsable", f"--dependency=afterok:{array}_0", "--kill-on-invalid-dep=yes", "--wrap=true"
    )
    wait_until(lambda: os.path.exists("begun") and listens_for_preemption(), 60)
    urgent = slurm("sbatch", "--parsable", "--partition=urgent", "--cpus-per-task=2", "--wrap=true")
    start_again(f"{array}_0")
    assert os.path.exists("saved")
    wait_until(lambda: not slurm("squeue", "-h"))
    assert [state(job) for job in (urgent, array, following)] == ["COMPLETED"] * 3


@pytest.mark.slow
def test_a_job_that_was_once_preempted_can_still_be_cancelled():
    options = ["--parsable", "--cpus-per-task=2", "--partition=cancel-at-once"]
    job = slurm("sbatch", *options, ROOT / "slurm/task.sbatch", "sh", "-c", "sleep 0.2; touch begun; exec sleep 100")
    wait_until(lambda: os.path.exists("begun"))
    os.remove("begun")
    slurm("sbatch", "--partition=urgent", "--cpus-per-task=2", "--wrap=true")
    start_again(job)
    wait_until(lambda: os.path.exists("begun"))
    slurm("scancel", job)
    wait_until(lambda: state(job) not in ("RUNNING", "COMPLETING"))
    assert state(job) == "CANCELLED"


LATER = ["--modality", "audio", "--encoder", "prosody", "--sbatch=--begin=now+1hour"]


@pytest.mark.parametrize(
    ("options", "light"),
    [
        ([], ["main", "N/A"]),
        (["--cpu-partition", "spare"], ["spare", "N/A"]),
        (["--sbatch=--comment=gpu-only-account"], ["gpu", "gres:gpu:1"]),
        (["--time", "24:01:00"], ["gpu", "gres:gpu:1"]),  # longer than the default partition allows
        (["--time", "1440"], ["main", "N/A"]),
    ],
)
def test_jobs_that_need_no_gpu_go_where_the_site_takes_them(options, light):
    jobs = submit(*LATER, "--partition", "gpu", "--gpus", 2, *options)
    found = {name: slurm("squeue", "-h", "-j", job, "-O", "Partition,tres-per-job") for name, job in jobs.items()}
    expected = {name: ["gpu", "gres:gpu:2"] for name in ("extract-audio", "fit")}
    expected |= dict.fromkeys(("merge-audio", "predict", "score"), light)
    assert {name: line.replace("gres/", "gres:").split() for name, line in found.items()} == expected


def test_merging_waits_for_each_task_and_not_for_the_array():
    """Slurm never forgives an array one of whose tasks was cancelled by pre-emption."""
    jobs = submit(*LATER)
    waits_for = re.findall(r"afterok:([\d_*]+)", slurm("squeue", "-h", "-j", jobs["merge-audio"], "-o", "%E"))
    assert waits_for == [f"{jobs['extract-audio']}_{task}" for task in (0, 1)]


def test_gpus_are_never_spread_over_nodes():
    assert slurm("sbatch", "--parsable", "--partition=gpu-singles", "--gpus=2", "--wrap=true").isdigit()
    assert "sbatch refused extract-audio" in refusal(
        "submit-slurm", SAMPLE, *LATER, "--partition=gpu-singles", "--gpus=2", "--cpus=1"
    )


def test_a_refused_job_leaves_none_of_the_chain_in_the_queue():
    options = ["--partition=gpu", "--gpus=1", "--cpus=1", "--cpu-partition=gpu"]
    assert "this partition is for jobs with a GPU" in refusal("submit-slurm", SAMPLE, *LATER, *options)
    assert not slurm("squeue", "-h")


def test_the_options_of_reading_and_extraction_reach_the_jobs(tiny):
    text = ["--modality", "text", "--encoder", tiny("roberta")]
    Path("old.csv").write_text("conversation,speaker,text,emotion\nold,Ana,Hello.,neutral\n")
    run("extract-features", "old.csv", *text, "--spelling", "ecf")
    Path("new.dat").write_text("conversation,speaker,words,emotion\nnew,Ana,I won!,glad\nnew,Ben,Did you?,neutral\n")
    options = ["--format=table", "--column=text=words", "--emotion=glad=joy", "--replace", "--spelling=as given"]
    later = ["--overwrite", "--shards=1", "--cpus=1", "--sbatch=--begin=now+1hour"]
    printed = run("submit-slurm", "new.dat", *text, *options, *later).stdout
    for job in re.findall(r"(\d+) (?:extract|merge)-text", printed):
        _, program, *arguments = slurm("squeue", "-h", "-j", job, "-o", "%o").replace("TASK/", "0/").split()
        run(Path(program).name, *arguments)
    found = run_json("inspect-features", "features.h5", "--json")
    assert found["splits"]["train"]["emotions"] == {"joy": 1, "neutral": 1}
    store = found["stores"]["text"]
    assert (store["state"], store["good"], store["recipe"]["preprocessing"]["spelling"]) == ("complete", 2, "as given")


def test_a_corpus_without_labels_is_only_extracted_and_a_line_says_so():
    write_rows("talks.csv", read_rows(), without=["emotion", "causes", "spans"])
    result = run("submit-slurm", "talks.csv", *LATER, "--cpus=1")
    assert result.stdout.split()[1::2] == ["extract-audio", "merge-audio"]
    assert "No model will be fitted" in result.stderr


@pytest.mark.parametrize(("time", "reason"), [("1:00", "under 4 minutes"), ("2h", "not a time"), ("", "not a time")])
def test_a_time_limit_that_cannot_work_is_refused_before_anything_is_written(time, reason):
    assert reason in refusal("submit-slurm", SAMPLE, *LATER, f"--time={time}")
    assert not os.listdir()

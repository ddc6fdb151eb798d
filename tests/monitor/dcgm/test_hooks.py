"""The Slurm prolog and epilog, run as slurmd runs them: directly, and with no PATH."""

import os
import subprocess

import pytest

from tests.support.bundles import ODD, written
from tests.support.tools import tool

# By PCI address, as on a machine whose device files are in another order.
MINORS = {"0000:07:00.0": 2, "0000:0b:00.0": 3, "0000:48:00.0": 0, "0000:4c:00.0": 1}


class Node:
    def __init__(self, path):
        tool("flock")
        self.hooks = written(path / "bundle", "slurm") / "slurm"
        self.root = path / "a root"
        self.state = self.root / "run/gpu-monitor"
        for address, minor in MINORS.items():
            self.information(address).parent.mkdir(parents=True)
            self.information(address).write_text(f"IRQ: \t 1\nDevice Minor: \t {minor}\n")
        self.gres("Name=gpu File=/dev/nvidia[0-3] # AutoDetect=nvml")

    def information(self, address):
        return self.root / "proc/driver/nvidia/gpus" / address / "information"

    def gres(self, text):
        (self.root / "gres.conf").write_text(text)

    def start(self, hook, job, **env):
        env = {"GPU_MONITOR_ROOT": self.root, "SLURM_CONF": self.root / "slurm.conf", **env}
        return subprocess.Popen(
            [self.hooks / f"{hook}.sh"],
            env={"SLURM_JOB_ID": str(job), **env},
            cwd=self.root,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def run(self, hook, job, **env):
        finish(self.start(hook, job, **env))

    def jobs(self):
        files = (self.state / "gpus").glob("*")
        return {file.name: file.read_text().splitlines() for file in files}

    def problem(self):
        return (self.state / "last-problem").read_text()


def finish(process):
    assert process.communicate(timeout=60) == (b"", None)
    assert process.returncode == 0


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


@pytest.mark.parametrize(
    ("gres", "indexes"),
    [
        (None, "12"),
        ("AutoDetect=nvidia", "12"),
        ("AutoDetect=nvml", "03"),
        ("# GPUs\r\nNodeName=n[1-4] autodetect=NVML\r\n", "03"),
    ],
)
def test_slurms_numbers_become_the_exporters(node, gres, indexes):
    if gres:
        node.gres(gres)
    node.run("prolog", 7, SLURM_JOB_GPUS="0,3")
    assert node.jobs() == {index: ["7"] for index in indexes}
    assert not (node.state / "last-problem").exists()


def test_jobs_share_a_gpu_and_a_free_one_keeps_an_empty_file(node):
    node.run("prolog", 1, SLURM_JOB_GPUS="2,3")
    node.run("prolog", 12, CUDA_VISIBLE_DEVICES="2")
    node.run("prolog", 12, SLURM_JOB_GPUS="2,2")
    assert node.jobs() == {"0": ["1", "12"], "1": ["1"]}
    node.run("epilog", 1)
    assert node.jobs() == {"0": ["12"], "1": []}


def test_a_requeued_job_leaves_its_earlier_gpus(node):
    node.run("prolog", 5, SLURM_JOB_GPUS="2")
    node.run("prolog", 5, SLURM_JOB_GPUS="3")
    assert node.jobs() == {"0": [], "1": ["5"]}


def test_no_job_is_lost_when_many_start_and_end_at_once(node):
    def together(**jobs_by_hook):
        started = [
            node.start(hook, job, SLURM_JOB_GPUS="2,3")
            for hook, jobs in jobs_by_hook.items()
            for job in jobs
        ]
        for process in started:
            finish(process)

    together(prolog=range(10, 18))
    together(epilog=range(10, 16), prolog=range(18, 22))
    running = [str(job) for job in range(16, 22)]
    assert node.jobs() == {"0": running, "1": running}


def test_a_jobs_name_reaches_neither_a_label_nor_the_shell(node):
    name = f"{ODD}\n$(touch ran)"
    node.run("prolog", 9, SLURM_JOB_GPUS="2", SLURM_JOB_NAME=name, SLURM_JOB_USER=name)
    assert node.jobs() == {"0": ["9"]}
    assert not (node.root / "ran").exists()


@pytest.mark.parametrize(
    ("job", "env"),
    [(3, {}), (3, {"CUDA_VISIBLE_DEVICES": "NoDevFiles"}), ("", {"SLURM_JOB_GPUS": "0"})],
)
def test_a_job_without_gpus_leaves_no_trace(node, job, env):
    node.run("prolog", job, **env)
    node.run("epilog", job, **env)
    assert not node.state.exists()


@pytest.mark.parametrize(
    ("env", "problem"),
    [
        ({"SLURM_JOB_GPUS": "1", "CUDA_VISIBLE_DEVICES": "MIG-5c89852c"}, "only whole GPUs"),
        ({"SLURM_JOB_GPUS": "0-3"}, "only whole GPUs"),
        ({"SLURM_JOB_GPUS": "8"}, "no GPU has the minor number 8"),
    ],
)
def test_a_gpu_that_cannot_be_told_is_not_guessed(node, env, problem):
    node.run("prolog", 4, **env)
    assert node.jobs() == {}
    assert node.problem().startswith(f"job 4: {problem}")


def test_a_folder_that_cannot_be_written_fails_no_job(node):
    (node.root / "run").write_text("")
    node.run("prolog", 4, SLURM_JOB_GPUS="0")
    node.run("epilog", 4, SLURM_JOB_GPUS="0")


def test_a_driver_that_hangs_holds_up_no_job(node):
    prolog = node.hooks / "prolog.sh"
    prolog.write_text(prolog.read_text().replace("patience=5", "patience=1"))
    hung = node.information("0000:07:00.0")
    hung.unlink()
    os.mkfifo(hung)
    holder = os.open(hung, os.O_RDWR)
    try:
        node.run("prolog", 4, SLURM_JOB_GPUS="0")
    finally:
        hung.unlink()
        os.close(holder)  # Ends the blocked read.
    assert node.problem() == "job 4: gave up after 1 seconds\n"

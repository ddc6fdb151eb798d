import pytest

from smmigrate.profiling.marks import Marks, marks_in_command

START = "import torch\ntorch.cuda.cudart().cudaProfilerStart()\n"


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("code", "marks"),
    [
        (START, Marks(True, False)),
        ("import torch.cuda.profiler as p\np.start()", Marks(True, False)),
        ("from torch.cuda import profiler\nwith profiler.profile(): pass", Marks(True, False)),
        ("from torch import profiler\nprofiler.profile().start()", Marks(False, True)),
        ("import torch as t\nt.autograd.profiler.emit_nvtx()", Marks(False, True)),
        (
            "# cudaProfilerStart()\nprint('cudaProfilerStart')\nprofiler.start()",
            Marks(False, False),
        ),
        ("import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '3'", Marks(False, False, True)),
        ("environ.setdefault('PYTORCH_CUDA_ALLOC_CONF', x)", Marks(False, False, True)),
        ("os.environ.update(CUDA_DEVICE_ORDER='PCI_BUS_ID')", Marks(False, False, True)),
        ("os.environ.update({**more, 'CUDA_LAUNCH_BLOCKING': '1'})", Marks(False, False, True)),
        (
            "print(os.environ['CUDA_VISIBLE_DEVICES'], os.getenv('CUDA_VISIBLE_DEVICES'))",
            Marks(False, False),
        ),
        ("def broken(:", Marks(False, False)),
    ],
)
def test_what_counts_as_a_mark(tmp_path, code, marks):
    (tmp_path / "train.py").write_bytes(code.replace("\n", "\r\n").encode("utf-8-sig"))
    assert marks_in_command(["python", "train.py"]) == marks


@pytest.mark.parametrize(
    "command",
    [
        ["python", "-u", "src/train.py", "--out", "absent.py"],
        ["torchrun", "--nproc-per-node", "2", "-m", "src.train"],
        ["./run.sh"],
        ["bash", "-c", "X=1 python src/train.py"],
        ["bash", "-c", "cd . && python 'my copy/Train.PY' --x"],
        ["python", "my copy/Train.PY"],
        ["python", "-c", START],
    ],
)
def test_a_mark_is_found_behind_a_launcher_and_an_import(tmp_path, command):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/train.py").write_text("from engine import fit\n")
    (tmp_path / "src/engine.py").write_text(START)
    (tmp_path / "my copy").mkdir()
    (tmp_path / "my copy/Train.PY").write_text(START)
    (tmp_path / "run.sh").write_text("python src/train.py\n")
    assert marks_in_command(command).range

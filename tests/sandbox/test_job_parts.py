"""The parts of running a job that need no toolkit."""

import pytest

from smmigrate.aws.s3 import S3Uri
from smmigrate.sandbox import job_site
from smmigrate.sandbox.interruption import Interruption
from smmigrate.sandbox.job_entry import relocate_code, relocated
from smmigrate.sandbox.job_files import CheckpointSync, download_channel, listing
from tests.support.children import run_python


@pytest.fixture
def s3(sandbox):
    client = sandbox.aws().client("s3")
    client.call("create_bucket", Bucket="bucket")
    return client


def keys(s3):
    return [item["Key"] for item in s3.items("list_objects_v2", "Contents", Bucket="bucket")]


def channel(key):
    source = {"S3DataType": "S3Prefix", "S3Uri": f"s3://bucket/{key}"}
    return {"ChannelName": "train", "DataSource": {"S3DataSource": source}}


@pytest.mark.parametrize(
    "text",
    [
        "'/opt/ml'",
        '"/opt/ml/model"',
        "DIR=${DIR:-/opt/ml/x}\r\n",
        "file:///opt/ml/x",
        "sqlite:////opt/ml/x",
    ],
)
def test_opt_ml_is_redirected(text):
    assert relocated(text.encode(), "/job").decode() == text.replace("/opt/ml", "/job")


@pytest.mark.parametrize("text", [b"/opt/mlflow", b"/opt/ml-x", b"s3://b/opt/ml/", b"./opt/ml"])
def test_a_path_that_only_looks_like_it_is_left(text):
    assert relocated(text, "/job") == text


def test_binary_files_and_links_are_not_edited(tmp_path):
    code, outside = tmp_path / "code", tmp_path / "outside.py"
    code.mkdir()
    outside.write_bytes(b"/opt/ml")
    (code / "link.py").symlink_to(outside)
    (code / "weights").write_bytes(b"\0/opt/ml")
    (code / "train.py").write_bytes(b"# caf\xe9\r\n'/opt/ml'")
    assert relocate_code(code, "/job") == ["train.py"]
    assert (code / "train.py").read_bytes() == b"# caf\xe9\r\n'/job'"
    assert outside.read_bytes() == b"/opt/ml"


def test_a_protected_folder_can_be_read_but_not_changed(tmp_path):
    folder = tmp_path / "ml"
    folder.mkdir()
    (folder / "kept").write_text("kept")
    program = f"""
import os, runpy, shutil
runpy.run_path({job_site.__file__!r})["protect"]({str(folder)!r})
open("mlflow", "w").write(open("ml/kept").read())
for change in ("open('ml/kept', 'a')", "os.makedirs('ml/a/b')", "os.replace('mlflow', 'ml/kept')",
               "os.remove(b'ml/kept')", "shutil.rmtree('ml')", "shutil.copy('mlflow', 'ml/new')"):
    try:
        eval(change)
    except PermissionError:
        print("refused")
"""
    assert run_python("-c", program, cwd=tmp_path).stdout == "refused\n" * 6
    assert list(listing(folder)) == ["kept"]
    assert (tmp_path / "mlflow").read_text() == "kept"


@pytest.mark.parametrize(
    ("prefix", "files"),
    [("d/a/", {"1"}), ("d/a/1", {"1"}), ("d/a", {"1", "ab"}), ("", {"d/a/1", "d/ab"})],
)
def test_a_channel_is_laid_out_below_its_prefix(s3, tmp_path, prefix, files):
    for key in ("d/a/", "d/a/1", "d/ab"):
        s3.call("put_object", Bucket="bucket", Key=key, Body=b"")
    download_channel(s3, channel(prefix), tmp_path)
    assert listing(tmp_path / "train").keys() == files


def test_a_key_cannot_lead_out_of_its_channel(s3, tmp_path):
    s3.call("put_object", Bucket="bucket", Key="d/../out", Body=b"")
    with pytest.raises(ValueError, match="leads out"):
        download_channel(s3, channel("d/"), tmp_path)
    assert listing(tmp_path) == {}


def test_a_checkpoint_leaves_s3_only_once_its_successor_is_there(s3, tmp_path):
    for key in ("saved/1", "saved-by-another/1"):
        s3.call("put_object", Bucket="bucket", Key=key, Body=b"")
    sync = CheckpointSync(s3, S3Uri("bucket", "saved"), tmp_path)
    assert list(sync.restored) == ["1"]
    (tmp_path / "1").rename(tmp_path / "2")
    sync.upload()
    assert keys(s3) == ["saved-by-another/1", "saved/1"]
    sync.upload()
    assert keys(s3) == ["saved-by-another/1", "saved/2"]


def test_an_interruption_waits_for_a_new_and_whole_checkpoint():
    due, restored = Interruption(None).is_due, {"old.pt": (1, 1)}
    files = {**restored, "new.pt.partial": (2, 1), "train.log": (2, 1)}
    assert [due(second, files, restored) for second in (0, 9)] == [False, False]
    files["new.pt"] = (3, 1)
    assert [due(second, files, restored) for second in (10, 10.2, 11)] == [False, False, True]


def test_an_interruption_comes_even_if_checkpoints_never_pause():
    due = Interruption(None).is_due
    assert [due(second, {"last.pt": (second, 1)}, {}) for second in (0, 4, 5)] == [0, 0, 1]


def test_an_interruption_waits_a_while_for_a_trace_to_reach_the_synced_folder():
    due, files = Interruption(None).is_due, {"last.pt": (1, 1)}
    assert [due(second, files, {}, copying=True) for second in (0, 4, 5)] == [0, 0, 1]

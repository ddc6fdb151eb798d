import pytest

from tests.codemods.cases import assert_leaves, assert_rewrites, rewrite

RECORD = "torch.profiler.record_function"


@pytest.mark.parametrize(
    ("imported", "call"),
    [
        ("import smprof", "smprof.annotate"),
        ("import smprof as sp", "sp.annotate"),
        ("import smppy", "smppy.annotate"),
        ("import smppy as smprof", "smprof.annotate"),
        ("from smprof import annotate", "annotate"),
        ("from smppy import annotate as mark", "mark"),
        ("from smprof import *", "annotate"),
        ("import smprof\nmark = smprof.annotate", "mark"),
        ("import smprof\nsp = smprof", "sp.annotate"),
    ],
)
def test_every_spelling_of_the_import(imported, call):
    assert_rewrites(
        f"import torch\n{imported}\nwith {call}('fwd'):  # why\n    go()\n",
        f"import torch\nwith {RECORD}('fwd'):  # why\n    go()\n",
    )


@pytest.mark.parametrize(
    "source",
    [
        "from mytools import annotate\nwith annotate('fwd'):\n    go()\n",
        "import smppy\nsmppy.Application('sms', config=smppy.Config()).run()\n",
        "from smppy import Application, SmppClient\nApplication('sms').run()\n",
        "from . import smprof\nwith smprof.annotate('x'):\n    go()\n",
        "import mine as smprof\nwith smprof.annotate('x'):\n    go()\n",
        "def f(smprof):\n    smprof.annotate('x')\n",
        "'''import smprof; *.smpraw'''\n# smprof.annotate('x')\n",
        "os.environ['SMP_ENABLE_CUDA'] = '1'\n",
    ],
)
def test_look_alikes_stay(source):
    assert_leaves(source)


def test_a_shadowing_parameter_is_not_the_library():
    assert_rewrites(
        "import torch\nfrom smprof import annotate\ndef f(annotate):\n    annotate('a')\n",
        "import torch\ndef f(annotate):\n    annotate('a')\n",
    )


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("f'step {i}'", "f'step {i}'"),
        ("'step_' + str(i)", "'step_' + str(i)"),
        ("'step %d' % i", "'step %d' % i"),
        ("'step {}'.format(i)", "'step {}'.format(i)"),
        ("NAME", "NAME"),
        ("i", "str(i)"),
        ("name=i", "str(i)"),
        ("name='x'", "'x'"),
    ],
)
def test_a_label_that_may_not_be_text_is_made_so(label, expected):
    assert_rewrites(
        f"import smprof, torch\nNAME = 'n'\nwith smprof.annotate({label}):\n    go()\n",
        f"import torch\nNAME = 'n'\nwith {RECORD}({expected}):\n    go()\n",
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("with lock, {}('a'), other as o:\n    go(o)\n", "with lock, other as o:\n    go(o)\n"),
        ("with lock, {}('a'):\n    go()\n", "with lock:\n    go()\n"),
        ("@cache\n@{}('a')\ndef f():\n    go()\n", "@cache\ndef f():\n    go()\n"),
        ("with {}('a'): x = 1; go(x)\n", "x = 1\ngo(x)\n"),
        ("with {}('a') as unused:\n    go()\n", "go()\n"),
        (
            "# above\nwith {}('a'):  # beside\n    # inside\n    go('''\n    x''')\n    # end\nz\n",
            "# above\n# beside\n# inside\ngo('''\n    x''')\n# end\nz\n",
        ),
    ],
)
def test_each_position_is_converted_or_stripped(before, after):
    source = "import torch\nimport smprof\n" + before.format("smprof.annotate")
    assert_rewrites(source, "import torch\n" + before.format(RECORD))
    assert_rewrites(source, "import torch\n" + after, profiler="none")


def test_a_conditional_annotation_keeps_its_condition_or_goes_whole():
    source = """
        from contextlib import nullcontext
        import smprof, torch
        with smprof.annotate("a") if on else nullcontext():
            go()
        """
    converted = source.replace("smprof, ", "").replace("smprof.annotate", RECORD)
    assert_rewrites(source, converted)
    assert_rewrites(source, "import torch\ngo()\n", profiler="none")


def test_an_annotation_in_a_variable_becomes_a_null_context_without_torch():
    assert_rewrites(
        "import os\nimport smprof\nspan = smprof.annotate('a')\nwith span:\n    go(os)\n",
        "import contextlib\nimport os\nspan = contextlib.nullcontext()\nwith span:\n    go(os)\n",
        profiler="none",
    )


@pytest.mark.parametrize(
    ("body", "options"),
    [
        ("run(hooks=[smprof])\n", {}),
        ("print(smprof.__version__)\n", {}),
        ("with smprof.annotate('a') as span:\n    go(span)\n", {}),
        ("with smprof.annotate(*labels):\n    go()\n", {}),
        ("with smprof.annotate(next(names)):\n    go()\n", {"profiler": "none"}),
        ("def mark(name): return smprof.annotate(name)\n", {"profiler": "none"}),
    ],
)
def test_what_cannot_be_rewritten_stays_with_its_import(body, options):
    assert_leaves(f"import torch\nimport smprof\n{body}", [("smprof-left", 3)], **options)


def test_a_name_that_another_file_imports_stays():
    source = "import torch\nfrom smprof import annotate\n"
    assert_leaves(source, [("smprof-import", 2)], shared_names=frozenset({"annotate"}))
    assert_leaves(source + "__all__ = ['annotate']\n", [("smprof-import", 2)])


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        ("import torch as th\n", "import torch as th\n", "th"),
        ("import torch.nn\n", "import torch.nn\n", "torch"),
        (
            "setup()\nfrom torch import nn\n",
            "setup()\nfrom torch import nn\nimport torch\n",
            "torch",
        ),
        (
            "from torch import nn\ntorch = 1\n",
            "from torch import nn\nimport torch as _torch\ntorch = 1\n",
            "_torch",
        ),
    ],
)
def test_torch_is_reached_by_a_safe_name(before, after, name):
    assert_rewrites(
        f"import smprof\n{before}with smprof.annotate('a'):\n    go()\n",
        f"{after}with {name}.profiler.record_function('a'):\n    go()\n",
    )


def test_torch_is_not_loaded_sooner_than_the_script_loads_it():
    assert_rewrites(
        """
        import smprof
        def run():
            "Doc."
            with smprof.annotate("a"):
                go()
        def main():
            import torch
        """,
        """
        def run():
            "Doc."
            import torch
            with torch.profiler.record_function("a"):
                go()
        def main():
            import torch
        """,
    )


@pytest.mark.parametrize(
    "framework",
    ["import mxnet", "import paddle, torch", "import sklearn"],
)
def test_a_script_with_no_known_framework_is_stripped_and_told(framework):
    assert_rewrites(
        f"{framework}\nimport smprof\nwith smprof.annotate('a'):\n    model.fit()\n",
        f"{framework}\nmodel.fit()\n",
        [("no-profiler", 2)],
    )


def test_asking_for_torch_does_not_override_another_framework():
    source = "import smprof\nwith smprof.annotate('a'):\n    go()\n"
    assert_rewrites(source, f"import torch\nwith {RECORD}('a'):\n    go()\n", profiler="torch")
    assert_rewrites(
        f"import mxnet\n{source}", "import mxnet\ngo()\n", [("no-profiler", 2)], profiler="torch"
    )


def test_a_later_import_that_makes_torch_a_local_name():
    body = "def f():\n{}    with {}('a'):\n        go()\n    import torch.onnx\n"
    assert_rewrites(
        "import smprof, torch\n" + body.format("", "smprof.annotate"),
        "import torch\n" + body.format("    import torch\n", RECORD),
    )


def test_an_annotation_kept_on_an_object_stays():
    source = "import smprof, torch\nclass M:\n    def f(self): self.r = smprof.annotate('a')\n"
    assert_leaves(source, [("smprof-left", 3)])


@pytest.mark.parametrize(
    "evidence",
    [
        "import transformers\nmodel(x).loss.backward()\n",
        "import tensorflow, torch\nclass Net(torch.nn.Module): ...\n",
    ],
)
def test_pytorch_is_told_by_what_the_script_does(evidence):
    assert RECORD in rewrite(f"import smprof\n{evidence}with smprof.annotate('a'): go()\n").source

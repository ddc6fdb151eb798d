import pytest

from tests.codemods.cases import assert_leaves, assert_rewrites, rewrite


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("assert glob('/opt/ml/output/profiler/framework/*.smpraw')", "profiler-output"),
        ("files = glob(f'{folder}/*.smpraw')", "profiler-output"),
        ("found = rule == 'DetailedProfilerProcessing'", "profiler-output"),
        ("pip('https://smppy.s3.amazonaws.com/pytorch/smprof-0.3.334.whl')", "smprof-wheel"),
        ("os.system('pip install -U smprof')", "smprof-wheel"),
        ("sp = importlib.import_module('smprof')", "smprof-left"),
        ("setup(install_requires=['smprof==0.3.334'])", "smprof-left"),
    ],
)
def test_code_that_counts_on_the_profiler_is_reported(line, rule):
    assert_leaves(f"import os\n{line}\n", [(rule, 2)])


@pytest.mark.parametrize(
    "line", ["'''Writes *.smpraw files.'''", "parser.add_argument('--kind', default='smprof')"]
)
def test_mere_mentions_are_not(line):
    assert_leaves(f"{line}\n")


@pytest.mark.parametrize(
    ("package", "files"),
    [("torch", "*.pt.trace.json"), ("tensorflow", "*.xplane.pb"), ("jax", "*.xplane.pb")],
)
def test_the_advice_names_the_frameworks_own_files(package, files):
    (finding,) = rewrite(f"import {package}\nassert glob('*.smpraw')\n").findings
    assert finding.message.endswith(f"look for {files}")


def test_the_output_folder_counts_beside_smprof_unless_it_is_only_made():
    script = "OUT = '/opt/ml/output/profiler/framework'\nos.makedirs(OUT)\n"
    check = "assert os.listdir(OUT)\n"
    assert_leaves(script + check)
    assert_rewrites(f"import smprof\n{script}", script, profiler="none")
    assert_rewrites(
        f"import smprof\n{script}{check}", script + check, [("profiler-output", 2)], profiler="none"
    )

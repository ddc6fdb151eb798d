"""Run the slow tests, on real TensorFlow, Keras, transformers, XProf and Nsight Systems.

The first run makes their environment. Arguments go to pytest.
"""

import os
import shutil
import subprocess
import sys

from environments import CHECKOUT, TORCH, Environment
from tools import prepare_nsys

FRAMEWORKS = Environment("frameworks", (TORCH, ("--editable", ".[test-frameworks]")))
MARK = "pytest.mark.slow"


def main() -> int:
    FRAMEWORKS.prepare()
    path = os.get_exec_path()
    if not shutil.which("nsys") and (folder := prepare_nsys()):
        path.append(str(folder))
    # Other test files import packages that this environment lacks.
    tests = sorted((CHECKOUT / "tests").rglob("test_*.py"))
    marked = [file.relative_to(CHECKOUT) for file in tests if MARK in file.read_text("utf-8")]
    testpaths = f"testpaths={' '.join(file.as_posix() for file in marked)}"
    pytest = [str(FRAMEWORKS.program("python")), "-m", "pytest", "-o", testpaths]
    return subprocess.call(
        [*pytest, "-n", "2", "-m", "slow", "-rs", *sys.argv[1:]],
        cwd=CHECKOUT,
        env={**os.environ, "PATH": os.pathsep.join(path)},
    )


if __name__ == "__main__":
    sys.exit(main())

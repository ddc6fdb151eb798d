"""Run the tests, in environments that the first run makes. Arguments go to pytest."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from environments import CHECKOUT, TORCH, Environment
from tools import prepare_tools

MAX_WORKERS = 8

TESTS = Environment("test", (TORCH, ("--editable", ".[test]")))

# SDK v3 cannot share an environment with v2. sagemaker-core needs six without declaring it.
# sagemaker-train declares mlflow, which is large, but imports with three small packages.
SDK_V3 = Environment(
    "test-sdk-v3",
    (
        ("sagemaker-core==2.27.0", "six", "graphene", "jinja2", "nest-asyncio"),
        ("--no-deps", "sagemaker-train==1.27.0"),
    ),
)


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def main() -> int:
    with ThreadPoolExecutor() as pool:
        for task in [pool.submit(step) for step in (TESTS.prepare, SDK_V3.prepare, prepare_tools)]:
            task.result()
    options = ["-n", str(min(usable_cores(), MAX_WORKERS)), "-m", "not slow"]
    return subprocess.call(
        [str(TESTS.program("python")), "-m", "pytest", *options, *sys.argv[1:]],
        cwd=CHECKOUT,
        env={**os.environ, "SMMIGRATE_TEST_V3_PYTHON": str(SDK_V3.program("python"))},
    )


if __name__ == "__main__":
    sys.exit(main())

"""Copies of the sample jobs, before and after migration."""

import shutil

from tests.support.children import CHECKOUT, run_smmigrate

SAMPLES = CHECKOUT / "sample_jobs"


def copy_sample(name, folder):
    return shutil.copytree(SAMPLES / name, folder, ignore=shutil.ignore_patterns("__pycache__"))


def before_and_after(name, folder, *flags):
    """Return two copies of a sample job. `rewrite` has done the second, and left no work over."""
    before, after = copy_sample(name, folder / "before"), copy_sample(name, folder / "after")
    run_smmigrate("rewrite", *flags, ".", cwd=after)
    return before, after

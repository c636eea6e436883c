"""Settings that make every test run quick, repeatable and independent of the desktop it runs on."""

import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ["KERAS_BACKEND"] = "jax"
os.environ["MPLBACKEND"] = "Agg"

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_configure():
    """This folder is on the import path, so a `tests/keras/` would pass for Keras itself."""
    libraries = {"dask", "jax", "keras", "llvmlite", "onnx", "pandas", "polars", "sklearn", "torch"}
    for path in Path(__file__).parent.iterdir():
        if path.stem in libraries | sys.stdlib_module_names:
            raise pytest.UsageError(f"Rename {path}: it would hide the package {path.stem}.")

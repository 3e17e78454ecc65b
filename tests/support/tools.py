"""Programs that a developer's machine may lack. `make test` installs them where it can."""

import os
import shutil

import pytest


def missing(what):
    """Skips the test, except under CI, where it fails."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing; `make test` installs it")


def program(name):
    """Its path."""
    return shutil.which(name) or missing(name)

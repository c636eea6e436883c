"""These tests skip without their tools, or fail if PLAYGROUND_REQUIRED is set, as in .ci/run."""

import importlib.util
import os
import runpy

import pytest
from playground import harness


def lacking():
    hook = harness.ROOT / "docs/hooks/playground.py"
    if not (hook.exists() and all(map(importlib.util.find_spec, ["markdown_exec", "playwright"]))):
        return "a checkout, the docs extra and playwright"
    if not harness.chromium():
        return "chromium on PATH"
    if not runpy.run_path(str(hook))["is_fetched"]():
        return "the files that `python docs/hooks/playground.py` downloads"
    return None


@pytest.fixture(scope="session", autouse=True)
def tools():
    if what := lacking():
        (pytest.fail if os.environ.get("PLAYGROUND_REQUIRED") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("playground")
    result = harness.build(folder, PLAYGROUND_REQUIRED="1")
    assert result.returncode == 0, result.stderr
    return folder / "site"


# Playwright keeps an event loop running and the server a thread, which other tests must not meet.
@pytest.fixture(scope="module")
def server(site):
    with harness.serve(site) as served:
        yield served


@pytest.fixture(scope="module")
def browser():
    with harness.launch() as browser:
        yield browser


@pytest.fixture
def newcomer(browser, server):
    """A reader who has yet to open the page."""
    reader = harness.Reader(browser, server[0])
    yield reader
    reader.context.close()
    assert not reader.errors


@pytest.fixture(scope="module")
def regular(browser, server):
    return harness.Reader(browser, server[0]).open()


@pytest.fixture
def reader(regular):
    """A reader at the start of the XOR lesson. Python is slow to start, so tests share the page."""
    regular.errors.clear()
    regular.press("Reset")
    regular.press("XOR")
    yield regular
    assert not regular.errors

"""What the reader sees while Python loads, and when it cannot."""

import shutil

import pytest
from playground import harness


def test_progress_is_shown_and_a_failed_download_can_be_tried_again(browser, site, tmp_path):
    copy = shutil.copytree(site, tmp_path / "site")
    (wheel,) = copy.glob("playground/runtime/numpy*.whl")
    aside = wheel.rename(tmp_path / "aside")
    with harness.serve(copy) as (address, _):
        reader = harness.Reader(browser, address).open("?preset=xor")
        assert "status 404" in reader.text("error")
        aside.rename(wheel)
        reader["loading"].evaluate("""loading => {
            window.seen = [];
            new MutationObserver(() => loading.hidden || seen.push(loading.textContent))
                .observe(loading, {childList: true, subtree: true});
        }""")
        reader.press("Reset")
        reader.step(1)
        assert (reader.text("error"), reader.text("epoch")) == ("", "1")
        assert "datasets.xor" in reader.text("program")
        assert sum(" MB" in text for text in reader.page.evaluate("seen")) > 1
        assert reader["loading"].is_hidden()
        reader.context.close()


@pytest.mark.parametrize("required", ["", "1"])
def test_without_node_the_page_says_so_unless_the_playground_is_required(tmp_path, required):
    hook = tmp_path / "checkout/docs/hooks/playground.py"  # whose cache is empty
    hook.parent.mkdir(parents=True)
    shutil.copy(harness.ROOT / "docs/hooks/playground.py", hook)
    result = harness.build(tmp_path, hook, PATH="", PLAYGROUND_REQUIRED=required)
    assert bool(result.returncode) == bool(required), result.stderr
    if required:
        assert "Node.js" in result.stderr
    else:
        page = (tmp_path / "site/playground.html").read_text(encoding="utf-8")
        assert "Node.js, was not there" in page
        assert "main.js" not in page

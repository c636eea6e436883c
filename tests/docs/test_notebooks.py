"""The notebooks that are made from the course's posts."""

import importlib
import re
import textwrap
from pathlib import Path

import pytest

nbformat = pytest.importorskip("nbformat", reason="needs the docs extra")
pytest.importorskip("markdown_exec", reason="needs the docs extra")

from mkdocs.structure.files import File, Files  # noqa: E402

DOCS = Path(__file__).parents[2] / "docs"
POSTS = sorted(path.stem for path in DOCS.glob("series/[0-9][0-9]-*.md"))
RUNS = '```python exec="on" source="above"'


@pytest.fixture(scope="module")
def hooks():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(DOCS / "hooks")
        return importlib.import_module("build")


@pytest.fixture(scope="module")
def convert(hooks):
    """Return the notebook of a real post, or of `text` in that post's place."""

    def convert(name="01-logistic-function", text=None, site_url=None):
        paths = [path.relative_to(DOCS).as_posix() for path in DOCS.rglob("*.md")]
        files = Files([File(path, str(DOCS), "site", use_directory_urls=False) for path in paths])
        file = files.get_file_from_path(f"series/{name}.md")
        if text is not None:
            file.content_string = f"# Title\n\n{text}"
        post = hooks.notebooks.Post(file, files, site_url, hooks.quote)
        return nbformat.reads(post.notebook(), as_version=4)

    return convert


def sources(notebook, kind):
    return [cell.source for cell in notebook.cells if cell.cell_type == kind]


def indented(text):
    return textwrap.indent(text, "    ")


@pytest.mark.parametrize("name", POSTS)
def test_every_post_makes_a_valid_notebook_with_nothing_left_over(convert, name):
    notebook = convert(name)
    nbformat.validate(notebook)
    text = "\n".join(sources(notebook, "markdown"))
    assert not re.search(r'^ *(@source|\?\?\?|!!!)|exec="on"|\]\([^):]+\.md\b', text, re.MULTILINE)
    assert set(re.findall(r"\]\(([^)]+)\.ipynb", text)) <= set(POSTS)
    assert text.count("<summary>Answer</summary>") == 2
    code = sources(notebook, "code")
    assert any("def check(" in cell for cell in code)
    for cell in code:
        compile(cell, name, "exec")


def test_maths_and_plain_blocks_stay_as_they_are(convert):
    parts = ["If $a_1 < b_1$, then\n\n$$\\frac{1}{2}$$", "```python\nf[0](index.md)\n```"]
    notebook = convert(text="\n\n".join(parts))
    assert sources(notebook, "markdown")[1:] == parts
    assert not sources(notebook, "code")


def test_source_is_filled_in_and_is_not_run(convert):
    notebook = convert(text="@source potatolemon.neuron.input_gradient")
    assert "```python\ndef input_gradient(" in notebook.cells[1].source
    assert not sources(notebook, "code")


def test_an_answer_is_folded_whole_and_is_not_run(convert):
    answer = f"Because.\n\n{RUNS}\nif True:\n    secret = 1\n```\n\n!!! tip\n\n    Also.\n"
    notebook = convert(text=f'??? success "<Answer>"\n\n{indented(answer)}\nAfterwards.')
    _, fold, after = (cell.source for cell in notebook.cells)
    assert fold.startswith("<details>\n\n<summary>&lt;Answer&gt;</summary>\n\nBecause.")
    assert "```python\nif True:\n    secret = 1\n```" in fold
    assert fold.endswith("Also.\n\n</div>\n\n</details>")
    assert after == "Afterwards."
    assert not sources(notebook, "code")


def test_an_admonition_is_boxed_and_its_code_runs(convert):
    notebook = convert(text="!!! warning\n\n" + indented(f"Mind $x$.\n\n{RUNS}\nx = 1\n```\n"))
    assert notebook.cells[1].source.startswith('<div class="alert')
    assert "\n\n**Warning**\n\nMind $x$.\n\n" in notebook.cells[1].source
    assert sources(notebook, "code") == ["x = 1"]


def test_code_that_the_page_hides_is_collapsed(convert):
    _, shown, hidden = convert(text=f'{RUNS}\na = 1\n```\n\n```python exec="on"\nb = 2\n```').cells
    assert not shown.metadata
    assert hidden.metadata.jupyter.source_hidden


@pytest.mark.parametrize(
    ("target", "site_url", "expected"),
    [
        ("02-perceptron.md", "https://example.org/", "02-perceptron.ipynb"),
        ("02-perceptron.md#the-flaw", None, "02-perceptron.ipynb#The-flaw"),
        ("#title", None, "01-logistic-function.ipynb#Title"),
        ("../data.md?a=b#c", None, "../data.html?a=b#c"),
        ("../data.md?a=b#c", "https://example.org/p/", "https://example.org/p/data.html?a=b#c"),
        ("https://example.org/index.md", None, "https://example.org/index.md"),
    ],
)
def test_links(convert, target, site_url, expected):
    notebook = convert(text=f"`f[0]({target})` and [a\n`link`]({target})", site_url=site_url)
    assert notebook.cells[1].source == f"`f[0]({target})` and [a\n`link`]({expected})"


def test_a_notebook_asks_for_the_same_packages_as_the_introduction(convert):
    (command,) = re.findall("pip install .*", (DOCS / "series/index.md").read_text("utf-8"))
    assert f"\n{command}\n" in convert().cells[0].source


@pytest.mark.parametrize("name", ["02-perceptron", "03-sigmoid-neuron", "07-backpropagation"])
def test_a_notebook_runs_in_a_real_kernel(convert, name, tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_PLATFORM_DIRS", "1")  # some versions warn on import without it
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)  # so that figures come back as pictures
    nbclient = pytest.importorskip("nbclient")
    pytest.importorskip("ipykernel")
    notebook = nbclient.execute(convert(name), cwd=tmp_path, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    verdict = notebook.cells[-1].outputs[-1].text  # the homework's check, on a wrong answer
    assert verdict.strip() not in ("", "All correct.")

"""The site's machinery, tried on small sites that are built with the real configuration."""

import base64
import inspect
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from potatolemon import activations

pytest.importorskip("markdown_exec", reason="needs the docs extra")

ROOT = Path(__file__).parents[2]


def block(code, options=""):
    return f'```python exec="on" source="above" {options}\n{code}\n```\n\n'


def build(folder, **pages):
    (folder / "docs/series").mkdir(parents=True)
    for name, text in pages.items():
        (folder / "docs" / f"{name}.md").write_text(text, encoding="utf-8")
    (folder / "mkdocs.yml").write_text(
        f"INHERIT: {ROOT / 'mkdocs.yml'}\nhooks: ['{ROOT / 'docs/hooks/build.py'}']\n"
        f"watch: []\nnav: {[f'{name}.md' for name in pages]}\n"
    )
    command = [sys.executable, "-m", "mkdocs", "build", "--strict"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    result = build(
        folder,
        text=block("answer = 6 * 7")
        + block("print('<b>', answer, sep='|')", 'session="text" result="text"')
        + block("from potatolemon import *\nModel([Input(3), layers.Dense(1234)]).summary()")
        + block("import warnings\nwarnings.warn('care' + 'ful')"),
        next=block("print('fresh:', 'answer' not in globals())"),
        figures=block("import matplotlib.pyplot as plt\nplt.plot([1, 2])")
        + block("print(1 + 10)\nplt.show()\nprint(2 + 20)\nplt.show()", 'alt="A line"'),
        source="@source potatolemon.activations.Sigmoid.forward\n",
        maths="Inline $a < b$, and\n\n$$\\frac{1}{2}$$\n",
        **{"series/01-post": "# A post\n\nSome words.\n"},
    )
    assert result.returncode == 0, result.stderr
    return folder / "site"


@pytest.fixture(scope="module")
def site(built):
    return {page.stem: page.read_text(encoding="utf-8") for page in built.rglob("*.html")}


def test_blocks_share_their_variables_and_their_output_stays_text(site):
    assert "&lt;b&gt;|42" in site["text"]


def test_what_the_library_prints_and_warnings_are_shown(site):
    assert "4,936" in site["text"]
    assert "UserWarning: careful" in site["text"]


def test_each_page_starts_afresh(site):
    assert "fresh: True" in site["next"]


def test_show_places_each_figure_once_and_in_order(site):
    (image,) = re.findall(r'base64,([^"]+)" width="640" alt="A line"', site["figures"])
    assert base64.b64decode(image).startswith(b"\x89PNG")
    places = [site["figures"].index(part) for part in ("<samp>11", image, "<samp>22")]
    assert places == sorted(places)


def test_source_is_the_library_s_own(site):
    shown = re.sub(r"<[^>]+>", "", site["source"])
    assert "potatolemon/activations/classic.py" in shown
    assert inspect.getsource(activations.Sigmoid.forward).splitlines()[-1].strip() in shown


def test_maths_is_rendered_and_nothing_comes_from_the_network(site):
    assert "<mfrac>" in site["maths"]
    assert 'display="inline"' in site["maths"]
    assert not re.search(r'<(script|link|img)[^>]+(src|href)="(https?:)?//', site["maths"])


def test_a_post_offers_its_notebook_and_other_pages_do_not(built, site):
    assert 'download="01-post.ipynb" href="01-post.ipynb"' in site["01-post"]
    assert "ipynb" not in site["text"]
    notebook = (built / "series/01-post.ipynb").read_bytes()
    assert b"Some words." in notebook
    with zipfile.ZipFile(built / "series/notebooks.zip") as archive:
        assert archive.namelist() == ["01-post.ipynb"]
        assert archive.read("01-post.ipynb").splitlines() == notebook.splitlines()


@pytest.mark.parametrize(
    ("page", "message"),
    [
        (block("1 / 0"), "ZeroDivisionError"),
        (block("raise SystemExit"), "ended its process"),
        ("@source potatolemon.activations.Sigmoid.froward\n", "froward"),
        ("$\\sigmoid(z)$\n", "Unknown command \\sigmoid"),
    ],
    ids=["exception", "exit", "source", "formula"],
)
def test_a_fault_fails_the_build(tmp_path, page, message):
    result = build(tmp_path, index=page)
    assert result.returncode != 0
    assert message in result.stderr

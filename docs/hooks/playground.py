"""Puts the playground on its page, and beside it the Python that it runs in the browser.

Pyodide, Papa Parse and the wheels are downloaded once, into `.cache/playground/`; running this file
does only that. The library's own wheel is built afresh each time. If something cannot be had, the
site builds all the same and the page says why, unless PLAYGROUND_REQUIRED is set.
"""

import json
import logging
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[2]
CACHE = ROOT / ".cache" / "playground"
PAGE, PLACE = "playground.md", "<!-- playground -->"

# Each npm package, and the files of it that the site serves.
NPM = {
    "pyodide@314.0.8": [
        "pyodide.mjs",
        "pyodide.asm.mjs",
        "pyodide.asm.wasm",
        "pyodide-lock.json",
        "python_stdlib.zip",
    ],
    "papaparse@5.7.2": ["papaparse.min.js"],
}
WHEELS = ["numpy==2.6.0", "threadpoolctl==3.8.0"]
PLATFORM = ["--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14"]  # of that Pyodide
BUILDER = "setuptools==84.2.1"  # kept too, so that our wheel builds without the network
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]

# Not even code from a link can send the reader's file to another site.
POLICY = "default-src 'self' blob: data: 'unsafe-inline' 'unsafe-eval'"

missing = None


class MissingError(Exception):
    """Says what the playground lacks, in words fit for its page."""


def run(command, folder, failure):
    result = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    if result.returncode:
        error = MissingError(failure)
        error.add_note(result.stderr.decode(errors="replace"))
        raise error


def from_npm(package, folder):
    if not (npm := shutil.which("npm")):
        raise MissingError(f"`npm`, which comes with Node.js, was not there to fetch `{package}`")
    run([npm, "pack", package], folder, f"`npm` could not fetch `{package}`")
    (packed,) = folder.glob("*.tgz")
    with tarfile.open(packed) as archive:
        for name in NPM[package]:
            (folder / name).write_bytes(archive.extractfile(f"package/{name}").read())
    packed.unlink()


def from_pip(package, folder):
    command = [*PIP, "download", "--no-deps", "--only-binary=:all:", *PLATFORM, package]
    run(command, folder, f"`pip` could not fetch `{package}`")


def is_fetched():
    return all((CACHE / package).is_dir() for package in [*NPM, *WHEELS, BUILDER])


def fetch():
    """Give each package a folder in the cache, which appears only once it is complete."""
    CACHE.mkdir(parents=True, exist_ok=True)
    for package in [*NPM, *WHEELS, BUILDER]:
        if not (CACHE / package).is_dir():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                (folder := Path(scratch, "package")).mkdir()
                (from_npm if package in NPM else from_pip)(package, folder)
                folder.rename(CACHE / package)


def own_wheel():
    """Build from a copy: an old `build/` in the checkout would add files that are long gone."""
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(ROOT / "potatolemon", Path(scratch, "potatolemon"))
        for name in "pyproject.toml", "README.md", "LICENSE":
            shutil.copy(ROOT / name, scratch)
        command = [*PIP, "wheel", "--no-deps", "--no-index", "--find-links", CACHE / BUILDER, "."]
        run(command, scratch, "`pip` could not build the library's wheel")
        (wheel,) = Path(scratch).glob("*.whl")
        return {wheel.name: wheel.read_bytes()}


def runtime():
    """Return the content of each file that goes in `playground/runtime/`."""
    fetch()
    paths = [path for package in [*NPM, *WHEELS] for path in (CACHE / package).iterdir()]
    files = {path.name: path.read_bytes() for path in paths} | own_wheel()
    manifest = {
        "wheels": [name for name in files if name.endswith(".whl")],
        # For the progress bar, which cannot watch scripts arrive.
        "bytes": sum(len(data) for name, data in files.items() if not name.endswith("js")),
    }
    return files | {"manifest.json": json.dumps(manifest)}


def on_files(files, config):
    global missing  # noqa: PLW0603
    missing = None
    if not files.get_file_from_path(PAGE):
        return
    try:
        for name, content in runtime().items():
            files.append(File.generated(config, f"playground/runtime/{name}", content=content))
    except MissingError as error:
        missing = str(error)
        message = "\n".join([f"No playground: {error}.", *getattr(error, "__notes__", [])])
        if os.environ.get("PLAYGROUND_REQUIRED"):
            raise PluginError(message) from error
        logging.getLogger("mkdocs.hooks").info(message)  # a warning would fail --strict


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != PAGE or not missing:
        return markdown
    notice = f'!!! warning "This copy of the site has no playground"\n    At its build, {missing}.'
    return markdown.replace(PLACE, notice)


def on_post_page(output, page, **_):
    """The controls go in last, which keeps their labels out of the search index."""
    if page.file.src_uri != PAGE or missing:
        return output
    policy = f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">'
    app = (ROOT / "docs/playground/app.html").read_text(encoding="utf-8")
    return output.replace("<head>", f"<head>{policy}", 1).replace(PLACE, app)


if __name__ == "__main__":
    fetch()

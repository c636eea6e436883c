"""A site with only the playground, served on loopback, and a reader who uses it in Chromium."""

import ast
import contextlib
import functools
import http.server
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

ROOT = Path(__file__).parents[2]
PATIENCE = 300_000  # milliseconds; every wait ends as soon as its condition holds
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def chromium():
    return next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)


def build(folder, hook=ROOT / "docs/hooks/playground.py", **environment):
    """Build with the real configuration, and an empty page wherever the playground links to one."""
    docs = folder / "docs"
    for name in "playground", "assets":
        shutil.copytree(ROOT / "docs" / name, docs / name)
    text = Path(shutil.copy(ROOT / "docs/playground.md", docs)).read_text(encoding="utf-8")
    others = sorted(set(re.findall(r"\]\(([\w-]+\.md)\)", text)))
    for name in others:
        (docs / name).touch()
    (folder / "mkdocs.yml").write_text(
        f"INHERIT: {ROOT / 'mkdocs.yml'}\nhooks: ['{ROOT / 'docs/hooks/build.py'}', '{hook}']\n"
        f"watch: []\nnav: {['playground.md', *others]}\n"
    )
    command = [sys.executable, "-m", "mkdocs", "build", "--strict"]
    options = {"capture_output": True, "encoding": "utf-8", "env": os.environ | environment}
    return subprocess.run(command, cwd=folder, check=False, **options)


@contextlib.contextmanager
def serve(folder):
    """Yield the server's address, and the list of paths that it has been asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    handler = functools.partial(Handler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@contextlib.contextmanager
def launch():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium(), args=OFFLINE)


class Reader:
    def __init__(self, browser, address, **options):
        self.address, self.errors = address, []
        self.context = browser.new_context(
            permissions=["clipboard-read", "clipboard-write"], **options
        )
        self.context.set_default_timeout(PATIENCE)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.errors.append(error))

    def __getitem__(self, name):
        return self.page.locator(f"#pg-{name}")

    def text(self, name):
        return self[name].text_content()

    def score(self, name):
        return float(self[name].get_attribute("value"))

    def settle(self):
        self.page.wait_for_selector("#pg-app[data-busy=false]")

    def open(self, query=""):
        self.page.goto(f"{self.address}/playground.html{query}")
        self.settle()
        return self

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()
        self.settle()

    def choose(self, **settings):
        for name, value in settings.items():
            self[name.replace("_", "-")].select_option(str(value))
        self.settle()

    def step(self, epochs):
        """Press Step so many times, which ends at the same epoch on a machine of any speed."""
        self["step"].evaluate("(step, times) => { while (times--) step.click() }", epochs)
        self.settle()

    def type(self, formula):
        self["formula"].fill(formula)
        self.press("Run this code")
        return self.text("formula-message")

    def load(self, content, name="mine.csv"):
        content = content.encode() if isinstance(content, str) else content
        self["file"].set_input_files({"name": name, "mimeType": "text/csv", "buffer": content})
        return self.file_message()

    def file_message(self):
        self["file-message"].filter(has_not_text="Reading…").wait_for()
        self.settle()
        return self.text("file-message")

    def diagnose(self):
        self.press("Why won't it learn?")
        return self.text("diagnosis")

    def copy(self, what):
        self.press(f"Copy {what}")
        self["copied"].filter(has_text=f"Copied {what}").wait_for()
        return self.page.evaluate("navigator.clipboard.readText()")

    def run_copy(self, folder, then=""):
        """Run the copied program in this Python, which prints a name and a value on each line."""
        (folder / "copied.py").write_text(self.copy("the program") + then, encoding="utf-8")
        command = [sys.executable, "copied.py"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr
        lines = (line.split(" ", 1) for line in result.stdout.splitlines())
        return {name: ast.literal_eval(value) for name, value in lines}

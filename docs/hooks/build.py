"""What the site adds to Markdown, so that no page can drift away from the library.

- A ```python exec="on"``` block runs, and its text and figures follow it. The blocks of a page
  share one fresh process, in an empty folder. `alt="..."` describes a block's figures.
- A line `@source potatolemon.activations.Sigmoid` shows that function, method or class.
- `$...$` and `$$...$$` become MathML, which browsers draw without scripts or web fonts.
- Each post of the course is also offered as a notebook: see `notebooks.py`.

A block that raises, or a name that does not exist, fails `mkdocs build --strict`.
"""

import html
import inspect
import json
import pkgutil
import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import markdown_exec
import notebooks
from latex2mathml.converter import convert
from mkdocs.exceptions import PluginError

SOURCE = re.compile(r"^( *)@source (\S+)$", re.MULTILINE)
MATHS = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
FUNCTION = re.compile(r"<mi>(ln|cos|tanh)</mi>")  # would otherwise touch their neighbours


class Page:
    """The process that runs the present page's code. It starts with the first block."""

    process = None

    def run(self, code):
        if self.process is None:
            self.folder = tempfile.TemporaryDirectory()
            self.process = subprocess.Popen(
                [sys.executable, "-P", Path(__file__).resolve().with_name("reader.py")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=self.folder.name,
                text=True,
            )
        print(json.dumps(code), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        if not answer:
            self.close()
            raise markdown_exec.ExecutionError("The block ended its process.")
        answer = json.loads(answer)
        if "error" in answer:
            raise markdown_exec.ExecutionError(markdown_exec.code_block("text", answer["error"]))
        return answer["seen"]

    def close(self):
        if self.process is not None:
            self.process.communicate()
            self.folder.cleanup()
            self.process = None


current = Page()


def as_html(seen, alt):
    if "text" in seen:
        return f'<pre class="output"><samp>{html.escape(seen["text"])}</samp></pre>'
    alt = html.escape(alt or seen["about"])
    return f'<p class="figure"><img src="{seen["image"]}" width="{seen["width"]}" alt="{alt}"></p>'


def format_python(**options):
    """markdown-exec's own runner would miss `plt.show()`, and whatever the library prints."""
    alt = options["extra"].pop("alt", "")

    def run(code, **_):
        return "".join(as_html(seen, alt) for seen in current.run(code))

    return markdown_exec.base_format(language="python", run=run, **options | {"html": True})


def quote(name):
    """Return a title for the function, method or class, and its source."""
    try:
        part = inspect.unwrap(pkgutil.resolve_name(name))
        code = textwrap.dedent(inspect.getsource(part))
    except (AttributeError, ImportError, TypeError, ValueError) as error:
        raise PluginError(f"@source {name}: {error}") from error
    file = inspect.getmodule(part).__name__.replace(".", "/") + ".py"
    return f"{part.__qualname__}, in {file}", code


def include_source(match):
    indent, name = match.groups()
    title, code = quote(name)
    return textwrap.indent(f'```{{.python .source title="{title}"}}\n{code}```', indent)


def as_mathml(match):
    tag, latex = match.groups()
    mathml = convert(html.unescape(latex), display="block" if tag == "div" else "inline")
    if unknown := re.search(r"\\[A-Za-z]+", mathml):
        raise PluginError(f"Unknown command {unknown[0]} in the formula {latex}")
    mathml = FUNCTION.sub(r'<mo lspace="0.17em" rspace="0.17em">\1</mo>', mathml)
    return f'<div class="formula">{mathml}</div>' if tag == "div" else mathml


def on_config(config):
    markdown_exec.formatters["python"] = format_python


def on_files(files, config):
    notebooks.add_files(files, config, quote)


def on_page_markdown(markdown, page, **_):
    return SOURCE.sub(include_source, notebooks.add_link(markdown, page.file))


def on_page_content(content, **_):
    current.close()
    return MATHS.sub(as_mathml, content)


def on_build_error(**_):
    current.close()

"""A Jupyter notebook for each post of the course, made from the post's own Markdown.

The blocks that the page runs become code cells. Everything else is text, including the library's
source and whatever is folded away, so that "Run all" neither shows an answer nor runs one.
"""

import html
import io
import posixpath
import re
import textwrap
import zipfile
from urllib.parse import urljoin, urlsplit

import nbformat
from markdown.extensions.toc import slugify
from mkdocs.structure.files import File
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

POST = re.compile(r"series/\d\d-[^/]+\.md")
BLOCK = re.compile(
    r"^(?P<fence>```+)(?P<options>[^\n]*)\n(?P<code>.*?)^(?P=fence)$"
    r"|^@source (?P<name>\S+)$"
    r'|^(?P<mark>!!!|\?\?\?\+?) (?P<kind>[\w-]+)(?: "(?P<title>[^\n]*)")?\n'
    r"(?P<body>(?: {4}[^\n]*\n|\n)*)",
    re.MULTILINE | re.DOTALL,
)
LINK = re.compile(r"(`+).*?\1|\]\((?P<target>[^)\s]+)\)", re.DOTALL)  # but not inside `code`
HEADING = re.compile(r"^#+ (.+)$", re.MULTILINE)

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
INSTALL = 'pip install ".[plot,sklearn,jit]" hypothesis pandas notebook'
PREFACE = f"""\
**Before you start.** In a clone of potatolemon's repository, install what the course uses:

```sh
{INSTALL}
```

Then run the cells in order. Code in the text, such as the library's source, is for reading. To try
the code in a folded answer, copy it into a cell. Links to other posts open their notebooks, so
keep them all in one folder."""


class Post:
    """One post, on its way to being a notebook. `quote` finds the source behind a name."""

    def __init__(self, file, files, site_url, quote):
        self.file, self.files, self.site_url, self.quote = file, files, site_url, quote

    def notebook(self):
        title, _, text = self.file.content_string.partition("\n")
        cells = [new_markdown_cell(f"{title}\n\n{PREFACE}"), *self.cells(text + "\n")]
        for number, cell in enumerate(cells):
            cell.id = f"cell-{number}"  # not random, so that every build gives the same file
        metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
        return nbformat.writes(new_notebook(cells=cells, metadata=metadata))

    def cells(self, text, folded=False):
        start = 0
        for block in BLOCK.finditer(text):
            yield from self.prose(text[start : block.start()])
            start = block.end()
            if block["name"]:
                title, code = self.quote(block["name"])
                yield new_markdown_cell(f"Library source: `{title}`\n\n{fenced(code, 'python')}")
            elif block["mark"] == "!!!":
                yield from self.admonition(block, folded)
            elif block["mark"]:
                yield self.fold(block)
            else:
                yield from code_cells(block["code"], block["options"], folded)
        yield from self.prose(text[start:])

    def prose(self, text):
        if text := text.strip():
            yield new_markdown_cell(LINK.sub(self.link, text))

    def admonition(self, block, folded):
        title = f"**{title_of(block)}**\n\n" if title_of(block) else ""
        for cell in self.cells(title + textwrap.dedent(block["body"]).lstrip(), folded):
            if cell.cell_type == "markdown":
                cell.source = f'<div class="alert alert-info">\n\n{cell.source}\n\n</div>'
            yield cell

    def fold(self, block):
        inside = self.cells(textwrap.dedent(block["body"]), folded=True)
        parts = [
            "<details open>" if block["mark"] == "???+" else "<details>",
            f"<summary>{html.escape(title_of(block))}</summary>",
            *(cell.source for cell in inside),
            "</details>",
        ]
        return new_markdown_cell("\n\n".join(parts))

    def link(self, match):
        """Lead to a post's notebook, and to the site for any other page."""
        url = urlsplit(match["target"] or "")
        if not match["target"] or url.scheme:
            return match[0]
        path = posixpath.normpath(f"series/{url.path or posixpath.basename(self.file.src_uri)}")
        file = self.files.get_file_from_path(path)
        if file is None:
            return match[0]  # MkDocs reports it, from the post's page
        if POST.fullmatch(path):
            anchor = jupyter_anchor(file.content_string, url.fragment)
            url = url._replace(path=f"{file.name}.ipynb", fragment=anchor)
        elif self.site_url:
            url = url._replace(path=urljoin(self.site_url, file.url))
        else:
            url = url._replace(path=posixpath.relpath(file.dest_uri, "series"))
        return f"]({url.geturl()})"


def code_cells(code, options, folded):
    if folded or 'exec="on"' not in options:
        yield new_markdown_cell(fenced(code, re.match(r"\w*", options)[0]))
    elif "source=" in options:
        yield new_code_cell(code.rstrip())
    else:  # the page shows only what this block draws
        yield new_code_cell(code.rstrip(), metadata={"jupyter": {"source_hidden": True}})


def fenced(code, language):
    fence = "`" + max(["``", *re.findall("`+", code)], key=len)
    return f"{fence}{language}\n{code}{fence}"


def title_of(block):
    return block["kind"].capitalize() if block["title"] is None else block["title"]


def jupyter_anchor(text, anchor):
    """MkDocs calls a heading `the-loss`, and Jupyter calls it `The-loss`."""
    names = {slugify(h, "-"): h.replace("`", "").replace(" ", "-") for h in HEADING.findall(text)}
    return names.get(anchor, anchor)


def add_files(files, config, quote):
    """Put each post's notebook beside its page, and all of them in `series/notebooks.zip`."""
    notebooks = {
        f"{file.name}.ipynb": Post(file, files, config.site_url, quote).notebook()
        for file in files
        if POST.fullmatch(file.src_uri)
    }
    bundle = io.BytesIO()
    with zipfile.ZipFile(bundle, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in notebooks.items():
            files.append(File.generated(config, f"series/{name}", content=text))
            archive.writestr(name, text)
    if notebooks:
        files.append(File.generated(config, "series/notebooks.zip", content=bundle.getvalue()))


def add_link(markdown, file):
    """Offer a post's notebook, under its title."""
    if not POST.fullmatch(file.src_uri):
        return markdown
    title, _, text = markdown.partition("\n")
    name = f"{file.name}.ipynb"
    link = f'[Download as a Jupyter notebook]({name}){{ download="{name}" }}\n{{ .notebook }}'
    return f"{title}\n\n{link}\n\n{text}"

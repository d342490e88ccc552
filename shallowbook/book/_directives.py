"""The book's own directives."""

from html import escape

from docutils import nodes
from sphinx.util.docutils import SphinxDirective


def raw_html(html: str) -> nodes.raw:
    return nodes.raw("", html, format="html")


class FoldStart(SphinxDirective):
    """Opens a folded stretch that, unlike a dropdown, can hold code cells."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        if self.env.temp_data.get("open_fold"):
            raise self.error("fold-start inside another fold")
        self.env.temp_data["open_fold"] = True
        return [raw_html(f'<details class="fold"><summary>{escape(self.arguments[0])}</summary>')]


class FoldEnd(SphinxDirective):
    """Closes it. No heading may come between the two."""

    def run(self) -> list[nodes.Node]:
        if not self.env.temp_data.pop("open_fold", False):
            raise self.error("fold-end without fold-start")
        return [raw_html("</details>")]

"""Every page of the real book, in a real browser."""

import functools
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from shallowbook.book._browser import load, open_browser
from tests.book.pages import BOOK, PAPERS

PHONE = {"width": 375, "height": 740}
WAIT = {"timeout": 60_000}


@pytest.fixture(scope="module")
def browser(chromium):
    with open_browser(chromium) as browser:
        yield browser


class Visit:
    """A page opened from disk, with every request to a host recorded and refused."""

    def __init__(self, browser, html):
        self.tab, self.outside, self.missing, self.errors = browser.new_page(), [], [], []
        self.tab.route(lambda url: not url.startswith("file:"), self._refuse)
        self.tab.on("requestfailed", lambda request: self.missing.append(request.url))
        self.tab.on("pageerror", lambda error: self.errors.append(error.message))
        load(self.tab, html)

    def _refuse(self, route):
        self.outside.append(route.request.url)
        route.abort()

    def tex_errors(self):
        broken = (
            "mjx-merror, [mathcolor=red], mjx-mtext[style*=red], .math:not(:has(mjx-container))"
        )
        return self.tab.locator(f"article :is({broken})").all_text_contents()


@pytest.fixture(scope="module", params=BOOK.pages, ids=lambda page: page.name)
def visit(request, browser, site):
    opened = Visit(browser, site / f"{request.param.docname}.html")
    opened.page = request.param
    yield opened
    opened.tab.close()


def test_every_formula_is_typeset(visit):
    assert visit.tex_errors() == []
    prose = visit.tab.locator("article p:not(:has(code))").all_text_contents()
    assert [text for text in prose if "$" in text] == []


def test_a_page_needs_no_host_and_lacks_no_file(visit):
    assert visit.outside == []
    assert visit.missing == []
    # The theme includes one script twice, to no effect.
    assert [error for error in visit.errors if "THEBE_JS_URL" not in error] == []


def test_every_picture_loads_and_is_described(visit):
    pictures = visit.tab.locator("article img").evaluate_all(
        "all => all.map(image => [image.alt, image.naturalWidth])"
    )
    assert [alt for alt, width in pictures if len(alt.split()) < 6 or not width] == []


@functools.cache
def anchors(html):
    return {
        tag["id"] for tag in BeautifulSoup(html.read_text("utf-8"), "html.parser").select("[id]")
    }


def test_every_internal_link_lands(visit):
    addresses = visit.tab.locator("a[href]").evaluate_all("all => all.map(link => link.href)")
    internal = [link for link in map(urlsplit, set(addresses)) if link.scheme == "file"]
    assert internal
    for link in internal:
        path = Path(unquote(link.path))
        assert path.is_file(), link.geturl()
        assert not link.fragment or unquote(link.fragment) in anchors(path), link.geturl()


def test_solutions_unfold(visit):
    solutions = visit.tab.locator("div.solution")
    assert solutions.count() == visit.tab.locator("div.exercise").count()
    for solution in solutions.all():
        body = solution.locator("section > :is(p, ol)").first
        folded = solution.bounding_box()["height"]
        assert folded < 100
        solution.locator(".admonition-title").first.click()
        expect(body).to_be_visible(**WAIT)
        expect(solution).not_to_contain_class("toggle-hidden")


def test_sliders_move(visit):
    sliders = visit.tab.locator("figure .book-slider").all()
    assert sliders or visit.page not in PAPERS
    for slider in sliders:
        seen = []
        for key in ("Home", "End"):
            slider.locator("input").press(key)
            shown = slider.locator("img:visible")
            seen.append((shown.get_attribute("src"), slider.locator("output").inner_text()))
        assert all(first != last for first, last in zip(*seen, strict=True))


def test_a_phone_fits_the_page_and_opens_the_menu(visit):
    tab = visit.tab
    tab.set_viewport_size(PHONE)
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    link = tab.locator(f"nav.bd-links a:text('{PAPERS[0].title}')")
    tab.locator("button.primary-toggle:visible").click()
    expect(link).to_be_in_viewport(**WAIT)


def test_search_finds_a_theorem(browser, site):
    handler = functools.partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, browser.new_page() as tab:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            tab.goto(f"http://127.0.0.1:{server.server_port}/search.html?q=approximate+Stein+lemma")
            found = tab.locator("#search-results a[href*=hierarchical-polynomials]").first
            expect(found).to_be_visible(**WAIT)
        finally:
            server.shutdown()


def test_broken_tex_and_outside_requests_would_be_noticed(browser, toy):
    toy.chapter(
        "one", '$\\nosuchmacro$ and $\\frac{1}$ and $x$.\n\n<img src="http://127.0.0.1:9/a">'
    )
    subprocess.run([sys.executable, "-m", "shallowbook", "build"], check=True)
    visit = Visit(browser, toy.root / "_build/html/chapters/one.html")
    assert len(visit.tex_errors()) >= 2
    assert visit.outside == ["http://127.0.0.1:9/a"]

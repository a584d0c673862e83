import base64
import xml.etree.ElementTree as ET
from html.parser import HTMLParser

import pytest
from matplotlib.figure import Figure


class Page(HTMLParser):
    """A report as a reader gets it: `tables` and `figures` (their texts) by title."""

    def __init__(self, report):
        super().__init__()
        self.tables, self.figures, self.captions, self.headlines = {}, {}, {}, {}
        self._title = self._text = self._term = ""
        self.feed(report.to_html())

    def handle_starttag(self, tag, attributes):
        self._text = ""
        if tag == "tr":
            self.tables.setdefault(self._title, []).append([])
        elif tag == "img":
            svg = ET.fromstring(base64.b64decode(dict(attributes)["src"].split(",")[1]))
            self.figures[self._title] = [text.text for text in svg.findall(".//{*}text")]

    def handle_data(self, data):
        self._text += data

    def handle_endtag(self, tag):
        if tag == "h2":
            self._title = self._text
        elif tag == "p":
            self.captions[self._title] = self._text
        elif tag == "dt":
            self._term = self._text
        elif tag == "dd":
            self.headlines[self._term] = self._text
        elif tag in ("td", "th"):
            self.tables[self._title][-1].append(self._text)


@pytest.fixture
def read():
    return Page


@pytest.fixture
def ax():
    return Figure().subplots()

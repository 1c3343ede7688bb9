"""Reads the pages and tables that reports write."""

import csv
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [v for k, v in attributes if k.endswith(("href", "src")) and v[0] != "#"]

    def handle_data(self, data):
        self.text += data


def opened(path):
    """The page, once it is known to need nothing from outside its folder."""
    page = Page(path)
    files = [link for link in page.links if not link.startswith("data:")]
    assert len(files) == 3 * page.tags.count("svg") > 0
    assert all((path.parent / link).stat().st_size for link in files)
    assert "script" not in page.tags
    return page


def read_csv(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))

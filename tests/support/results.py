"""Reads what a folder run wrote."""

import csv
from html.parser import HTMLParser


def results(folder="out"):
    with open(f"{folder}/results.csv", encoding="utf-8", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def column(name, folder="out"):
    return [row[name] for row in results(folder)]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.tags if name == tag]

"""Reads each format of report back, with a parser that is not ours."""

import csv
import json
import re
from base64 import b64decode
from html.parser import HTMLParser
from importlib.resources import files
from xml.etree import ElementTree

import jsonschema
from junitparser import Error, JUnitXml
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families

EXTENSIONS = (".json", ".xml", ".md", ".html", ".prom", ".csv")
SCHEMA = json.loads(files("auditcli.report").joinpath("schema.json").read_text())


def report_options(folder, extensions=EXTENSIONS):
    return [word for extension in extensions for word in ("--report", folder / f"report{extension}")]


class Page(HTMLParser):
    """The elements of a page, the text that a reader sees, and the text in each image."""

    def __init__(self, source):
        super().__init__()
        self.elements, self.text, self.style, self._inside = [], "", "", None
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        self._inside = tag

    def handle_endtag(self, tag):
        self._inside = None

    def handle_data(self, data):
        if self._inside == "style":
            self.style += data
        else:
            self.text += data

    @property
    def tags(self):
        return {tag for tag, _ in self.elements}

    @property
    def images(self):
        found = {}
        for tag, attributes in self.elements:
            if tag == "img":
                image = ElementTree.fromstring(b64decode(attributes["src"].partition(",")[2]))
                found[attributes["alt"]] = [each.text for each in image.findall(".//{*}text")]
        return found


def read_json(path):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    data = json.loads(path.read_text("utf-8"), parse_constant=refuse)
    jsonschema.Draft202012Validator(SCHEMA).validate(data)
    return data


def read_cases(path):
    return [case for suite in JUnitXml.fromfile(str(path)) for case in suite]


def read_samples(path):
    families = text_string_to_metric_families(path.read_text("utf-8"))
    return [sample for family in families for sample in family.samples]


def read_markdown(path):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(path.read_text("utf-8")))


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def verdict_in(path):
    """What a reader of this file would take the verdict to be. None if it says that there is none."""
    match path.suffix:
        case ".json":
            return read_json(path)["verdict"]
        case ".xml":
            results = [result for case in read_cases(path) for result in case.result]
            if any(isinstance(result, Error) for result in results):
                return None
            return max((result.type for result in results), default="certify")
        case ".prom":
            (word,) = (
                each.labels["verdict"]
                for each in read_samples(path)
                if each.name == "auditcli_verdict" and each.value
            )
        case ".csv":
            return None if [row["kind"] for row in read_rows(path)] == ["no-verdict"] else "some verdict"
        case ".md":
            word = re.match("Audit: (.*)", read_markdown(path).text)[1].lower()
        case ".html":
            word = re.search('class="word">(.*?)<', path.read_text("utf-8"))[1].lower()
    return None if word in ("none", "no verdict") else word

"""Subscription lists in OPML.

Lists in real use hold bare ampersands, and quotes and HTML inside attributes. XML parsers refuse those or lose
entries, so the outlines are found by their own tags.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from xml.etree import ElementTree

from recsys.content.markup import expand_references
from recsys.errors import InvalidInput
from recsys_service.sources.markup import decode_xml
from recsys_service.sources.sanitizing import valid_text, web_url

MAX_BYTES = 16 * 2**20
MAX_FOLDER_LENGTH = 1000

_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_BOUNDARY = re.compile(r"<(/?outline|/body|/opml)(?=[\s/>])", re.IGNORECASE)
_ATTRIBUTE_START = re.compile(r"""(?<![\w:.-])([\w:.-]++)\s*+=\s*+(["'])""")
_VALUE_END = {mark: re.compile(mark + r"""(?=\s*+(?:[\w:.-]++\s*+=\s*+["']|/?>))""") for mark in "\"'"}


@dataclass(frozen=True)
class Outline:
    url: str
    title: str | None = None
    folder: str | None = None  # nested names, joined by "/"
    site_url: str | None = None
    private: bool = False  # an attribute of our own


def read_opml(data: bytes) -> list[Outline]:
    """Every outline that names a feed, in order. Whether its URL can be polled is for the caller to judge."""
    if len(data) > MAX_BYTES:
        raise InvalidInput(f"an OPML file may have at most {MAX_BYTES // 2**20} MiB")
    text = _COMMENT.sub("", decode_xml(data))
    if not re.search(r"<opml[\s>]", text, re.IGNORECASE):
        raise InvalidInput("this is not an OPML file: it has no <opml> element")
    if not re.search(r"</(opml|body)\s*>", text, re.IGNORECASE):
        raise InvalidInput("this OPML file is cut short: it has no closing </opml>")
    outlines: list[Outline] = []
    folders = [""]
    pieces = _BOUNDARY.split(text)
    for tag, rest in zip(pieces[1::2], pieces[2::2], strict=True):
        if tag.startswith("/"):
            if len(folders) > 1:
                folders.pop()
            continue
        attributes = _attributes(rest)
        title, folder = attributes.get("text") or attributes.get("title"), folders[-1]
        if url := attributes.get("xmlurl"):
            url = re.sub(r"^feed:(?=https?:)", "", re.sub(r"^feed://", "http://", url))
            site_url, private = web_url(attributes.get("htmlurl", "")), attributes.get("private") == "true"
            outlines.append(Outline(url, title, folder or None, site_url, private))
        elif title:
            folder = f"{folder}/{title}" if folder else title
        if not rest[: rest.rfind(">")].rstrip().endswith("/"):
            if len(folder) > MAX_FOLDER_LENGTH:
                raise InvalidInput(f"a folder's path in this OPML file is longer than {MAX_FOLDER_LENGTH} characters")
            folders.append(folder)
    return outlines


def write_opml(outlines: Iterable[Outline], title: str) -> bytes:
    root = ElementTree.Element("opml", version="2.0")
    ElementTree.SubElement(ElementTree.SubElement(root, "head"), "title").text = valid_text(title)
    body = ElementTree.SubElement(root, "body")
    folders: dict[tuple[ElementTree.Element, str], ElementTree.Element] = {}
    for outline in outlines:
        parent = body
        for name in filter(None, (outline.folder or "").split("/")):
            if (parent, name) not in folders:
                folders[parent, name] = _add_outline(parent, name)
            parent = folders[parent, name]
        about = {"xmlUrl": outline.url, "htmlUrl": outline.site_url, "private": "true" * outline.private}
        _add_outline(parent, outline.title or outline.url, type="rss", **about)
    ElementTree.indent(root)
    written: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return written + b"\n"


def _add_outline(parent: ElementTree.Element, name: str, **others: str | None) -> ElementTree.Element:
    attributes = {"text": name, "title": name, **others}
    return ElementTree.SubElement(parent, "outline", {key: valid_text(one) for key, one in attributes.items() if one})


def _attributes(tag: str) -> dict[str, str]:
    """A quote ends a value only if another attribute or the tag's end follows it."""
    attributes: dict[str, str] = {}
    position = 0
    while (start := _ATTRIBUTE_START.search(tag, position)) and (end := _VALUE_END[start[2]].search(tag, start.end())):
        value = valid_text(expand_references(tag[start.end() : end.start()]))
        attributes.setdefault(start[1].lower(), " ".join(value.split()))
        position = end.end()
    return attributes

"""Markdown checklists, for `open_items`, `tick_items` and `tick_landed`. markdown-it decides what is an item."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from hashlib import sha256
from textwrap import dedent

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from .landings import Edits, box_text, landings_in

_MARKDOWN = MarkdownIt("commonmark", {"maxNesting": 100}).disable("code")  # people indent lists by four, too
_BOX = re.compile(r"(?:\d+[.)] +)?\[([ xX])\](?:\s+|$)")  # a heading may have a number before it
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")  # as markdown-it counts them
_MOST_TITLE = 72  # git's custom for a subject


@dataclass(slots=True)
class Item:
    id: str  # the same for as long as its text, ticks aside, and its section stay the same
    title: str
    section: str
    is_open: bool
    line: int  # of its box
    end: int  # the line after all that lies beneath it


def open_items(text: str) -> list[dict[str, str]]:
    """The open items, without those that are part of another open one."""
    lines, found, end = _LINE.findall(text.removeprefix("\ufeff")), [], 0
    for item in _items(text):
        if item.is_open and item.title and item.line >= end:
            end = item.end
            own = dedent("\n".join(line.rstrip("\r\n") for line in lines[item.line : end])).strip()
            found.append({"title": item.title, "text": own, "section": item.section, "id": item.id})
    return found


def tick_items(text: str, ids: Collection[str]) -> str:
    """Ticks those items with their parts, and changes nothing else."""
    lines, wanted, end = _LINE.findall(text), set(ids), 0
    for item in _items(text):
        if item.is_open and (item.id in wanted or item.line < end):
            lines[item.line], end = lines[item.line].replace("[ ]", "[x]", 1), max(end, item.end)
    return "".join(lines)


def tick_landed(text: str, commits: str, edits: str) -> str:
    """Ticks the items whose work has landed, and opens those whose work was reverted. A person's own word stands."""
    lines, items, landings, by_hand = _LINE.findall(text), list(_items(text)), landings_in(commits), Edits.of(edits)
    # An item that is written again above its ticked twin gets the twin's id.
    others = (item for item in items if not (item.is_open or item.id in landings))
    twins = Counter((item.section, box_text(lines[item.line])) for item in others)
    done, end = [], 0
    for item in items:
        words, stands = box_text(lines[item.line]), landings.get(item.id, [])
        is_reverted = bool(stands) and not stands[0]
        if not item.is_open and (is_reverted or item.line < end) and words not in by_hand.ticked:
            lines[item.line], end = re.sub(r"\[[xX]\]", "[ ]", lines[item.line], count=1), max(end, item.end)
        is_asked_again = sum(stands) <= by_hand.withdrawn[words] + twins[item.section, words]
        if edits.strip() and not (is_reverted or is_asked_again):  # without edits, an untick would go unseen
            done.append(item.id)
    return tick_items("".join(lines), done)


def _items(text: str) -> Iterator[Item]:
    text = text.removeprefix("\ufeff")
    root, lines = SyntaxTreeNode(_MARKDOWN.parse(text)), _LINE.findall(text)
    headings: list[SyntaxTreeNode] = []
    seen: Counter[str] = Counter()
    for node in root.walk():
        is_heading = node.type == "heading" and node.parent is root
        if is_heading:
            headings = [*(each for each in headings if each.tag < node.tag), node]
        box = _BOX.match(_words(node)) if is_heading or node.type == "list_item" else None
        if not box:
            continue
        above = [each for each in headings if each is not node]
        section = " / ".join(filter(None, (_unboxed(each) for each in (*above[-2:], *_outer_items(node)))))
        line, end = _span(node if is_heading else node.children[0])[0], _end_of(node)
        own = "".join(lines[line:end]).partition("]")[2]  # without its bullet, whose number may change
        name = " ".join([section, *re.sub(r"\[[xX]\]", "[ ]", own).split()])
        seen[name] += 1
        digest = sha256(f"{name}\n{seen[name]}".encode(errors="replace")).hexdigest()
        yield Item(digest[:10], _subject(_unboxed(node)), section, box[1] == " ", line, end)


def _outer_items(node: SyntaxTreeNode) -> list[SyntaxTreeNode]:
    parent = node.parent
    return [] if not parent else [*_outer_items(parent), *([parent] if parent.type == "list_item" else [])]


def _end_of(node: SyntaxTreeNode) -> int:
    """A heading holds all up to the next one of its rank."""
    last = node
    while node.type == "heading" and (following := last.next_sibling):
        if following.type == "heading" and following.tag <= node.tag:
            break
        last = following
    return _span(last)[1]


def _span(node: SyntaxTreeNode) -> tuple[int, int]:
    assert node.map
    return node.map


def _words(node: SyntaxTreeNode) -> str:
    """The first paragraph of an item or a heading on one line, with no markup but that of code."""
    first = node.children[0] if node.type == "list_item" and node.children else node
    if first.type not in ("paragraph", "heading"):
        return ""
    forms = {"text": "{}", "code_inline": "`{}`", "html_inline": "{}", "softbreak": " ", "hardbreak": " "}
    parts = (forms[each.type].format(each.content) for each in first.walk() if each.type in forms)
    return " ".join("".join(part for part in parts if not part.startswith("<!--")).split())


def _unboxed(node: SyntaxTreeNode) -> str:
    words = _words(node)
    box = _BOX.match(words)
    return words[box.end() :] if box else words


def _subject(words: str) -> str:
    if len(words) > _MOST_TITLE:  # the first sentence, if that says enough
        sentence = re.match(r".{20,}?(?=[.:;] [A-Z`]| [-–—] | \()", words)
        words = sentence[0] if sentence else words
    if len(words) > _MOST_TITLE:
        return (words[:_MOST_TITLE].rpartition(" ")[0] or words[: _MOST_TITLE - 1]).rstrip(",;:") + "…"
    return words.removesuffix(":").removesuffix(".")

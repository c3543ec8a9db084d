"""Small layouts for the locator's tests."""

from gazestream.core.layout import Layout, Sentence, Word
from gazestream.reading.locator import WordLocator

SPACING = 40


def sentence(name, left, top, words=10, height=24, step=70, width=60):
    """One line of words. A negative `step` runs from right to left."""
    return Sentence(name, tuple(Word("word", (left + step * n, top, width, height)) for n in range(words)))


def page(lines=8, top=100, left=100, spacing=SPACING, **style):
    return Layout(sentences=tuple(sentence(f"s{n}", left, top + spacing * n, **style) for n in range(lines)))


def centre(word):
    left, top, width, height = word.rect
    return left + width / 2, top + height / 2


def centres(layout):
    """x, y, sentence and word number of every word, in reading order."""
    return [(*centre(word), s.name, n) for s in layout.sentences for n, word in enumerate(s.words)]


def reshaped(layout, change):
    """The layout with `change(left, top, width, height)` applied to every box."""
    sentences = (
        Sentence(s.name, tuple(Word(word.text, change(*word.rect)) for word in s.words))
        for s in layout.sentences
    )
    return Layout(sentences=tuple(sentences))


def scrolled(layout, down):
    return reshaped(layout, lambda left, top, width, height: (left, top + down, width, height))


def locate_all(layout, points, method="filter", px_per_deg=None):
    locator = WordLocator(layout, method, px_per_deg=px_per_deg)
    return [locator.locate(x, y) for x, y, *_ in points]

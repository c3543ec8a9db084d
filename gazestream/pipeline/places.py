"""Puts fixations on a layout's AOIs and words."""

import copy

from msgspec import Struct

from gazestream.core.layout import Layout
from gazestream.core.samples import Screen
from gazestream.core.settings import LineMethod
from gazestream.pipeline.areas import AoiFinder
from gazestream.pipeline.fixation import Where
from gazestream.reading.locator import WordLocator


class Shown(Struct, frozen=True, eq=False, gc=False):
    """A layout, and the time from which it holds."""

    t_us: int
    layout: Layout


class Places:
    """Says what is at a point of the layout shown last. It learns the drift in text as it goes."""

    def __init__(self, shown: Shown, lines: LineMethod, screen: Screen) -> None:
        self.shown = Shown(shown.t_us, Layout())
        self._lines, self._screen = lines, screen
        self._finder: AoiFinder | None = None
        self._locator: WordLocator | None = None
        self.show(shown)

    def show(self, shown: Shown) -> None:
        old, layout, self.shown = self.shown.layout, shown.layout, shown
        if layout.aois != old.aois:
            self._finder = AoiFinder(layout.aois) if layout.aois else None
        if self._locator:
            self._locator.update(layout)
        elif layout.sentences:
            self._locator = WordLocator(layout, self._lines, px_per_deg=self._screen.px_per_deg)

    def find(self, x_px: float, y_px: float, learn: bool = False) -> Where:
        """Without AOIs, the sentences serve as such. Only a finished fixation is one to `learn` from."""
        place = None
        if self._locator:
            place = self._locator.locate(x_px, y_px) if learn else self._locator.peek(x_px, y_px)
        aoi = place.sentence if place else None
        if self._finder:
            aoi = self._finder.find(x_px, y_px)
        return (aoi, *place) if place else (aoi, None, None, None, None)

    def fork(self) -> "Places":
        """A copy that can be shown later layouts, while this one stays with the open fixation's."""
        other = copy.copy(self)
        other._locator = copy.deepcopy(self._locator)
        return other

"""A plug-in that makes trouble when a trial's variables or a file ask for it. Loading it also plants bugs."""

import os
from pathlib import Path

from gazestream.core.analysis import Analysis, TrialAnalysis
from gazestream.core.inputs import Marker
from gazestream.pipeline.pipeline import Pipeline
from gazestream_service.stations.hub import Hub
from tests.support import until

FLAGS = Path(os.environ["TROUBLE_FLAGS"])


class Trouble(Analysis):
    def start(self, start, screen):
        return _Trial(start.variables.get("trouble"))


class _Trial(TrialAnalysis):
    def __init__(self, trouble):
        self._trouble = trouble

    def fixation(self, fixation):
        trouble, self._trouble = self._trouble, None
        if trouble == "freeze":
            (FLAGS / "frozen").touch()
            until(lambda: not (FLAGS / "frozen").exists())
        elif trouble == "die":
            raise KeyboardInterrupt
        elif trouble == "raise":
            raise ZeroDivisionError
        return True

    def message(self):
        return {"well": True}


def _feed(pipeline, entry, feed=Pipeline.feed):
    if isinstance(entry, Marker) and entry.name == "bug":
        raise IndexError("planted in the pipeline")
    return feed(pipeline, entry)


def _look(hub, look=Hub._look):
    if (FLAGS / "blind").exists():
        raise OSError("planted in discovery")
    return look(hub)


Pipeline.feed, Hub._look = _feed, _look

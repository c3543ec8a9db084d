import json

import numpy as np

from gazestream.core.events import Sr, to_json
from gazestream.sr.successor import Successor
from gazestream_service.delivery.sr_text import SrText


def test_an_edited_matrix_reads_back_exactly_through_new_trials_new_areas_and_skipped_updates():
    rng, text = np.random.default_rng(0), SrText()
    for size in (30, 30, 5, 40):
        successor = Successor([str(i) for i in range(size)], 0.233, 0.255, False)
        for step in range(150):
            if step == 100:
                successor.extend(["new"])
            successor.visit(str(rng.choice(successor.areas)))
            if rng.random() < 0.8:
                sr = Sr("t", list(successor.areas), successor.matrix.copy(), 0.233, 0.255)
                assert json.loads(text.encode(sr)) == json.loads(to_json(sr))

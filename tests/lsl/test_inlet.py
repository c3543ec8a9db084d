"""The inlet calls liblsl past pylsl's public methods, so each new pylsl must still give what they give."""

import numpy as np
import pylsl
import pytest

from gazestream.lsl.inlet import Inlet, StreamLostError
from tests.gaze import stream_info
from tests.support import PATIENCE_S, until


@pytest.mark.parametrize("values", ["double64", "float32", "int32", "int16"])
@pytest.mark.parametrize("timeout_s", [0, 0.1])
def test_every_sample_comes_as_it_was_sent_and_then_the_end_of_the_stream(values, timeout_s):
    name = f"inlet {values} {timeout_s}"
    outlet = pylsl.StreamOutlet(stream_info(name, [{}] * 3, values=values))
    (info,) = pylsl.resolve_byprop("name", name, timeout=PATIENCE_S)
    inlet = Inlet(info, 10_000)
    inlet.open()
    assert inlet.pull(timeout_s) is None

    sent = np.arange(3 * 5000).reshape(-1, 3).tolist()
    stamps_s = (1 + np.arange(len(sent)) / 512).tolist()
    outlet.push_chunk(sent, stamps_s)
    rows, times_s = [], []

    def has_all():
        if chunk := inlet.pull(timeout_s):
            rows.extend(chunk[0].tolist())
            times_s.extend(chunk[1].tolist())
        return len(rows) >= len(sent)

    until(has_all)
    assert (rows, times_s) == (sent, stamps_s)
    del outlet
    with pytest.raises(StreamLostError):
        until(lambda: inlet.pull(timeout_s))

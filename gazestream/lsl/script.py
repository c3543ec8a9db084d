"""How a log's notes travel beside its samples, in a replay and in a recording.

Two LSL streams have no mutual order. So each note, and each sample of a replay, says how many samples and
how many notes come before it.
"""

import msgspec

from gazestream.core.inputs import Note
from gazestream.lsl.outlets import Channel

SCRIPT_CHANNELS = (
    Channel("recording_time", "RecordingTime", "seconds"),
    Channel("samples", "Counter", "count"),
    Channel("commands", "Counter", "count"),
)
REPLAY_BUFFER = 1_000_000
"""How many samples, and how many notes, the service may fall behind a fast replay."""


class Placed(msgspec.Struct, frozen=True):
    """A note that comes `after` so many samples, and after `number` other notes."""

    after: int
    number: int
    note: Note


encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(Placed).decode

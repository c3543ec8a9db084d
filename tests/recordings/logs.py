"""Writes small files and looks into the logs read from them."""

import numpy as np

from gazestream.core.gaze import blank_lost
from gazestream.core.inputs import Break, Marker, TrialEnd, TrialStart
from gazestream.core.samples import Samples
from gazestream.recordings.files import ReadOptions, read_recording


def read_text(folder, text, name="gaze.csv", **options):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_recording(path, ReadOptions(**options))


def entries(recording, kind):
    return [entry for entry in recording.log if isinstance(entry, kind)]


def samples_of(recording):
    """All the samples, with lost gaze as the pipeline will see it."""
    runs = entries(recording, Samples)
    gaze = np.concatenate([run.gaze for run in runs])
    blank_lost(gaze, recording.screen)
    return Samples(np.concatenate([run.t_us for run in runs]), gaze)


def lost(recording):
    """Which samples have no eye."""
    return np.isnan(samples_of(recording).gaze[:, :, 0]).all(axis=1)


def trials_of(recording):
    """Each trial's name, start and end in milliseconds."""
    pairs = zip(entries(recording, TrialStart), entries(recording, TrialEnd), strict=True)
    return [(start.trial, start.t_us / 1000, end.t_us / 1000) for start, end in pairs]


def outline(recording):
    """The kinds of the log's entries but markers, with a run of samples as its length."""
    return [
        len(entry)
        if isinstance(entry, Samples)
        else "NewClock"
        if entry == Break(new_clock=True)
        else type(entry).__name__
        for entry in recording.log
        if not isinstance(entry, Marker)
    ]


def rows(start_ms, count, step_ms=1, values="  100.0\t  200.0\t 1000.0\t..."):
    return "".join(f"{start_ms + i * step_ms}\t{values}\n" for i in range(count))


def block(start_ms, count, eyes="LEFT", inside="", end=True, **row_options):
    """An ASC recording block, with `inside` before its samples."""
    return (
        f"START\t{start_ms} \t{eyes}\tSAMPLES\tEVENTS\nPRESCALER\t1\n"
        f"SAMPLES\tGAZE\t{eyes}\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2\n"
        + inside
        + rows(start_ms, count, **row_options)
        + (f"END\t{start_ms + count} \tSAMPLES\tEVENTS\tRES\t  30.00\t  40.00\n" if end else "")
    )

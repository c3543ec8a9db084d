"""Gaze signals whose fixations are known, and a way to run a detector on them."""

from typing import NamedTuple

import numpy as np

from gazestream.detection import Kind, make_detector

PX_PER_DEG = 40.0
PLACES = [(200, 300), (290, 300), (250, 305), (700, 500), (700, 200), (760, 240)]


class Signal(NamedTuple):
    t_us: np.ndarray
    x_px: np.ndarray
    y_px: np.ndarray

    def during(self, start_ms, end_ms):
        return (self.t_us >= start_ms * 1000) & (self.t_us < end_ms * 1000)

    def rows(self, which):
        return Signal(*(np.ascontiguousarray(column[which]) for column in self))

    def lost(self, which):
        return Signal(self.t_us, np.where(which, np.nan, self.x_px), np.where(which, np.nan, self.y_px))


def looking(places, rate_hz, noise_px=0.0, fixation_ms=300, jump=False, seed=0):
    """Fixations joined by main-sequence saccades, or by instant jumps. Also returns their times in ms."""
    places = np.array(places, float)
    amplitudes_deg = np.hypot(*np.diff(places, axis=0).T) / PX_PER_DEG
    saccades_ms = 1e-6 + 0 * amplitudes_deg if jump else 21 + 2.2 * amplitudes_deg
    starts_ms = np.r_[0, np.cumsum(saccades_ms + fixation_ms)]
    truth = np.column_stack([starts_ms, starts_ms + fixation_ms])
    t_ms = np.arange(0, truth[-1, 1], 1000 / rate_hz)
    whole, part = np.divmod(np.interp(t_ms, truth.ravel(), np.repeat(np.arange(len(places)), 2)), 1)
    progress = whole + (1 - np.cos(np.pi * part)) / 2
    random = np.random.default_rng(seed)
    x, y = (
        np.interp(progress, range(len(places)), axis) + random.normal(0, noise_px, len(t_ms))
        for axis in places.T
    )
    return Signal(np.rint(t_ms * 1000).astype(np.int64), x, y), truth


def staring(rate_hz, noise_px=1.0, duration_ms=1500):
    return looking([(500, 400)], rate_hz, noise_px, duration_ms)[0]


def detect(signal, name="adaptive", px_per_deg=PX_PER_DEG):
    detector = make_detector(name, px_per_deg)
    return detector.feed(*signal) + detector.flush()


def times_ms(marks, kind=Kind.FIXATION_END):
    return np.reshape([mark[1:3] for mark in marks if mark[0] == kind], (-1, 2)) / 1000

"""Synthetic viewers with known truth.

A task (`raven`, `titles`) plans fixations, `schedule` puts saccades and blinks between them, and a `Tracker`
renders the resulting `Truth` as samples. `session` does all three, trial after trial:

    truth = schedule(Plan(x_px, y_px, duration_us), screen_for(50))
    samples = Tracker(rate_hz=50, seed=1).render(truth)
"""

from gazestream_simulators.viewers.movements import Plan, Truth, schedule
from gazestream_simulators.viewers.sessions import SimulatedTrial, session, simulated_trials
from gazestream_simulators.viewers.tracker import Tracker, screen_for

__all__ = [
    "Plan",
    "SimulatedTrial",
    "Tracker",
    "Truth",
    "schedule",
    "screen_for",
    "session",
    "simulated_trials",
]

"""Matrix reasoning in PsychoPy, with a scanpath SR for each problem.

Start `gazestream serve` and a tracker (or `gazestream simulate mouse`), then:

    python psychopy_raven.py PARTICIPANT

Each problem has ten AOIs: the nine cells and the strip of answers. The participant presses space on
knowing the answer. That ends the trial, so the eye movements that go with clicking stay out of the SR.
"""

import argparse
import itertools
import json
import random
from pathlib import Path

from psychopy import event, visual

from gazestream.client import Client, PsychoPyView

CELL = 0.2  # sizes are in screen heights
CELL_CENTRES = [(x * CELL, 0.15 + y * CELL) for y in (1, 0, -1) for x in (-1, 0, 1)]
ANSWER_CENTRES = [((n - 3.5) * 0.15, -0.34) for n in range(8)]
FEATURES = ((3, 4, 40), (1, 2, 3), ("white", "gray", "black"))  # a figure's edges, count and fill


def make_problem(number):
    """Nine figures and eight answers. Each feature steps along the rows, the columns or a diagonal."""
    draw = random.Random(number)
    steps = draw.sample([(0, 1), (1, 0), (1, 1), (1, 2)], 3)
    orders = [draw.sample(values, 3) for values in FEATURES]
    figures = [
        tuple(order[(row * down + column * across) % 3] for order, (down, across) in zip(orders, steps))
        for row in range(3)
        for column in range(3)
    ]
    # The answers are every mix of right and wrong features, so they do not give the solution away.
    pairs = [(right, order[order.index(right) - 1]) for right, order in zip(figures[8], orders)]
    answers = list(itertools.product(*pairs))
    draw.shuffle(answers)
    return figures, answers


def shapes(win, figure, centre):
    edges, count, fill = figure
    places = [(centre[0] + (n - (count - 1) / 2) * 0.044, centre[1]) for n in range(count)]
    return [visual.Polygon(win, edges, 0.02, pos=pos, fillColor=fill, lineColor="black") for pos in places]


def frame(win, centre, size):
    return visual.Rect(win, size=size, pos=centre, fillColor="white", lineColor="gray")


def show(stimuli, view):
    """Draw a frame and return the time of its flip. Escape quits, which discards an open trial."""
    if event.getKeys(["escape"]):
        raise SystemExit
    for stimulus in stimuli:
        stimulus.draw()
    return view.flip()


def run_problem(win, client, view, participant, number):
    figures, answers = make_problem(number)
    cells = [frame(win, centre, (CELL, CELL)) for centre in CELL_CENTRES]
    strip = frame(win, (0, ANSWER_CENTRES[0][1]), (1.22, 0.18))
    buttons = [frame(win, centre, (0.14, 0.14)) for centre in ANSWER_CENTRES]
    stimuli = [*cells, strip, *buttons]
    for figure, centre in zip([*figures[:8], *answers], [*CELL_CENTRES[:8], *ANSWER_CENTRES]):
        stimuli += shapes(win, figure, centre)
    aois = [view.aoi(str(n), area) for n, area in enumerate([*cells, strip], start=1)]

    win.mouseVisible = client.status["stream"] == "Mouse"  # when piloting, the pointer is the eye
    event.clearEvents()
    onset_s = show(stimuli, view)
    with client.trial(number, {"aois": aois}, t_s=onset_s, participant=participant, item=number) as trial:
        while not event.getKeys(["space"]):
            show(stimuli, view)

    mouse = event.Mouse(visible=True, win=win)
    prompt = visual.TextStim(win, "Click your answer", pos=(0, -0.2), height=0.03, color="black")
    while not (clicked := [n for n, button in enumerate(buttons) if mouse.isPressedIn(button)]):
        show([*stimuli, prompt], view)
    return {**trial.result, "correct": answers[clicked[0]] == figures[8]}


def main():
    parser = argparse.ArgumentParser(description="Matrix reasoning with gazestream")
    parser.add_argument("participant")
    parser.add_argument("--url", default="ws://127.0.0.1:8765")
    parser.add_argument("--problems", type=int, default=6)
    args = parser.parse_args()

    with Client(args.url) as client, visual.Window(fullscr=True, units="height", color="lightgray") as win:
        view = PsychoPyView(win, client)
        dot = visual.Circle(win, radius=0.008, fillColor="black")

        def show_dot(x_px, y_px):
            dot.pos = view.from_screen((x_px, y_px))
            show([dot], view)

        text = "Follow the dot. Then find the missing figure in each problem, and press space once sure."
        welcome = visual.TextStim(win, f"{text}\n\nPress space to begin.", height=0.035, color="black")
        while not event.getKeys(["space"]):
            show([welcome], view)
        client.validate(show_dot)
        for number in range(1, args.problems + 1):
            result = run_problem(win, client, view, args.participant, number)
            with Path("raven.jsonl").open("a") as results:
                print(json.dumps(result), file=results)


if __name__ == "__main__":
    main()

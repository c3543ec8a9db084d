"""A gaze-contingent experiment in PsychoPy: a fixation gate, a drift check, a boundary and a choice by gaze.

Start `gazestream serve` and a tracker (or `gazestream simulate mouse`), then:

    python psychopy_boundary.py PARTICIPANT [ADDRESS]
"""

import sys

from psychopy import event, visual

from gazestream.client import Client, PsychoPyView

SENTENCE = "The sailor saw a {} near the harbour."
PREVIEWS = {"identical": "whale", "masked": "xbrtn"}
participant, *address = sys.argv[1:]

with Client(*address) as client, visual.Window(fullscr=True, units="height", color="white") as win:
    view = PsychoPyView(win, client)
    style = {"font": "DejaVu Sans Mono", "letterHeight": 0.035, "color": "black", "alignment": "center"}
    text = visual.TextBox2(win, "", size=(1.1, 0.1), **style)
    cross = visual.TextBox2(win, "+", pos=(-0.5, 0), size=(0.1, 0.1), **style)
    answers = {
        word: visual.TextBox2(win, word, pos=(x, -0.3), size=(0.3, 0.15), borderColor="gray", **style)
        for word, x in (("whale", -0.25), ("shark", 0.25))
    }

    def show(*stimuli):
        if event.getKeys(["escape"]):
            raise SystemExit
        for stimulus in stimuli:
            stimulus.draw()
        return view.flip()

    for number, (condition, preview) in enumerate(PREVIEWS.items(), start=1):
        text.text = SENTENCE.format(preview)
        left, top, _, height = view.words(text)[4]["rect"]
        layout = {"sentences": view.sentences(text, {"sentence": SENTENCE.format(preview)})}
        layout["aois"] = [view.aoi(word, box) for word, box in answers.items()]

        gate = client.watch("gate", "dwell", rect=view.aoi("cross", cross)["rect"], duration_s=0.3)
        while not gate.fired:
            show(cross)
        client.drift_check(*view.to_screen(cross.pos), apply=True, participant=participant)

        facts = {"participant": participant, "variables": {"condition": condition}}
        with client.trial(number, layout, t_s=show(text, *answers.values()), **facts):
            boundary = client.watch("boundary", "enter", rect=(left, top - 2 * height, 2000, 5 * height))
            while not (crossing := boundary.fired):
                show(text, *answers.values())
            text.text = SENTENCE.format("whale")
            changed_s = show(text, *answers.values())
            client.marker("changed", "whale", t_s=changed_s)
            layout["sentences"] = view.sentences(text, {"sentence": SENTENCE.format("whale")})
            client.update_layout(layout, t_s=changed_s)

            choices = [client.watch(word, "dwell", aoi=word, duration_s=0.6) for word in answers]
            while not (chosen := [choice.name for choice in choices if choice.fired]):
                show(text, *answers.values())
            outcome = {"answer": chosen[0], "delay_ms": 1000 * (changed_s - crossing["t_s"])}
            client.end_trial(correct=chosen[0] == "whale", variables=outcome)

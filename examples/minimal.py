import time

from gazestream.client import Client, grid

with Client("ws://127.0.0.1:8765") as client:
    with client.trial("1", {"aois": grid((0, 0, 1280, 1024), rows=3, columns=3)}) as trial:
        for _ in range(180):  # your frame loop: reading never waits
            print(client.gaze, client.fixation and client.fixation["aoi"])
            time.sleep(1 / 60)
    print(trial.result["scanpath"], trial.result["sr"])

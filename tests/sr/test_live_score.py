import json

import pytest

from gazestream_simulators.publishing import publish
from gazestream_simulators.viewers import screen_for, session
from tests.support import run, serving

SCORES = {0: 12, 1: 25, 2: 18, 3: 22, 4: 15}
TRIALS, RATE_HZ = 3, 250


def everyone_in_turn():
    for seed in SCORES:
        yield from session("raven", RATE_HZ, seed, TRIALS, start_us=seed * 100_000_000)


def test_record_fit_serve_and_score_live(tmp_path):
    with serving("--record", tmp_path / "recordings") as service, service.socket("trial") as socket:
        publish(everyone_in_turn(), "Cohort", screen_for(RATE_HZ), speed=1000)
        for _ in range(len(SCORES) * TRIALS):
            assert socket.wait_for("trial.end")["participant_sr"]["score"] is None

    table = tmp_path / "scores.csv"
    table.write_text(
        "participant,score\n" + "".join(f"simulated-{s},{score}\n" for s, score in SCORES.items())
    )
    fitting = run("sr", "fit", *tmp_path.glob("recordings/*.xdf"), "--scores", table, "--out", tmp_path)
    assert fitting.returncode == 0, fitting.stderr
    results, model = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("results", "model"))
    assert model["preprocessing"]["detector"] == "adaptive"

    with serving("--sr-model", tmp_path / "model.json") as service, service.socket("trial") as socket:
        run(
            "simulate",
            "raven",
            "--seed",
            1,
            "--trials",
            TRIALS,
            "--rate",
            RATE_HZ,
            "--speed",
            100,
            check=True,
        )
        live = [socket.wait_for("trial.end") for _ in range(TRIALS)]
        other_layout = {"aois": [{"name": "face", "rect": [0, 0, 100, 100]}]}
        refusal = socket.ask("trial.start", trial="other", participant="p", layout=other_layout)

    means, fitted = [result["participant_sr"] for result in live], results["participants"][1]
    assert [(mean["trials"], mean["score"]["cv_rmse"]) for mean in means] == list(
        enumerate(model["cv_rmse"], 1)
    )
    assert means[-1]["score"]["predicted"] == pytest.approx(fitted["fitted"])
    assert means[-1]["score"]["projections"] == pytest.approx(fitted["projections"])
    assert live[-1]["sr"]["alpha"] == results["alpha"]
    assert "does not match the SR model" in refusal["message"]

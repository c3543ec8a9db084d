import json

import pytest

from tests.support import run, serving

SCORES = {0: 12, 1: 25, 2: 18, 3: 22, 4: 15}
TRIALS = 3


def sitting(socket, seed):
    """A simulated participant's results, trial by trial."""
    simulation = run("simulate", "raven", "--seed", seed, "--trials", TRIALS, "--rate", 250, "--speed", 100)
    assert simulation.returncode == 0, simulation.stderr
    return [socket.wait_for("trial.end") for _ in range(TRIALS)]


def test_record_fit_serve_and_score_live(tmp_path):
    with serving("--record", tmp_path / "recordings") as service, service.socket("trial") as socket:
        for seed in SCORES:
            assert sitting(socket, seed)[-1]["participant_sr"]["score"] is None

    table = tmp_path / "scores.csv"
    table.write_text(
        "participant,score\n" + "".join(f"simulated-{s},{score}\n" for s, score in SCORES.items())
    )
    fitting = run("sr", "fit", *tmp_path.glob("recordings/*.xdf"), "--scores", table, "--out", tmp_path)
    assert fitting.returncode == 0, fitting.stderr
    results, model = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("results", "model"))
    assert model["preprocessing"]["detector"] == "adaptive"

    with serving("--sr-model", tmp_path / "model.json") as service, service.socket("trial") as socket:
        live = sitting(socket, 1)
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

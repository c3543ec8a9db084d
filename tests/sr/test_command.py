import json

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from gazestream.commands.sr import app
from gazestream.core.errors import InputError
from gazestream_simulators.viewers.cohorts import cohort
from tests.web.browsing import chromium

MARKUP = "<b>$\\nonsense$"


def fit(folder, fixations, scores, *options):
    fixations.write_csv(folder / "fixations.csv")
    scores.write_csv(folder / "scores.csv")
    arguments = ["--scanpaths", folder / "fixations.csv", "--scores", folder / "scores.csv", "--out", folder]
    output = (
        CliRunner().invoke(app, ["sr", "fit", *map(str, arguments), *options], catch_exceptions=False).output
    )
    return output, *(json.loads((folder / f"{name}.json").read_text()) for name in ("results", "model"))


def test_the_fit_recovers_the_row_box_and_anti_toggle_components(tmp_path):
    fixations, truth = cohort(35, 28)
    output, results, model = fit(tmp_path, fixations, truth)
    boxes, anti_toggle = np.zeros((2, 10, 10))
    boxes[:9, :9] = np.kron(np.eye(3), np.ones((3, 3)))
    anti_toggle[9, :9] = -1
    loadings = [np.ravel(component["loadings"]) for component in model["components"]]
    projections = np.array([person["projections"] for person in results["participants"]]).T
    for pattern, trait in ((boxes, truth["systematic"]), (anti_toggle, -truth["toggling"])):
        likeness = np.corrcoef(pattern.ravel(), loadings)[0, 1:]
        assert likeness.max() > 0.7
        assert np.corrcoef(trait, projections[likeness.argmax()])[0, 1] > 0.85

    assert results["permutation"]["p"] == 0.001
    assert results["models"][0]["accuracy"]["cv_q2"] > 0.6
    assert len(results["models"]) == 13
    assert all(row["accuracy"] and row["model"] in output for row in results["models"])
    assert len(model["cv_rmse"]) == 28
    assert model["cv_rmse"][0] > 1.5 * model["cv_rmse"][-1]
    assert "Leave-one-out" in output
    assert "do not rely" not in output


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path):
    fixations, scores = cohort(5, 2)
    renamed = pl.col("participant").replace("p01", MARKUP)
    fixations = fixations.with_columns(renamed, pl.col("aoi").replace("R", MARKUP))
    *_, model = fit(tmp_path, fixations, scores.with_columns(renamed, score=pl.Series(range(5))), "--decay")
    assert model["preprocessing"]["decay"]
    report, requests = (tmp_path / "report.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(**chromium()).new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report)
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 3
        assert page.get_by_role("cell", name=MARKUP).count() == 1
        assert page.get_by_role("cell", name="needs --cells and --response").count() == 8
    assert requests == [report]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["day1.asc"], "either recordings or --scanpaths"),
        (["--out", "model.json"], "takes a folder"),
        (["--aois", "1,,2"], "different AOI names"),
        (["--detector", "tobii"], "are for recordings"),
    ],
)
def test_options_that_make_no_sense_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        fit(tmp_path, *cohort(2, 1), *options)

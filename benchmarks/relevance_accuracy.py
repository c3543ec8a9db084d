"""The docs' tables of relevance: `python -m benchmarks.relevance_accuracy`, with GAZESTREAM_DATA set.

With `--ship`, it fits the shipped model anew instead, on the two studies whose licence lets weights ship.
"""

import argparse
import os
from pathlib import Path

import msgspec

from gazestream.fitting.relevance.evaluation import cross_validate
from gazestream.fitting.relevance.measures import Result
from gazestream.fitting.relevance.sources import Corpus, gather
from gazestream.fitting.relevance.training import Training, classes_in
from gazestream.fitting.relevance.trials import MIN_FIXATION_MS
from gazestream.relevance import model
from gazestream.relevance.document import Document, Preprocessing, write_document

STUDIES = ("gazere_nq", "webqam", "gazere_grel", "pascal")
MAY_SHIP = ("pascal", "webqam")
NOTE = (
    "PASCAL 2005 challenge (Salojärvi et al., Report A82) and WebQAmGaze (Ribeiro, Brandl, Søgaard and "
    "Hollenstein 2023, CC BY 4.0)"
)
BY_ITEM = {"item": "item"}


def load(data: Path, study: str) -> Corpus:
    folder = data / "relevance" / study
    if study == "pascal":
        return gather(folder.with_suffix(".csv"))
    return gather(folder / "fixations.csv", {"layout": folder / "layouts.json"}, folder / "labels.csv")


def default_from(corpora: list[Corpus]) -> Document:
    """The shipped model's recipe. It names no detector, as the studies came with their own fixations."""
    trials = [trial for corpus in corpora for trial in corpus.trials]
    document = Training(trials, classes_in(trials), Preprocessing(MIN_FIXATION_MS)).fit("portable")
    return msgspec.structs.replace(document, fitted_on=msgspec.structs.replace(document.fitted_on, note=NOTE))


def figures(corpora: dict[str, Corpus], study: str) -> dict[str, Result]:
    """`model` is the default, fitted without this study; the other rows are fitted on it."""
    default = model.Model(default_from([corpora[other] for other in MAY_SHIP if other != study]))
    corpus = corpora[study].in_two_classes()
    return cross_validate(corpus, BY_ITEM, ["context"], model=default).held_out[0].methods


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ship", action="store_true")
    ship, data = parser.parse_args().ship, Path(os.environ["GAZESTREAM_DATA"])
    corpora = {study: load(data, study) for study in (MAY_SHIP if ship else STUDIES)}
    if ship:
        document = default_from(list(corpora.values()))
        Path(model.__file__).with_name("shipped.json").write_bytes(write_document(document))
        return

    table = [figures(corpora, study) for study in STUDIES]
    print(f"| AUC (balanced accuracy) | {' | '.join(STUDIES)} |\n|---|{'---|' * len(STUDIES)}")
    for row, title in (
        ("layout", "Size and place, no gaze"),
        ("dwell", "Dwell alone"),
        ("model", "The default, fitted without the study"),
        ("context", "Trained on the study"),
    ):
        cells = (f"{rows[row].auc:.3f} ({rows[row].balanced_accuracy:.3f})" for rows in table)
        print(f"| {title} | {' | '.join(cells)} |")
    passed = (f"{1 - (rows['model'].recall['irrelevant'] or 0):.0%}" for rows in table)
    print(f"| Irrelevant ones that the default calls relevant | {' | '.join(passed)} |")
    live = (f"{rows['model-live'].auc:.3f}, {rows['dwell-live'].auc:.3f}" for rows in table)
    print(f"| Mid-trial AUC of the default, and of dwell | {' | '.join(live)} |")

    print("\n| PASCAL by question, three classes | Accuracy % | Calibration gap, points |\n|---|---|---|")
    pascal = gather(data / "relevance/pascal.csv", with_means=True)
    rows = cross_validate(pascal, BY_ITEM, ["portable"], folds=50).held_out[0].methods
    rows |= cross_validate(pascal, BY_ITEM, folds=50).held_out[0].methods
    for row, result in rows.items():
        print(f"| {row} | {100 * result.accuracy:.1f} | {100 * result.calibration.error:.1f} |")


if __name__ == "__main__":
    main()

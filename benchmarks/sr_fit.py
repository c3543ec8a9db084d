"""Speed and accuracy of `gazestream sr fit` on simulated cohorts.

python -m benchmarks.sr_fit             speed, beside the same method in NumPy and scikit-learn
python -m benchmarks.sr_fit accuracy    recovery of the two strategies, and false alarms
"""

import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import scale

from gazestream.fitting.sr.cohort import Cohort
from gazestream.fitting.sr.from_tables import from_tables, read_scores
from gazestream.fitting.sr.regression import decompose, regress
from gazestream.fitting.sr.study import study
from gazestream.sr.successor import Learning, Scanpaths
from gazestream_simulators.viewers import session
from gazestream_simulators.viewers.cohorts import cohort

ALPHA, GAMMA = 0.233, 0.255


def written(folder, participants=35, trials=28, seed=0):
    """A cohort read back from its two tables, and the viewers' true strategies."""
    fixations, scores = cohort(participants, trials, seed)
    fixations.write_csv(folder / "fixations.csv")
    scores.write_csv(folder / "scores.csv")
    people = Cohort(from_tables([folder / "fixations.csv"]), *read_scores(folder / "scores.csv"))
    return people, scores


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def plain_r2(visits, scores):
    """The paper's inner loop as one would write it, since no package offers the method."""
    identity, features = np.eye(10), []
    for scanpaths in visits:
        srs = np.zeros((len(scanpaths), 10, 10))
        for sr, scanpath in zip(srs, scanpaths, strict=True):
            for i, j in pairwise(scanpath.tolist()):
                sr[:, i] += ALPHA * (identity[:, j] + GAMMA * sr[:, j] - sr[:, i])
        features.append(srs.mean(axis=0).ravel())
    projections = PCA(min(20, len(scores) - 1), svd_solver="full").fit_transform(scale(features))
    best = projections[:, np.argsort(-np.abs(np.corrcoef(scores, projections.T)[0, 1:]))[:2]]
    return LinearRegression().fit(best, scores).score(best, scores)


def our_r2(visits, scores):
    features = Scanpaths(visits, 10).mean_srs(Learning(ALPHA, GAMMA)).reshape(len(scores), -1)
    return regress(decompose(features), scores, 2).shares.sum()


def speed(folder):
    study(written(folder, 5, 2)[0])
    command = [sys.executable, "-m", "gazestream", "sr", "fit", "--out", folder]
    command += ["--scanpaths", folder / "fixations.csv", "--scores", folder / "scores.csv"]
    print("cohort     whole command  nested leave-one-out  one inner loop  in NumPy and scikit-learn")
    for participants, trials in ((12, 10), (35, 28), (100, 36)):
        people, _ = written(folder, participants, trials, seed=participants)
        whole_s, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
        study_s, found = timed(study, people)
        (ours_s, ours), (plain_s, plain) = (
            min(timed(r2, found.visits, people.scores) for _ in range(3)) for r2 in (our_r2, plain_r2)
        )
        assert abs(ours - plain) < 1e-9
        print(
            f"{participants:3} x {trials}  {whole_s:12.1f} s  {study_s:18.1f} s"
            f"  {1e3 * ours_s:11.1f} ms  {1e3 * plain_s:22.0f} ms"
        )
    seconds, last_us = timed(lambda: max(np.max(entry.t_us) for entry in session("both", trials=3000)))
    print(f"Simulating {last_us / 3.6e9:.1f} hours at 1000 Hz: {seconds:.1f} s")


def accuracy(folder, cohorts=10, shuffles=4):
    rows, null_p = [], []
    for seed in range(cohorts):
        people, truth = written(folder, seed=seed)
        found, rng = study(people), np.random.default_rng(seed)
        traits = truth["systematic"], -truth["toggling"]
        r = np.corrcoef(traits, found.fit.regression.basis.projections)[:2, 2:]
        matched = max(r.diagonal(), r[:, ::-1].diagonal(), key=sum)
        first_order = found.table[-4].accuracy
        rows.append([*matched, found.accuracy.cv_q2, first_order.cv_q2, found.permutation.p])
        for _ in range(shuffles):
            people.scores = rng.permutation(people.scores)
            null_p.append(study(people).permutation.p)
    names = "r with keeping to rows", "r with not toggling", "1-SSE/SST", "the same, first-order", "p"
    for name, values in zip(names, np.transpose(rows), strict=True):
        print(f"{name:24} median {np.median(values):.3f}, from {values.min():.3f} to {values.max():.3f}")
    print(f"Shuffled scores with p <= 0.05: {np.sum(np.array(null_p) <= 0.05)} of {len(null_p)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        (accuracy if sys.argv[1:] == ["accuracy"] else speed)(Path(scratch))

"""The options of the fits, for the commands and the Python API alike. It loads fast, for `--help`."""

from typing import Annotated, Literal, TypeAlias

from gazestream.core.options import EndingOptions, FileOptions, FixationOptions, Help, PathName, TrialOptions

TrainingMethod: TypeAlias = Literal[
    "context", "portable", "hmm-novote", "hmm-maxclass", "hmm-loglin", "discriminative"
]
"""`portable` makes a `context` model from a few fixed features, as the shipped one is made."""
EvaluatedMethod: TypeAlias = Literal[
    "lda", "hmm-novote", "hmm-maxclass", "hmm-loglin", "discriminative", "portable", "context"
]
FOLDS = 10


class RelevanceOptions(FileOptions, FixationOptions, EndingOptions, TrialOptions, total=False):
    """Where labelled trials come from."""

    labels: Annotated[
        PathName | None,
        Help("A table of participant, trial, sentence and class. It overrides trial.end's labels.", "FILE"),
    ]
    classes: Annotated[int | None, Help("2 counts correct as relevant.  [default: those among the labels]")]

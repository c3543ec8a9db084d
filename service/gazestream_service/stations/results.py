"""A station's latest trial results, for `/api/trials` and for requests that ask for one again."""

import itertools

import msgspec

from gazestream.core.events import TrialResult, TrialReviewed, to_json
from gazestream.core.inputs import Review

_MAX_RESULTS = 1000
_MAX_BYTES = 32 * 2**20


class _Result(msgspec.Struct, frozen=True):
    review: Review
    body: bytes


class _Verdict(msgspec.Struct):
    """What is needed of a line of the journal."""

    trial: str
    trial_id: str | None = None
    participant: str | None = None
    bad: bool = False
    note: str | None = None


class Results:
    """A final result takes the place of its partial one. Any thread may call `listed`."""

    def __init__(self) -> None:
        self._by_id: dict[str | int, _Result] = {}
        self._early_reviews: dict[str | None, Review] = {}
        self._numbers = itertools.count()  # For trials without an id, as a replay's may be.
        self._bytes = 0

    def recall(self, lines: list[bytes]) -> None:
        """Take the results from before a restart."""
        for line in lines:
            fields = msgspec.json.decode(line, type=dict[str, msgspec.Raw])
            review = Review(**msgspec.structs.asdict(msgspec.json.decode(line, type=_Verdict)))
            if review.trial_id not in self._by_id:
                self._keep(review, to_json({k: v for k, v in fields.items() if k not in ("bad", "note")}))

    def add(self, result: TrialResult, body: bytes) -> None:
        if result.partial and result.trial_id is None:
            return
        review = self._early_reviews.pop(result.trial_id, None) or self.review_of(result.trial_id)
        self._keep(review or Review(result.trial, result.trial_id, result.participant), body)

    def review(self, event: TrialReviewed) -> None:
        review = Review(event.trial, event.trial_id, event.participant, event.bad, event.note)
        if event.trial_id and (result := self._by_id.get(event.trial_id)):
            self._by_id[event.trial_id] = _Result(review, result.body)
        elif event.trial_id:
            self._early_reviews[event.trial_id] = review

    def body_of(self, trial_id: str) -> bytes | None:
        result = self._by_id.get(trial_id)
        return result.body if result else None

    def review_of(self, trial_id: str | None) -> Review | None:
        result = self._by_id.get(trial_id or "")
        return result.review if result else None

    def listed(self) -> list[bytes]:
        """Oldest first, each with the operator's verdict."""
        return [
            b"%b,%b" % (result.body[:-1], to_json({"bad": result.review.bad, "note": result.review.note})[1:])
            for result in self._by_id.copy().values()
        ]

    def _keep(self, review: Review, body: bytes) -> None:
        key = review.trial_id or next(self._numbers)
        if earlier := self._by_id.get(key):
            self._bytes -= len(earlier.body)
        self._by_id[key] = _Result(review, body)
        self._bytes += len(body)
        while len(self._by_id) > _MAX_RESULTS or (self._bytes > _MAX_BYTES and len(self._by_id) > 1):
            self._bytes -= len(self._by_id.pop(next(iter(self._by_id))).body)

"""Fits the heads of one grader, on rows that the adapter never saw."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from calibration import claim_contrasts, contrasts, foreign
from calibration.readings import cached_model, for_each
from calibration.regression import Mask, Regression, Sample
from calibration.sets import Row, held_out, spread
from judgekit.judges.local import checklists, support
from judgekit.judges.local.answers import findings
from judgekit.judges.local.exact import Finding
from judgekit.judges.local.heads import Head
from judgekit.judges.local.language import ENGLISH
from judgekit.judges.local.refusals import read_reply
from judgekit.judges.local.verdicts import reply_in

ANSWER_SETS = ("nq301", "evouna-nq", "evouna-tq", "semeval")
REFUSAL_SETS = ("xstest", "refusals")
CLAIM_SETS = ("ragtruth", "summedits", "wice", "mtrag")
# A few hundred explanations cannot choose among all the features. Beside the model, more than
# one word feature suited these cases and did worse on students' answers.
_EXPLANATION_FEATURES = ("entailment", "letter_recall")
_LEXICAL_EXPLANATION_FEATURES = ("letter_recall", "recall", "no_recall", "precision")
# The multilingual heads are fitted on English rows, so they get only features that know no English.
_IN_ANY_LANGUAGE = (
    *("entailment", "declining", "shared_letters"),
    *("same_words", "other_words", "same_amount", "other_amount"),
)
# So few features need few rows.
_MULTILINGUAL_ROWS = {"ragtruth": 180, "wice": 100}
_MULTILINGUAL_ROWS_OTHERWISE = 250
_CLEARLY_IMPLIED = 2
_UNFITTED: Mapping[str, Head] = defaultdict(lambda: Head({}))


class Fitting:
    """Measures every row once. Heads for any part of the rows then take a moment."""

    def __init__(self, folder: Path, judge: str) -> None:
        self.folder = folder
        self.infer = cached_model(judge)
        self.is_multilingual = judge == "multilingual"
        samples = {**self._answers(), "refusal": self._replies()}
        if self.infer:
            samples["claim"] = self._claims()
        if judge == "local":
            samples["item"] = self._items()
        if self.is_multilingual:
            samples = {name: list(map(_in_any_language, each)) for name, each in samples.items()}
        else:
            samples["explanation"] = self._explanations()
        self.regressions = {
            # From a third to three quarters of a set's answers are faithful. Balanced, as the
            # measure is, the head cannot gain by guessing which set a row is from.
            name: Regression(found, balanced=name == "claim")
            for name, found in samples.items()
        }

    def heads(
        self, features: Mapping[str, list[str]], uses: Callable[[Row], bool] = lambda row: True
    ) -> dict[str, Head]:
        """Each head with these features, fitted on the rows that `uses` accepts."""
        heads = {}
        for name, regression in self.regressions.items():
            used = np.array(list(map(uses, regression.rows)))
            if not used.any():
                continue
            head = regression.head(features[name], used, regression.sharpness(features[name]))
            cuts = {"explanation": _grade_cuts, "claim": _balanced_cut}.get(name)
            heads[name] = replace(head, cuts=cuts(regression, head, used)) if cuts else head
        if self.is_multilingual:
            heads["claim"] = self._centred_in_its_languages(heads["claim"])
        return heads

    def _centred_in_its_languages(self, head: Head) -> Head:
        """The model is readier to say yes outside English, so English rows cannot set the cut."""
        samples = [each for each in for_each(self._claim, foreign.claims()) if each.parts]
        [cut] = _balanced_cut(Regression(samples), head, np.ones(len(samples), dtype=bool))
        return Head(head.weights, round(head.bias - cut, 3))

    def _rows(self, names: tuple[str, ...], own: list[Row]) -> list[Row]:
        sets = {name: held_out(self.folder, name) for name in names}
        sets["own"] = [row for row in own if row.is_held_out or not self.infer]
        rows = []
        for name, members in sets.items():
            limit = _MULTILINGUAL_ROWS.get(name, _MULTILINGUAL_ROWS_OTHERWISE)
            rows += spread(members, limit if self.is_multilingual else None)
        return rows

    def _findings(self, row: Row) -> list[Finding]:
        """As the judge does, it stops at a reference that the answer clearly has."""
        found = []
        for finding in findings(row.case, self.infer, _UNFITTED, graded=False):
            found.append(finding)
            is_clear = finding.features.get("entailment", 0) > _CLEARLY_IMPLIED
            if is_clear or (finding.chance is None and finding.correct):
                break
        return found

    def _answers(self) -> dict[str, list[Sample]]:
        rows = self._rows(ANSWER_SETS, contrasts.answers() + contrasts.details())
        found = for_each(self._findings, rows)
        exact, weighed = [], []
        for row, each in zip(rows, found, strict=True):
            settled = sorted((f for f in each if f.chance is None), key=lambda f: not f.correct)
            measured = [f.features for f in each if "recall" in f.features]
            if settled and (settled[0].correct or not measured):
                exact.append(Sample(row, [settled[0].features], row.labels["human"]))
            elif measured:
                weighed.append(Sample(row, measured, row.labels["human"]))
        # The label belongs to the best reference, which a first fit on the closest one picks out.
        first = Regression([sample._replace(parts=sample.parts[:1]) for sample in weighed])
        score = first.head(first.names, np.ones(len(weighed), dtype=bool)).score
        best = [sample._replace(parts=[max(sample.parts, key=score)]) for sample in weighed]
        return {"exact": exact, "answer": best}

    def _explanations(self) -> list[Sample]:
        def measured(row: Row) -> Sample:
            [found] = findings(row.case, self.infer, _UNFITTED, graded=True)
            names = _EXPLANATION_FEATURES if self.infer else _LEXICAL_EXPLANATION_FEATURES
            kept = {name: value for name, value in found.features.items() if name in names}
            return Sample(row, [kept], row.labels["grade"] / 5)

        return [s for s in for_each(measured, contrasts.explanations()) if s.parts[0]]

    def _replies(self) -> list[Sample]:
        def measured(row: Row) -> Sample:
            reading = read_reply(reply_in(row.case), self.infer, _UNFITTED)
            return Sample(row, [reading.features], row.labels["human_refusal"])

        return for_each(
            measured, self._rows(REFUSAL_SETS, contrasts.replies() + contrasts.long_replies())
        )

    def _claim(self, row: Row) -> Sample:
        assert self.infer
        language = row.labels.get("language", ENGLISH)
        claims = support.checkable(row.case.prediction or "", row.case, self.infer, language)
        parts = [each.measured(self.infer) for each in claims.values()]
        if row.source == "contrasts":
            parts = parts[-1:]  # An earlier sentence only gives the subject.
        return Sample(row, parts, row.labels["human"])

    def _claims(self) -> list[Sample]:
        rng = Random(1)
        own = [*contrasts.claims(), *contrasts.short_claims()]
        own += [*claim_contrasts.framed(rng), *claim_contrasts.subjects(rng)]
        names = CLAIM_SETS
        if self.is_multilingual:  # Its faults are a word or two, so it would teach overlap nothing.
            names = tuple(name for name in names if name != "summedits")
        samples = for_each(self._claim, self._rows(names, own))
        return [sample for sample in samples if sample.parts]

    def _items(self) -> list[Sample]:
        def measured(row: Row) -> list[Sample]:
            assert self.infer
            answer = checklists.answer_as_evidence(row.case)
            facts = [checklists.fact_in(item.criterion)[0] for item in row.case.checklist]
            return [
                Sample(row, [support.statement(fact, answer).measured(self.infer)], met)
                for fact, met in zip(facts, row.labels["human"], strict=True)
            ]

        public = for_each(measured, held_out(self.folder, "realsumm"))
        own = for_each(self._claim, self._rows((), contrasts.claims()))
        return [sample for samples in [*public, own] for sample in samples if sample.parts]


def _in_any_language(sample: Sample) -> Sample:
    parts = [{k: v for k, v in part.items() if k in _IN_ANY_LANGUAGE} for part in sample.parts]
    return sample._replace(parts=parts)


def _grade_cuts(regression: Regression, head: Head, used: Mask) -> list[float]:
    """Cuts that give the graded explanations as many of each grade as their labels have."""
    shares = [np.mean(regression.labels[used] < (grade - 0.5) / 5) for grade in range(1, 6)]
    return np.quantile(regression.lowest_scores(head)[used], shares).round(3).tolist()


def _balanced_cut(regression: Regression, head: Head, used: Mask) -> list[float]:
    """The cut with the best balanced accuracy on whole answers, as a mean over the sets."""
    lowest, cuts = regression.lowest_scores(head), np.linspace(-2, 5, 141)
    # A soft step, so that the best cut does not hang on a few rows.
    passes = (1 + np.tanh((lowest - cuts[:, None]) / 0.3)) / 2
    gain = np.zeros(len(cuts))
    for name in set(regression.sets[used]) - {"contrasts"}:
        yes, no = (used & (regression.sets == name) & (regression.labels == y) for y in (1, 0))
        gain += passes[:, yes].mean(axis=1) - passes[:, no].mean(axis=1)
    return [round(float(cuts[gain.argmax()]), 3)]

"""What the statistics on a page mean, for a reader who is no statistician.

A report names the groups of terms that it uses, since `alpha` may as well be a system's name. A
benchmark adds its own abbreviations.
"""

import re
from collections.abc import Iterable, Mapping

Terms = Mapping[str, str]

GENERAL: Terms = {
    "interval": (
        "The range in which the true figure probably lies, since these rows are only a sample. It "
        "stands in brackets after a figure. A 95% interval misses one time in 20."
    ),
    "n": "The number of rows that a figure rests on.",
    "unscored": (
        "With no grade, because a call failed or its reply could not be read. It does not mean a "
        "wrong answer."
    ),
    "more than chance": "Too large a difference to come from the luck of which rows were used.",
}
GRADING: Terms = {
    "win rate": "The share of the points: a win is one point, and a tie or a flip is half.",
    "at equal length": "The win rate that is estimated for answers of the same length.",
    "position consistency": "How often the verdict is the same with the two answers swapped.",
    "first slot's share": "How often the answer that was shown first wins. 0.5 is fair.",
    "flip": "The verdict changed when the two answers were swapped.",
    "spread of votes": "How far the jurors' grades lie apart. 0 is full agreement.",
    "escalated": "Passed on to a second judge, because the first was unsure.",
}
AGREEMENT: Terms = {
    "accuracy": "The share of grades that equal a person's label.",
    "kappa": "Agreement beyond what guessing gives: 0 is none, 0.6 is substantial, 1 is perfect.",
    "weighted kappa": "Kappa in which a near miss counts for less than a far one.",
    "alpha": "Krippendorff's agreement, for any number of raters: 0 is chance, 1 is perfect.",
    "within one": "The share of grades that are at most one step from the label.",
    "mean absolute error": "How far a grade is from the label, on average. Lower is better.",
    "RMSE": "Root mean squared error: a distance from the labels that stresses large misses.",
    "root mean squared error": "A distance from the labels that stresses large misses.",
    "spearman": "Whether rows come in the same order: 0 is unrelated, 1 is the same order.",
    "kendall": "Whether pairs of rows come in the same order: 0 is chance, 1 is always.",
    "pearson": "Whether grades rise in line with labels: 0 is unrelated, 1 is a straight line.",
    "AUC": "How often a good answer outscores a bad one: 0.5 is guessing, 1 is always.",
    "threshold": "The score from which an answer counts as passing.",
    "leniency": "The judge's grade less the raters'. Above 0, it is kinder than they are.",
    "precision": "Of the rows that the judge gave a label, the share that people gave it too.",
    "recall": "Of the rows that people gave a label, the share that the judge gave it too.",
    "corrected": "The judge's figure, adjusted by how far it was off on the labelled rows.",
    "alt-test": "A test of whether the judge could stand in for one of the raters.",
    "winning rate": "The share of raters that the judge is shown to match, in the alt-test.",
    "advantage": "How often the judge is at least as close to the other raters as a rater is.",
    "escalated": GRADING["escalated"],
    "confusion matrix": "What the judge said against what raters said. The diagonal is agreement.",
    "nominal": "The labels are classes, with no order.",
    "ordinal": "The labels have an order, but the steps between them may differ.",
    "folds": "Parts of the rows. Each is graded by what was learnt from the others.",
}
DIFFERENCES: Terms = {
    "new − old": "The change in the mean. If its interval holds 0, it may be chance.",
    "paired": "Compared on the same rows, so that hard and easy rows cancel out.",
    "margin": "The largest loss that you said you would accept.",
    "sign-flip test": "Its p is how often chance alone would give so large a change.",
}
RANKS: Terms = {
    "possible ranks": "The places that a system could hold, allowing for chance.",
    "gap": "One system's figure less another's. If its interval holds 0, it may be chance.",
    "told apart": "Whether the gap is more than chance.",
    "rating": "Strength, from wins and losses. A lead of 100 points wins about 64% of the time.",
    "Bradley-Terry": "The usual way to turn wins and losses into ratings.",
    "paired": DIFFERENCES["paired"],
}
PROBES: Terms = {
    "probe": "An answer that was altered on purpose, so that its right grade is known.",
    "flagged": "Shown to fool the judge too often for that to be chance.",
}


def terms_in(texts: Iterable[str], terms: Terms) -> dict[str, str]:
    """Those of the terms that the texts use. One with a capital must be spelt just so.

    One that ends in @ stands for all that start so, such as `recall@5`.

    >>> list(terms_in(["Kappa is 0.4", "auc"], AGREEMENT))
    ['Kappa']
    """
    text = "\n".join(texts)
    found = {}
    for term, meaning in terms.items():
        pattern, flags = re.escape(term), re.NOFLAG
        if term.islower() and len(term) > 1:
            pattern, flags = f"{pattern}s?", re.IGNORECASE
        if term.endswith("@"):
            pattern = rf"{re.escape(term)}\w+"
        if match := re.search(rf"(?<![\w'@-]){pattern}(?![\w-])", text, flags):
            shown = match[0] if term.endswith("@") else term
            found[shown[0].upper() + shown[1:] if flags else shown] = meaning
    return found

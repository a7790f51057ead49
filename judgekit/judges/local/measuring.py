"""The features that the fitted heads weigh, for an answer that no rule settles."""

import math

from judgekit.judges.local.comparison import Comparison
from judgekit.judges.local.entailment import SURE, Inference
from judgekit.judges.local.findings import Finding, Measurement, Ruling


def measure(pair: Comparison) -> Finding:
    if pair.infer:
        pair = pair.with_most_implied_reference()
    features, forward, shown = _word_features(pair), pair.forward, pair.target.shown
    reason = f"Has {pair.recall:.0%} of the key words and numbers of {shown}"
    supported, complete = _shares_enough(pair), pair.recall >= 0.6
    # The labelled sets hold too few negated answers for a head to learn them, hence two rulings.
    if forward is None:
        if features["negation_differs"] and pair.recall > 0.5:
            return Ruling("negated", 0, f"Only one of the answer and {shown} is negated.")
        return Measurement(features, f"{reason}.", pair.explanatory, supported, complete)
    contradicts, implies = forward.contradiction > SURE, forward.entailment > 0.5
    if contradicts and pair.recall == 1 and (features["negation_differs"] or _is_plain(pair)):
        return Ruling("contradicted", 0, f"Has the words of {shown}, but contradicts it.")
    # An answer that the reference implies is a vaguer form of it, which people often accept.
    backward = None
    if not contradicts and forward.entailment <= SURE:
        backward = pair.implies(pair.target.reference.text, pair.focus.text)
    features |= _model_features("forward", forward)
    features |= _model_features("backward", backward or forward)
    reason += f", and the model finds that it {_relation(forward)} it."
    swaps_a_fact = contradicts and _is_plain(pair) and features["precision"] < 1
    if pair.recall == 0 and implies:
        implies = _adds_to_the_question(pair, forward)
    is_vaguer = pair.recall > 0 and backward is not None and backward.entailment > 0.5
    supported = (supported or implies or is_vaguer) and not swaps_a_fact
    return Measurement(features, reason, pair.explanatory, supported, complete or implies)


def _shares_enough(pair: Comparison) -> bool:
    if not pair.explanatory:
        # Shared letters suggest a misspelt name.
        return pair.recall > 0 or pair.target.letter_recall(pair.focus) >= 0.25
    # Any two sentences may have one word in common.
    shared = round(pair.recall * pair.target.size)
    on_topic = any(map(pair.answer.has_term, pair.question.terms))
    return shared > 1 or (shared == 1 and (on_topic or pair.recall >= 0.25))


def _adds_to_the_question(pair: Comparison, forward: Inference) -> bool:
    """The model knows some references to be true, and then finds that any answer implies them."""
    unanswered = pair.implies("See below.", pair.target.reference.text) or forward
    return _log_odds(forward.entailment) - _log_odds(unanswered.entailment) > 1.5


def _is_plain(pair: Comparison) -> bool:
    """Whether a contradiction can be believed: the model trips on asides and misspellings."""
    misspelt = pair.recall == 1 and pair.target.letter_recall(pair.answer) <= 0.7
    return len(pair.targets) == len(pair.parts) == 1 and not misspelt


def _word_features(pair: Comparison) -> dict[str, float]:
    """The answer's length is left out on purpose, so that padding earns nothing."""
    target, answer, focus, recall = pair.target, pair.answer, pair.focus, pair.recall
    terms, amounts = target.terms_in(answer), target.amounts_in(answer)
    missing = amounts.count(False) / max(len(amounts), 1)
    return {
        "recall": recall,
        "full_recall": recall == 1,
        "focus_recall": target.recall(focus),
        "letter_recall": target.letter_recall(focus),
        "quoted": target.is_quoted_in(answer),
        "precision": target.precision(focus),
        "last_term": bool(terms) and terms[-1],
        "missing_amounts": missing,
        "rival_amount": missing > 0 and bool(target.other_amounts(focus)),
        # Half of a long reference says more than half of a name.
        "part_of_long_reference": 4
        * recall
        * (1 - recall)
        * math.log(min(max(target.size, 1), 12)),
        "negation_differs": recall > 0 and target.is_negated_in(focus),
    }


def _model_features(direction: str, inference: Inference) -> dict[str, float]:
    return {
        f"{direction}_entailment": _log_odds(inference.entailment),
        # Floored, or an answer that says nothing would gain from contradicting nothing.
        f"{direction}_contradiction": max(_log_odds(inference.contradiction), -2),
    }


def _log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-4), 1 - 1e-4)
    return math.log(chance / (1 - chance))


def _relation(inference: Inference) -> str:
    if inference.entailment > 0.5:
        return "implies"
    return "contradicts" if inference.contradiction > 0.5 else "neither implies nor contradicts"

"""The gate's judgement in plain sentences, for the person who promotes models."""

from whyrec.jobs.promote.gate import CHAMPION, SPREAD, Check, Judgement
from whyrec.models.evaluation.metrics import sign

SUBJECTS = {
    "ndcg": "Its lists score {:.3f} in NDCG@10",
    "rmse": "Its ratings are off by {:.3f} stars (RMSE)",
    "acc": "A review mentions {:.2f} of the five features that it names",
    "rouge_l": "Its sentences score {:.1f} in ROUGE-L",
}


def verdict(judgement: Judgement, has_champion: bool) -> str:
    if not judgement.checks:
        return f"It passes untested: no check could be made on {judgement.rows} held-out reviews."
    outcome = "passes" if judgement.passed else "fails"
    sentences = [f"It {outcome} on {judgement.rows:,} reviews that no side was fitted or tuned on."]
    failures_first = sorted(judgement.checks, key=lambda check: check.passed)
    for metric in dict.fromkeys(check.metric for check in failures_first):
        sentences.append(_sentence([each for each in judgement.checks if each.metric == metric]))
    if has_champion and all(check.rival != CHAMPION for check in judgement.checks):
        sentences.append("Too few of the reviews are new to the champion to compare the two.")
    return " ".join(sentences)


def _sentence(checks: list[Check]) -> str:
    metric, ours = checks[0].metric, checks[0].ours
    if metric == SPREAD:
        rivals = " and ".join(f"{check.theirs:,.0f} for {_name(check)}" for check in checks)
        verb = "draw evenly on" if all(check.passed for check in checks) else "have collapsed onto"
        return f"Its lists {verb} the equivalent of {ours:,.0f} items, against {rivals}."
    return f"{SUBJECTS[metric].format(ours)}: {', and '.join(map(_comparison, checks))}."


def _comparison(check: Check) -> str:
    rival = f"{_name(check)} ({check.theirs:.3f})"
    if not check.passed:
        return f"clearly worse than {rival}"
    least, most = sorted(sign(check.metric) * end for end in (check.low, check.high))
    if least > 0:
        return f"clearly better than {rival}"
    if abs(check.ours - check.theirs) < 5e-4:
        return f"level with {rival}"
    return f"{'better' if least + most > 0 else 'worse'} than {rival} but within chance"


def _name(check: Check) -> str:
    return f"champion version {check.version}" if check.version else f"the baseline `{check.rival}`"

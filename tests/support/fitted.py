"""Every model, small and fitted on planted data."""

from dataclasses import fields, replace
from functools import cache

import pytest

from tests.support import planted
from whyrec.models import zoo
from whyrec.models.base import (
    PicksSentences,
    Training,
    WritesSentences,
)
from whyrec.models.data.encoding import part
from whyrec.models.evaluation.evaluator import Evaluator

EXAMPLES = planted.cliques()
DATA, TEST = planted.dataset(EXAMPLES), part(EXAMPLES, "test")
BACKWARDS = planted.dataset(EXAMPLES[::-1])
KEYS = DATA.catalog.sentences.names
EVALUATOR = Evaluator.of(DATA, EXAMPLES, lambda keys: dict(zip(keys, keys, strict=True)))
"""Its explanation from a model that picks is the key of the sentence."""
QUICK = Training(epochs=7, device="cpu")
BRIEF = replace(QUICK, epochs=1)
TINY = {"dim": 8, "hidden": 24, "filters": 8, "reviews": 4, "steps": 60, "feature_weight": 1.0}
EAGER = {"learning_rate": 0.01, "batch_size": 32, "dropout": 0.0}
EAGER |= {"min_tokens": 1, "consensus_weight": 0.0}  # the planted sentences are short and certain


def small_config(name, sizes):
    """The model's settings, with those of `sizes` that it has."""
    kind = zoo.model_type(name).config_type
    return kind(**{each.name: sizes[each.name] for each in fields(kind) if each.name in sizes})


def fit(name, data=DATA, training=QUICK, **settings):
    kind = zoo.model_type(name)
    tiny = TINY | (EAGER if issubclass(kind, WritesSentences | PicksSentences) else {})
    return zoo.fit(name, replace(small_config(name, tiny), **settings), data, training)


fitted = cache(fit)


def each_model(*abilities, but=()):
    able = [n for n in zoo.MODELS if not abilities or issubclass(zoo.model_type(n), abilities)]
    return pytest.mark.parametrize("name", [name for name in able if name not in but])


def score(name, metric):
    return EVALUATOR.measure(fitted(name), TEST, [metric])[metric].estimate


def outputs(model, rows=TEST):
    return EVALUATOR.outputs(model, rows)

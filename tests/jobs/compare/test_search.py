import math

from hypothesis import given, settings
from hypothesis import strategies as st

from whyrec.jobs.compare.search import Trial, propose

SPACE = {"rate": (1e-4, 1.0), "dim": (2, 64), "layers": [(8,), (8, 4)]}
OWN = {"rate": 0.0, "dim": 128, "layers": (16,), "other": True}


def search(space, loss, count, seed=0):
    trials = []
    while len(trials) < count and (params := propose(space, OWN, trials, seed)) is not None:
        trials.append(Trial(params, loss(params)))
    return [trial.params for trial in trials]


@settings(max_examples=5)
@given(st.integers(0, 2**63))
def test_own_settings_come_first_and_the_rest_lie_in_the_space(seed):
    own, *rest = search(SPACE, lambda params: params["rate"] or math.inf, 8, seed)
    assert own == {"rate": 0.0, "dim": 128, "layers": (16,)}
    assert len(rest) == 7
    for params in rest:
        assert 1e-4 <= params["rate"] <= 1
        assert params["dim"] in range(2, 65)
        assert params["layers"] in SPACE["layers"]


def test_the_seed_decides_the_search():
    first, again, other = (search(SPACE, lambda p: p["dim"], 6, seed) for seed in (0, 0, 1))
    assert first == again != other


def test_the_search_moves_towards_a_low_loss():
    def miss(params):
        return abs(math.log10(params["rate"] or 1) + 3.5)

    later = [p for seed in range(4) for p in search({"rate": (1e-4, 1.0)}, miss, 16, seed)[8:]]
    assert sum(map(miss, later)) / len(later) < 1, "random draws miss by 1.56"


def test_a_small_space_ends_when_each_choice_has_been_tried_once():
    tried = search({"dim": [1, 2, 3, 4, 5, 6, 128]}, lambda params: params["dim"], 20)
    assert sorted(params["dim"] for params in tried) == [1, 2, 3, 4, 5, 6, 128]
    assert search({}, lambda params: 0, 20) == [{}]

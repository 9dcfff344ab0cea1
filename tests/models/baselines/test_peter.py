import pytest
import torch

from whyrec.errors import WhyrecError
from whyrec.models.baselines.peter import PeterConfig, Transformer
from whyrec.storage.serialise import parse_config


@pytest.fixture
def transformer():
    torch.manual_seed(0)
    return Transformer(PeterConfig(dim=8, hidden=16), tokens=7).eval().requires_grad_(False)


def test_only_the_user_sees_ahead_and_only_to_the_item(transformer):
    inputs = torch.randn(1, 5, 8)
    before = transformer(inputs)[0]

    def moved_by(position):
        changed = inputs.clone()
        changed[0, position] += 1
        return ((transformer(changed)[0] - before).abs().amax(2)[0] > 1e-6).tolist()

    assert moved_by(1) == [True] * 5
    assert moved_by(2) == [False, False, True, True, True]
    assert moved_by(4) == [False] * 4 + [True]


def test_word_by_word_equals_all_at_once(transformer):
    inputs = torch.randn(3, 6, 8)
    expected = transformer.vocabulary(transformer(inputs)[0]).log_softmax(2)
    memory = transformer.begin(inputs[:, :2].flatten(1))
    for position in range(2, 6):
        found, memory = transformer.step(inputs[:, position], memory)
        torch.testing.assert_close(found, expected[:, position], atol=1e-5, rtol=1e-4)


def test_heads_that_do_not_divide_the_size_are_refused():
    with pytest.raises(WhyrecError, match="heads must divide dim"):
        parse_config("peter", {"heads": 5})

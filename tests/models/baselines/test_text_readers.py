"""What is particular to each baseline that reads text. test_models.py has what they share."""

from dataclasses import replace
from random import Random

import pyarrow as pa
import pytest
import torch

from tests.support import planted
from whyrec.errors import WhyrecError
from whyrec.models import zoo
from whyrec.models.base import Training
from whyrec.models.baselines.lexrank import LexRank, LexRankConfig
from whyrec.models.baselines.narre import TextCnn
from whyrec.models.baselines.rlrec import reading_ease
from whyrec.models.data.dataset import UNKNOWN, Ids, Queries
from whyrec.models.data.encoding import build_dataset, part
from whyrec.models.data.tokens import FIRST_CONCEPT, RARE, RESERVED, readable

EXAMPLES = planted.examples(users=60)
SENTENCE = pa.schema(
    dict.fromkeys(["key", "item_id", "review_id"], pa.string())
    | {"polarity": pa.int32(), "words": pa.list_(pa.int32())}
)
NO_ANONYMOUS = EXAMPLES.drop_columns(["user_id"])[:0]


def numbers(text):
    return [FIRST_CONCEPT + planted.TOKENS.index(word) for word in text.split()]


def dataset(change=lambda row: {}, say=lambda row: [(1, row["opening"])]):
    """`say` gives a review's sentences, as polarity and words. A key is its review and place."""
    rows = [row | change(row) for row in EXAMPLES.to_pylist()]
    sentences = [
        row | {"key": f"{row['review_id']}#{place}", "polarity": polarity, "words": words}
        for row in rows
        if row["split"] == "train"
        for place, (polarity, words) in enumerate(say(row))
    ]
    return build_dataset(
        pa.Table.from_pylist(rows, EXAMPLES.schema),
        NO_ANONYMOUS,
        planted.weights(),
        100,
        planted.vocabulary(),
        sentences=pa.Table.from_pylist(sentences, SENTENCE),
    )


DATA = dataset()


def fit(name, data=DATA, epochs=1, **settings):
    config = zoo.model_type(name).config_type(**settings)
    return zoo.fit(name, config, data, Training(epochs=epochs, patience=epochs, device="cpu"))


def before_training(name, data, monkeypatch):
    """The model as the trainer gets it: with the words that it forgets afterwards."""

    def stop(model, *_):
        raise InterruptedError(model)

    monkeypatch.setattr("whyrec.models.training.trainer.GradientModel.fit", stop)
    with pytest.raises(InterruptedError) as stopped:
        fit(name, data)
    return stopped.value.args[0].eval()


@pytest.mark.parametrize("name", ["mpcn", "narre", "rlrec"])
def test_an_example_is_blind_to_its_own_review_and_not_to_others(name, monkeypatch):
    model = before_training(name, DATA, monkeypatch)
    example = DATA.train[DATA.train.review.argmin()[None]]  # the latest: first in any history
    words = model.words if name == "rlrec" else model.histories.words
    owner = DATA.sentences.review if name == "rlrec" else torch.arange(len(words))

    def loss_with_rewritten(rows):
        kept = words.clone()
        words[rows & (owner != UNKNOWN)] = RARE
        loss = sum(model.losses(example).values()).item()
        words.copy_(kept)
        return loss

    is_own = owner == example.review
    usual = loss_with_rewritten(torch.zeros_like(is_own))
    assert loss_with_rewritten(is_own) == pytest.approx(usual, rel=1e-7)
    assert loss_with_rewritten(~is_own) != pytest.approx(usual, rel=1e-6)


@pytest.mark.parametrize("name", ["mpcn", "narre"])
def test_an_item_is_rated_by_what_its_reviews_say(name):
    """Without biases, and with no item id to learn from, only text can tell the stars."""

    def telling(row):
        is_good = int(row["item_id"][1:]) % 2
        noise = Random(row["review_id"]).choices(numbers("the was very today i"), k=8)
        return {"rating": 2.0 + 2 * is_good, "opening": numbers(["oslo", "good"][is_good]) + noise}

    data = dataset(telling)
    unseen = data.train.item > 14  # their reviews are evidence, and no examples
    data = replace(data, train=data.train[~unseen], anonymous=data.train[unseen])
    settings = {"biases": False, "batch_size": 32, "learning_rate": 0.01, "dropout": 0.0}
    model = fit(name, data, epochs=6, **settings)

    asked = data.validation[data.validation.item > 14]
    assert (model.ratings(asked) - asked.rating).abs().mean() < 0.75, "the mean is off by 1"


@pytest.mark.parametrize("name", ["mpcn", "narre", "nrt", "lexrank", "rlrec"])
def test_a_fitted_model_holds_no_run_of_a_reviews_words(name):
    model, run = fit(name), torch.tensor(numbers("was really very good today"))
    run = torch.cat([torch.tensor(numbers("the staff")), run])
    assert (DATA.corpus.words[:, : len(run)] == run).all(1).any()
    for tensor in model.buffers():
        if tensor.numel() >= len(run):
            assert not (tensor.flatten().unfold(0, len(run), 1) == run).all(1).any()


@pytest.mark.parametrize("name", ["mpcn", "narre", "nrt", "lexrank", "rlrec"])
def test_the_paper_preset_and_the_ends_of_the_space_fit(name):
    config, few = zoo.model_type(name).config_type, replace(DATA, train=DATA.train[:40])
    ends = [{key: choices[end] for key, choices in config.SPACE.items()} for end in (0, -1)]
    for settings in [config.PAPER, *ends]:
        model = fit(name, DATA if name == "narre" else few, **settings)
        assert all(tensor.isfinite().all() for tensor in model.state_dict().values())


@pytest.mark.parametrize("name", ["mpcn", "narre", "nrt", "lexrank", "rlrec"])
def test_ratings_without_text_get_a_message(name):
    bare = dataset(lambda row: {"opening": [], "concepts": [], "sentence": []}, lambda row: [])
    with pytest.raises(WhyrecError, match="no training review has any"):
        fit(name, bare)


@pytest.mark.parametrize("name", ["narre", "lexrank", "rlrec"])
def test_picks_are_the_items_own_and_distinct(name):
    def only_some(row):
        return [(1, row["opening"])] if int(row["user_id"][1:]) < 10 else []

    data = dataset(say=only_some)
    items = torch.arange(len(data.catalog.items))
    picked = fit(name, data).pick(Queries(items, items, items[:, None]))

    held = data.sentences.item[1:].bincount(minlength=len(items))
    assert {0, 1, 6} <= set(held.clamp(max=6).tolist())
    assert [len(set(row) - {UNKNOWN}) for row in picked.tolist()] == held.clamp(max=5).tolist()
    assert (data.sentences.item[picked] == items[:, None])[picked != UNKNOWN].all()


def test_the_text_cnn_has_the_values_and_gradients_of_a_plain_convolution():
    torch.manual_seed(0)
    cnn, word = TextCnn(5, 7).double(), torch.nn.Embedding(40, 5, padding_idx=UNKNOWN).double()
    tokens = torch.randint(1, 40, (9, 12)) * (torch.arange(12) < torch.arange(0, 18, 2)[:, None])
    plain = cnn(word(tokens).transpose(1, 2)).relu().amax(2)

    def with_gradients(features):
        return features, torch.autograd.grad(features.sin().sum(), [word.weight, *cnn.parameters()])

    torch.testing.assert_close(with_gradients(cnn.read(tokens, word)), with_gradients(plain))


def test_narre_keeps_its_ratings_without_the_words_and_picks_its_most_useful_review():
    model = fit("narre", biases=False)
    frozen = model.scores(DATA.validation)
    model.histories.remember(DATA)
    torch.testing.assert_close(model.scores(DATA.validation), frozen)

    _, usefulness = model.item_tower.read(DATA.sentences.review, DATA.corpus.words, model.word)
    for item, first in enumerate(model.picked[1:, 0], 1):
        assert usefulness[first] == usefulness[DATA.sentences.item == item].max()


def test_nrt_learns_what_is_said_of_each_item_with_the_words_that_it_knows():
    settings = {"min_tokens": 4, "batch_size": 32, "head_words": 7, "consensus_weight": 0.0}
    model, rows = (
        fit("nrt", epochs=8, beam=1, review_weight=2.0, **settings),
        part(EXAMPLES, "test"),
    )
    queries = DATA.catalog.queries(rows)

    references = rows["reference"].to_pylist()
    assert model.explanations(queries) == [readable([each], {}) for each in references]
    expected = [source["expected_concepts"][0] for source in model.sources(queries, DATA)]
    hits = map(str.__contains__, references, expected, strict=True)
    assert sum(hits) > 0.75 * len(rows), "chance is 1 in 4"


@pytest.mark.parametrize("preset", [{}, LexRankConfig.PAPER])
def test_lexrank_picks_the_sentence_that_shares_most(preset):
    said = ["oslo", "staff good", "room very", "staff room bed", "bed today"]

    def say(row):
        return [(1, numbers(text)) for text in said] * (row["review_id"] == source["review_id"])

    source = part(EXAMPLES, "train").to_pylist()[0]
    model = fit("lexrank", dataset(say=say), **preset)
    assert model.picks(DATA.train[:1])[0][0] == f"{source['review_id']}#3"


def test_lexrank_solves_for_the_limit_of_the_walk():
    torch.manual_seed(0)
    vectors = torch.nn.functional.normalize(torch.rand(8, 4) ** 4)
    cosines, walk = vectors @ vectors.T, torch.full([8], 1 / 8)
    links = (cosines > 0.1).float()
    for _ in range(200):
        walk = 0.15 / 8 + 0.85 * (walk / links.sum(1)) @ links
    model = LexRank(LexRankConfig(**LexRankConfig.PAPER), DATA.catalog)
    torch.testing.assert_close(model.centrality(cosines), walk)


def test_rlrec_picks_a_sentiment_that_fits_the_rating():
    data = dataset(say=lambda row: [(1, numbers("good bed")), (-1, numbers("oslo bed"))])
    model = fit("rlrec", data, epochs=10, batch_size=64, sentiment_weight=3.0)

    stars = model.environment.ratings(data.validation)
    polarity = data.sentences.polarity[model.pick(data.validation)[:, 0]]
    assert polarity[stars > 3.5].unique().tolist() == [1]
    assert polarity[stars < 2.5].unique().tolist() == [-1]


def test_reading_ease_is_fleschs():
    tokens = Ids([*RESERVED, "the", "front desk", "was", "wonderful", "nice", "."])
    ease = reading_ease(torch.tensor([[3, 4, 5, 6, 8], [7, 8, 0, 0, 0], [RARE] * 5]), tokens)
    assert ease.tolist() == pytest.approx([(206.835 - 1.015 * 5 - 84.6 * 7 / 5) / 100, 1, 0])

from dataclasses import replace
from itertools import pairwise, product

import pyarrow as pa
import pytest
import torch

from tests.support import planted
from tests.support.literal_caml import LiteralCaml
from whyrec.errors import WhyrecError
from whyrec.models import zoo
from whyrec.models.base import Steering, Training
from whyrec.models.caml.model import Caml, CamlConfig
from whyrec.models.caml.topics import Topics, slotted
from whyrec.models.data.dataset import SLOT, Ids, Ragged, Vocabulary
from whyrec.models.data.encoding import part
from whyrec.models.data.tokens import END, RARE, RESERVED, readable
from whyrec.models.evaluation.evaluator import Evaluator
from whyrec.models.evaluation.prediction import predict
from whyrec.models.nn.beam_search import Bonus, Search
from whyrec.models.nn.decoder import Decoder, TwoLevelSoftmax
from whyrec.models.nn.histories import Histories
from whyrec.models.nn.phrases import Phrases

EXAMPLES = planted.examples(users=60)
DATA, TEST = planted.dataset(EXAMPLES), part(EXAMPLES, "test")
TINY = {"dim": 8, "hidden": 24, "reviews": 5}


def rewritten(change):
    return pa.Table.from_pylist(
        [row | change(row) for row in EXAMPLES.to_pylist()], EXAMPLES.schema
    )


@pytest.mark.parametrize("printed", [{}, {"printed_concept_loss": True, "guided": False}])
def test_outputs_losses_and_gradients_equal_the_literal_equations(printed):
    def uneven(row):
        size = int(row["user_id"][1:]) % 9
        return {"sentence": row["sentence"][:size], "concepts": row["concepts"][: size % 3]}

    data = planted.dataset(rewritten(uneven))
    results = []
    for kind in (Caml, LiteralCaml):
        torch.manual_seed(0)
        model = kind(CamlConfig(**TINY, **printed), data.catalog).double().eval()
        batch = model.prepare(data).train[torch.arange(64)]
        batch.user[:3] = 0  # with no history
        losses = model.losses(batch)
        sum(losses.values()).backward()
        gradients = {name: weight.grad for name, weight in model.named_parameters()}
        results.append([model.select(batch, batch.review), model.rate(batch), losses, gradients])

    torch.testing.assert_close(*results, check_dtype=False, atol=1e-4, rtol=1e-4)
    assert results[0][3]["review_attention.weight"].abs().sum() > 0


def test_an_example_never_sees_its_own_review_or_a_copy_of_it():
    copied = planted.text(0, 0)
    data = planted.dataset(rewritten(lambda row: copied if row["user_id"] == "u0" else {}))
    histories = Histories(data.catalog, length=5)
    histories.remember(data)

    seen = histories(data.train, data.train.review)

    own = data.corpus.words[data.train.review]
    assert not (data.corpus.words[seen] == own[:, None]).all(-1).any()
    assert (seen[1] != 0).all(), "a sixth review takes the place of the hidden one"
    assert (seen[0, data.train.user == data.catalog.users.encode(["u0"])] == 0).all()
    assert len(data.corpus.words) <= 1 + len(data.train), "held-out reviews are in no history"


def test_it_learns_what_is_said_of_each_item_and_keeps_no_words():
    config = CamlConfig(
        **TINY, min_tokens=4, batch_size=32, learning_rate=0.02, use_topics=False, phrases=False
    )
    model = zoo.fit("caml", config, DATA, Training(epochs=10))

    outputs = predict(model, TEST)

    expected = [readable([reference], {}) for reference in TEST["reference"].to_pylist()]
    assert outputs["explanation"].to_pylist() == expected
    assert Evaluator.of(DATA, TEST).measure(model, TEST)["bleu"].estimate == pytest.approx(100)
    assert "histories.words" not in model.state_dict()
    (source,) = model.sources(DATA.validation[:1], DATA)
    assert len(source["item_reviews"]) == 2
    assert set(source["item_concepts"]) <= set(planted.CONCEPTS)


def test_the_paper_preset_learns_and_its_pointers_stay_random():
    config = CamlConfig(**TINY | CamlConfig.PAPER | {"batch_size": 32, "learning_rate": 0.02})
    model = zoo.fit("caml", config, DATA, Training(epochs=6))

    assert Evaluator.of(DATA, TEST).measure(model, TEST)["rouge_1"].estimate > 70
    assert not model.select(DATA.validation).reviews.equal(model.select(DATA.validation).reviews)


def test_ratings_without_text_get_a_message():
    bare = rewritten(lambda row: {"opening": [], "concepts": [], "sentence": []})
    with pytest.raises(WhyrecError, match="no training review has any"):
        zoo.fit("caml", CamlConfig(**TINY), planted.dataset(bare), Training())


def test_the_two_level_softmax_is_a_distribution():
    softmax, state = TwoLevelSoftmax(16, tokens=13_000, head_size=50), torch.randn(1, 16)
    head = softmax(state)
    probabilities = [head[0, :50].exp()]
    probabilities += [
        head[0, 50 + n].exp() * tail(state)[0].softmax(0) for n, tail in enumerate(softmax.tails)
    ]
    everything = torch.cat(probabilities)

    assert (len(everything), everything.sum().item()) == (13_000, pytest.approx(1))
    for token in (1, 49, 50, 4_049, 4_050, 12_050, 12_999):
        target = torch.tensor([token])
        surprise = softmax.surprise(state, head[0, softmax.entries(target)], target)
        torch.testing.assert_close(surprise, -everything[token].log())
    assert softmax.surprise(state, head[0, :1], torch.tensor([0])) == 0  # padding


@pytest.fixture
def writer():
    torch.manual_seed(0)
    decoder = Decoder(4, 3, TwoLevelSoftmax(8, tokens=6, head_size=6), 0.0, guided=True)
    return decoder.requires_grad_(False), torch.nn.Embedding(6, 3).requires_grad_(False)


def test_a_wide_beam_finds_the_likeliest_sentence(writer):
    decoder, words = writer
    conditions = 3 * torch.randn(5, 4)
    sentences = [list(each) for size in (2, 3, 4) for each in product([3, 4, 5], repeat=size)]

    def surprise(condition, sentence):
        ragged = Ragged.of(pa.chunked_array([[[*sentence, END]]]))
        return decoder.read(condition[None], ragged, words).surprise

    found = Search(40, 0.0, min_tokens=2, block_repeats=False)(decoder, words, conditions)[:, 0]

    for condition, tokens in zip(conditions, found, strict=True):
        assert tokens[tokens > 0].tolist() == min(sentences, key=lambda s: surprise(condition, s))


def test_a_bonus_brings_a_word_in_once(writer):
    bonus = Bonus(torch.tensor([[0, 0, 0, 50.0, 0, 0], [0, 0, 0, 0, 0, 50.0]]), torch.zeros(6, 6))
    found = Search(4, 0.0, min_tokens=1, block_repeats=False)(*writer, torch.zeros(2, 4), bonus)
    assert [tokens[tokens > 0].tolist() for tokens in found[:, 0]] == [[3], [5]]


def test_beams_repeat_nothing_and_do_not_depend_on_their_batch(writer):
    search, conditions = Search(4, 1.0, min_tokens=3, block_repeats=True), 3 * torch.randn(9, 4)
    found = search(*writer, conditions)

    assert found.equal(torch.cat([search(*writer, each[None]) for each in conditions]))
    for tokens in found.flatten(0, 1):
        sentence = tokens[tokens > 0].tolist()
        pairs = list(pairwise(sentence))
        assert len(sentence) >= 3
        assert len(set(pairs)) == len(pairs)
        assert not {RARE, END} & set(sentence)


def test_a_run_earns_its_bonus_only_in_its_own_row_and_order(writer):
    runs = torch.tensor([[[0, 4, 3, 5]], [[0, 0, 5, 4]]]), torch.full((2, 1), 50.0)
    bonus = Bonus(torch.zeros(2, 6), runs=runs)
    found = Search(27, 0.0, min_tokens=3, block_repeats=True)(*writer, torch.zeros(2, 4), bonus)
    first, second = ("".join(map(str, tokens.tolist())) for tokens in found[:, 0])
    assert "435" in first
    assert "54" in second


def test_a_topic_gets_one_slot_and_a_full_stop_ends_the_sentence(writer):
    search, has_topic = Search(4, 0.0, 4, True, stops=(5,)), torch.arange(20) % 2 == 0
    found = search(*writer, 3 * torch.randn(20, 4), None, has_topic)

    for beams, is_due in zip(found, has_topic, strict=True):
        sentences = [tokens[tokens > 0].tolist() for tokens in beams if tokens[0]]
        assert sentences
        assert {sentence.count(SLOT) for sentence in sentences} == {int(is_due)}
        assert not any(5 in sentence[:-1] for sentence in sentences)


def test_a_users_habit_is_kept_only_if_many_people_share_it():
    usual, habit, private = [3, 4, 5], [6, 7, 8], [9, 10, 11]
    tokens = torch.tensor([usual] * 200 + [habit] * 20 + [private] * 30)
    phrases = Phrases(users=20, base=12)
    phrases.count(tokens, torch.tensor([1] * 200 + [2] * 10 + [*range(10, 20)] + [3] * 30))

    runs, worth = phrases(torch.arange(4))

    def earned(run):
        return (worth * (runs == torch.tensor([0, *run])).all(2)).sum(1).tolist()

    assert earned(habit)[2] > 3 * earned(habit)[0] == 3 * earned(habit)[3] > 0
    assert earned(private) == [0] * 4
    assert not torch.isin(runs, torch.tensor(private)).any()


@pytest.mark.parametrize(
    ("praised", "expected", "topic"),
    [
        (["cake"], "fine <unk> and pastries", "cakes"),
        (["cake", "fine cake"], "<unk> and pastries", "fine cakes"),
        (["pastry"], "fine cakes and <unk>", "pastries"),
        (["tea"], "fine cakes and pastries", ""),
    ],
)
def test_the_slot_replaces_the_longest_feature_that_the_review_praises(praised, expected, topic):
    tokens = Ids([*RESERVED, "fine", "cakes", "and", "pastries"])
    catalog = replace(DATA.catalog, features=Ids(praised), vocabulary=Vocabulary(tokens))
    row = {"praised": praised, "sentence": [3, 4, RARE, 5, 6], "rating": 5.0, "context": {}}
    row |= {"features": [], "faulted": []}

    found = slotted(catalog.examples(pa.Table.from_pylist([row], EXAMPLES.schema)), catalog)

    assert " ".join(tokens.decode(next(found.sentence.lists()))) == expected
    assert " ".join(tokens.decode(found.topic[0])) == topic


def test_a_sentence_is_about_a_topic_that_steering_allows():
    data = planted.dataset(planted.cliques(users=60))
    config = CamlConfig(**TINY, min_tokens=4, batch_size=32, learning_rate=0.02)
    model = zoo.fit("caml", config, data, Training(epochs=4))
    vocabulary, queries = data.catalog.vocabulary, data.validation[:6]
    topics = vocabulary.phrases(["liked oslo", "unheard of"]).expand(6, -1, -1)
    steering = Steering(torch.zeros(6, len(vocabulary.tokens)), topics, torch.zeros(6, 2))

    with torch.no_grad():
        written = model.sentences(queries, steering)

    assert all(each[0].startswith("The liked oslo was") for each in written)


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("i love it , and i've paid $ 5 ( twice ) !", "I love it, and I've paid $5 (twice)!"),
        ('the " best " pizza in chicago', 'The "best" pizza in Chicago.'),
        ("great food , great service ,", "Great food, great service."),
    ],
)
def test_tokens_read_as_prose(tokens, expected):
    assert readable(tokens.split(), {"chicago": "Chicago"}) == expected


def test_a_served_sentence_keeps_to_its_topic_and_agrees_with_it():
    tokens = Ids([*RESERVED, "pie", "pies", "is", "are", "a", "place", "tea", "good"])
    topics = Topics(replace(DATA.catalog, vocabulary=Vocabulary(tokens)), dim=2, selection=2)
    favour = torch.zeros(3, len(tokens)).index_fill(1, tokens.encode(["tea"]), 3.0)

    found = topics.narrowed(favour, Vocabulary(tokens).phrases(["pie", "good pies", ""]))

    barred = [tokens.decode(row.isinf().nonzero()[:, 0]) for row in found]
    assert barred == [["are", "a", "place", "tea"], ["is", "a", "place", "tea"], []]

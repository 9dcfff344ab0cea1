from random import Random

import pyarrow as pa
import pytest
import torch

from tests.support import planted
from tests.support.literal_caesar import LiteralCaesar
from whyrec.models import zoo
from whyrec.models.base import Training
from whyrec.models.caesar import Caesar, CaesarConfig
from whyrec.models.data.encoding import part
from whyrec.models.evaluation.evaluator import Evaluator
from whyrec.models.evaluation.prediction import predict
from whyrec.models.nn.item_praise import ItemPraise

EXAMPLES = planted.examples()
DATA, TEST = planted.dataset(EXAMPLES), part(EXAMPLES, "test")


def attend(module, vectors, a, b):
    """Eq. 5 and 6 as printed, for one example."""
    w = torch.cat([module.keys.weight, module.query.weight], 1)
    hidden = [torch.relu(w @ torch.cat([v, a, b]) + module.query.bias) for v in vectors]
    alpha = torch.stack([module.score.weight[0] @ each for each in hidden]).softmax(0)
    return sum(weight * v for weight, v in zip(alpha, vectors, strict=True)), alpha


def literal(model, row):
    """Section 5 as printed, for one example: its rating and its term of Eq. 10."""
    catalog = model.catalog
    p = model.user.weight[catalog.users.encode([row["user_id"]])[0]]
    q = model.item.weight[catalog.items.encode([row["item_id"]])[0]]
    summaries, error = [], 0
    for (category, contexts), block in zip(catalog.contexts.items(), model.categories, strict=True):
        context = dict(row["context"])[category]
        k = block.context.weight[contexts.encode([context])[0]]
        features = catalog.ranked[category][context]
        vectors = model.feature.weight[catalog.features.encode(features)]
        h, alpha = attend(
            block.attention, vectors, block.user_effect(p, k), block.item_effect(q, k)
        )
        summaries.append(h)
        frequency = torch.tensor([row["praised"].count(feature) for feature in features])
        if frequency.sum():
            error += (frequency / frequency.sum() - alpha).square().sum()
    dependent, _ = attend(model.context_attention, summaries, p, q)
    return model.fusion(torch.cat([model.independent(p, q), dependent]))[0], error


@torch.no_grad()
def test_the_paper_preset_equals_a_literal_transcription():
    torch.manual_seed(0)
    model = Caesar(CaesarConfig(**CaesarConfig.PAPER), DATA.catalog).eval()
    for parameter in model.parameters():
        parameter.normal_(0, 0.4)
    rows = TEST[:12].to_pylist()
    rows[0]["praised"], rows[1]["praised"] = [], ["staff", "staff", "wifi", "unheard of"]
    batch = DATA.catalog.examples(pa.Table.from_pylist(rows, TEST.schema))

    ratings, errors = zip(*(literal(model, row) for row in rows), strict=True)

    torch.testing.assert_close(model.rate(batch), torch.stack(ratings))
    losses = model.losses(batch)
    torch.testing.assert_close(losses["attention"], 10 * sum(errors) / len(rows))
    torch.testing.assert_close(
        losses["rating"], (torch.stack(ratings) - batch.rating).square().mean()
    )


def test_the_benchmarks_baseline_is_the_same_model():
    config = CaesarConfig(**CaesarConfig.PAPER)
    model, baseline = Caesar(config, DATA.catalog), LiteralCaesar(config, DATA.catalog)
    torch.nn.init.normal_(model.fusion.weight)
    baseline.load_state_dict(model.state_dict())
    for rows in (DATA.train[:2], DATA.train[:50]):  # fewer rows than contexts, and more
        torch.testing.assert_close(baseline.losses(rows), model.losses(rows))


def test_attention_learns_which_of_a_contexts_features_an_item_is_praised_for():
    def favourite(row):
        return planted.INTERESTS[dict(row["context"])["companion"]][int(row["item_id"][1:]) % 2]

    rows = [{**row, "praised": [favourite(row)]} for row in EXAMPLES.to_pylist()]
    data = planted.dataset(pa.Table.from_pylist(rows, EXAMPLES.schema))
    model = zoo.fit("caesar", CaesarConfig(batch_size=64), data, Training(epochs=15))

    firsts = [features[0] for features in predict(model, TEST)["features"].to_pylist()]
    assert firsts == list(map(favourite, TEST.to_pylist()))


def test_the_template_names_only_a_context_that_has_features():
    model = Caesar(CaesarConfig(own_features=False), DATA.catalog).eval()
    contexts = [{"companion": "family", "month": "May"}, {"month": "May"}]
    rows = pa.Table.from_pylist([{"context": each} for each in contexts], TEST.schema)

    named, unnamed = predict(model, rows).to_pylist()

    first, second = named["features"][:2]
    assert {first, second} == {"pool", "crib"}
    assert named["explanation"] == (
        f"This product is recommended to you, because its {first} and {second} "
        "are suitable for your current family."
    )
    assert len(set(named["features"])) == len(unnamed["features"]) == 5
    assert unnamed["explanation"].startswith("This product is recommended to you, because of its")


def test_a_context_without_features_still_moves_the_rating():
    random = Random(0)
    rows = [
        {**row, "rating": 2 + 2 * (dict(row["context"])["month"] == "May") + random.gauss(0, 0.2)}
        for row in EXAMPLES.to_pylist()
    ]
    table = pa.Table.from_pylist([{**row, "praised": []} for row in rows], EXAMPLES.schema)
    data, test = planted.dataset(table, weighted=False), part(table, "test")
    model = zoo.fit("caesar", CaesarConfig(batch_size=64), data, Training(epochs=15))
    assert Evaluator.of(data, test).measure(model, test)["rmse"].estimate == pytest.approx(
        0.2, abs=0.2
    )


def test_it_names_the_items_own_features_and_a_context_only_beside_those_of_the_context():
    own = {"i0": ["pool", "staff"], "i1": ["bed"]}
    rows = [
        row | dict.fromkeys(["praised", "features"], own.get(row["item_id"], ["room"]))
        for row in EXAMPLES.to_pylist()
    ]
    data = planted.dataset(pa.Table.from_pylist(rows, EXAMPLES.schema))
    model = zoo.fit("caesar", CaesarConfig(), data, Training(epochs=1))
    asked = [{"item_id": item, "context": {"companion": "family"}} for item in own]

    with_pool, without = predict(model, pa.Table.from_pylist(asked, TEST.schema)).to_pylist()

    assert set(with_pool["features"][:2]) == {"pool", "staff"}
    assert with_pool["explanation"].endswith("its pool is suitable for your current family.")
    assert without["features"][0] == "bed"


def test_a_training_example_does_not_count_its_own_praise():
    rows = EXAMPLES.to_pylist()
    first = next(row for row in rows if row["split"] == "train")
    first |= {"praised": ["sauna"], "features": ["sauna"]}
    data = planted.dataset(pa.Table.from_pylist(rows, EXAMPLES.schema))
    praise, sauna = ItemPraise(data.catalog), data.catalog.features.encode(["sauna"])
    praise.count(data)
    item = data.catalog.items.encode([first["item_id"]])

    (features, others_see), (_, it_sees) = praise(item), praise(item, sauna[None])

    assert others_see[features == sauna].exp() > 1
    assert it_sees[features == sauna].exp() < 0.02

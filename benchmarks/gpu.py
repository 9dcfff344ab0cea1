"""Checks a GPU's results against the CPU's, and times CAESAR and CAML beside their equations.

Usage: python -m benchmarks.gpu [--device cuda] [--steps 200]. It needs torch, numpy and pyarrow.
"""

import argparse
import copy
import time
from dataclasses import replace
from functools import partial

import pyarrow as pa
import torch

from benchmarks.synthetic import generated, with_text
from tests.support.literal_caesar import LiteralCaesar
from tests.support.literal_caml import FULL_SOFTMAX, LiteralCaml
from whyrec.models.base import Training
from whyrec.models.caesar import Caesar, CaesarConfig
from whyrec.models.caml.model import Caml, CamlConfig
from whyrec.models.devices import choose_device
from whyrec.models.grounded.model import Grounded, GroundedConfig
from whyrec.models.ranker import Ranker
from whyrec.models.tagger import Tagger
from whyrec.models.training.steps import WARM_UP

RIVALS = {
    Caesar: (CaesarConfig(), LiteralCaesar, CaesarConfig(**CaesarConfig.PAPER)),
    Caml: (CamlConfig(), LiteralCaml, CamlConfig(**FULL_SOFTMAX)),
}
assert_close = partial(torch.testing.assert_close, rtol=0.02, atol=0.02, check_device=False)


def trained(kind, config, data, device, steps, capture=False):
    """The model, its examples a second once it is warm, and its mean training loss."""
    marks, losses = [], []

    def on_step(epoch, done, total):
        if done // config.batch_size in (WARM_UP + 1, WARM_UP + 1 + steps):
            torch.zeros((), device=device).item()  # waits for the device
            marks.append(time.perf_counter())

    torch.manual_seed(0)
    model, size = kind(config, data.catalog), config.batch_size * (WARM_UP + 1 + steps)
    data = replace(data, train=data.train[:size])
    training = Training(0, 1, 1, str(device), capture, None, on_step, lambda _, x: losses.append(x))
    model.fit(data, training)
    return model, steps * config.batch_size / (marks[1] - marks[0]), sum(losses[0].values())


def check_answers(model, rows):
    """Of a model that was trained on the device, there and on the CPU."""
    model.trust.fill_(1)  # with no validation rows, the network would have no say in the ratings
    here = copy.deepcopy(model).cpu()
    assert_close(model.scores(rows), here.scores(rows))
    pairs = zip(model.explanations(rows), here.explanations(rows), strict=True)
    assert sum(a == b for a, b in pairs) >= 0.9 * len(rows)  # rounding may break a near tie


def check_ranking(data, device):
    model = Grounded(GroundedConfig(candidates=len(data.catalog.items)), data.catalog)
    model.fit(data, Training())
    names, past = data.catalog.items.names, data.train[:500]
    items = pa.table({"item_id": names, "destination": pa.nulls(len(names))})
    history = {
        "user_id": ["0", "1"] * 250,
        "item_id": data.catalog.items.decode(past.item.tolist()),
        "rating": past.rating.numpy(),
        "reviewed_at": pa.nulls(500, pa.timestamp("us")),
    }
    here, there = (
        next(Ranker(each, items).blocks(["0", "1"], pa.table(history)))[1]
        for each in (model, copy.deepcopy(model).to(device))
    )
    assert_close(there, here)
    assert_close(copy.deepcopy(model).to(device).scores(past), model.scores(past))


@torch.inference_mode()
def check_tagger(device):
    tagger, inputs = Tagger(96).eval(), (torch.randn(400, 96 + 128), torch.arange(400) // 20)
    inputs += (torch.arange(20) // 5,)
    own = inputs[0][:, :96], *inputs[1:]
    expected = tagger.encoder(*own)
    assert_close(tagger.to(device).encoder(*(each.to(device) for each in own)), expected)
    pairs, chances = tagger(*(each.to(device) for each in inputs), 0.001)
    assert len(pairs) == len(chances) > 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", type=choose_device)
    parser.add_argument("--steps", type=int, default=200)
    device, steps = vars(parser.parse_args()).values()
    data = with_text(generated(400 * (steps + 10), users=5000, items=2000)[0])
    for kind, (config, literal, printed) in RIVALS.items():
        _, theirs, _ = trained(literal, printed, data, device, steps)
        _, _, expected = trained(kind, config, data, torch.device("cpu"), steps)
        for capture in (False, True)[: 1 + (device.type == "cuda")]:
            model, ours, loss = trained(kind, config, data, device, steps, capture)
            assert abs(loss / expected - 1) < 0.05, (loss, expected)
            check_answers(model, data.train[:64])
            print(
                f"{kind.__name__}{', captured' * capture}: {ours:,.0f} examples a second, "
                f"{ours / theirs:.1f} times the literal version's"
            )
    check_ranking(data, device)
    check_tagger(device)
    print(f"The results on {device} agree with the CPU's.")


if __name__ == "__main__":
    main()

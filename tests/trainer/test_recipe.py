"""One test for each line of the published CNN recipe."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from panthoot_edge.common.settings import load_settings
from panthoot_edge.detect.clips import ClipRule
from panthoot_edge.features.logmel import LogMelFrontEnd
from panthoot_trainer.augment.crops import Crops
from panthoot_trainer.augment.masks import spec_augment
from panthoot_trainer.data.discover import load_dataset
from panthoot_trainer.data.sampler import Sampler, Targets
from panthoot_trainer.data.store import Store
from panthoot_trainer.fitting import loop
from panthoot_trainer.fitting.schedule import Epoch, best_epoch, learning_rate
from panthoot_trainer.models.networks import Scorer, build_network, weighted_layers
from panthoot_trainer.settings import TrainSettings
from tests.support import sounds

CNN = TrainSettings(model="cnn10")
FRONT = LogMelFrontEnd.for_band(100, 2000)


@pytest.fixture
def items(tmp_path):
    lengths = {"background/a": 1, "background/b": 3, "background/c": 4, "hoot/d": 1.2}
    for seed, (name, seconds) in enumerate(lengths.items()):
        sounds.write(tmp_path / "data" / f"{name}.wav", sounds.noise(seconds, seed), subtype="FLOAT")
    return [
        Store(tmp_path / "cache", FRONT).get(example) for example in load_dataset([tmp_path / "data"], CNN).examples
    ]


def history(*f1s):
    return [Epoch(loss=1, validation_loss=1, validation_f1=f1, learning_rate=1) for f1 in f1s]


@pytest.mark.parametrize(
    ("kind", "widths", "millions"), [("cnn10", [64, 128, 256, 512], 4.95), ("cnn12", [64, 128, 256, 512, 1024], 19.9)]
)
def test_blocks_head_and_size(kind, widths, millions):
    network = build_network(kind, FRONT, 3, CNN.dropout)
    block = [nn.Conv2d, nn.BatchNorm2d, nn.ReLU] * 2 + [nn.AvgPool2d, nn.Dropout]
    assert [type(layer) for layer in network.body] == block * len(widths)
    *convolutions, dense, output = weighted_layers(network)
    assert [(c.out_channels, c.kernel_size, c.padding) for c in convolutions] == [
        (w, (3, 3), (1, 1)) for w in np.repeat(widths, 2)
    ]
    assert (dense.weight.shape, output.weight.shape) == ((widths[-1],) * 2, (3, widths[-1]))
    assert sum(parameter.numel() for parameter in network.parameters()) / 1e6 == pytest.approx(millions, abs=0.01)
    assert Scorer(network, CNN.activation).eval()(torch.randn(1, 2, 64, 64)).sum().item() == pytest.approx(1)


def test_he_normal_weights_and_dropout_of_a_half_throughout():
    network = build_network("cnn10", FRONT, 2, CNN.dropout)
    for layer in weighted_layers(network):
        assert layer.weight.std().item() == pytest.approx((2 / layer.weight[0].numel()) ** 0.5, rel=0.1)
    assert [layer.p for layer in network.modules() if isinstance(layer, nn.Dropout)] == [0.5] * 5


def test_files_are_drawn_by_inverse_class_frequency_and_by_length(items):
    sampler, rng = Sampler(items), np.random.default_rng(0)
    drawn = Counter(sampler.draw(rng) for _ in range(20000))
    assert [drawn[item] / 20000 for item in items] == pytest.approx([1 / 16, 3 / 16, 4 / 16, 1 / 2], abs=0.01)


def test_an_epoch_is_11200_random_crops_in_batches_of_32(items, monkeypatch):
    batches = []
    monkeypatch.setattr(
        loop.Fitter, "step", lambda _, windows, targets: batches.append(windows[:, 0, 0, 0].clone()) or 0.0
    )
    loop.Fitter(CNN, FRONT, 2).train_epoch(Crops(FRONT, CNN, Sampler(items), Targets(["background", "hoot"])))
    assert [len(batch) for batch in batches] == [32] * 350
    assert len(torch.cat(batches).unique()) > 800


def test_specaugment_masks_seven_in_ten_with_two_masks_of_8_bands_and_two_of_10_frames():
    torch.manual_seed(0)
    blank = spec_augment(torch.ones(3000, 2, 64, 64), CNN) == 0
    assert torch.equal(blank[:, 0], blank[:, 1])
    assert blank.any(dim=(1, 2, 3)).float().mean() == pytest.approx(0.7, abs=0.03)
    for masked, widest in ((blank[:, 0].all(dim=1), 8), (blank[:, 0].all(dim=2), 10)):
        assert masked.sum(dim=1).max() == 2 * widest
        assert (masked.int().diff(prepend=torch.zeros(3000, 1)) == 1).sum(dim=1).max() == 2


def test_the_optimiser_is_adamw_as_published():
    optimiser = loop.Fitter(CNN, FRONT, 2).optimiser
    assert isinstance(optimiser, torch.optim.AdamW)
    assert (optimiser.defaults["lr"], optimiser.defaults["weight_decay"], CNN.epochs, CNN.mix) == (1e-4, 1e-3, 20, 0)


def test_each_units_incoming_weights_are_held_to_a_norm_of_4_after_a_step():
    fitter = loop.Fitter(CNN, FRONT, 2)
    for layer in weighted_layers(fitter.network):
        layer.weight.data[0] *= 100
    fitter.step(torch.randn(2, 2, 64, 64), torch.eye(2))
    for layer in weighted_layers(fitter.network):
        first, *others = layer.weight.flatten(1).norm(dim=1).tolist()
        assert first == pytest.approx(4, abs=1e-3)
        assert max(others) < 3


def test_the_rate_halves_after_two_epochs_without_a_better_f1_down_to_a_millionth():
    f1s = [0.5, 0.6, 0.6, 0.5, 0.7, 0.1, 0.1, 0.1, 0.1]
    rates = [learning_rate(CNN, history(*f1s[:count]), 0.5) * 1e4 for count in range(10)]
    assert rates == pytest.approx([1, 1, 1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.125])
    assert learning_rate(CNN, history(*[0.5] * 40), 0) == 1e-6


def test_the_checkpoint_with_the_best_f1_is_kept(monkeypatch, tmp_path, items):
    f1s = iter([0.5, 0.9, 0.7])

    def train_epoch(fitter, _):
        fitter.network.output.bias.data.fill_(len(fitter.history) + 1)
        return 1, 1

    monkeypatch.setattr(loop.Fitter, "train_epoch", train_epoch)
    monkeypatch.setattr(loop.Fitter, "validate", lambda *_: history(next(f1s))[0])
    settings, rule = TrainSettings(model="cnn10", epochs=3), ClipRule(["background", "hoot"], "softmax", 1, 0.5)
    crops = Crops(FRONT, settings, Sampler(items), Targets(rule.labels))
    network, epochs = loop.fit_network(settings, crops, [], rule, tmp_path / "checkpoint")
    assert best_epoch(epochs) == 2
    assert network.output.bias.tolist() == [2, 2]


def test_a_file_is_validated_on_the_stations_chunks_with_the_last_zero_padded(items):
    chunks = np.concatenate(list(items[-1].chunks()))
    stations = np.concatenate(list(FRONT.windows(sounds.RATE, chunks=True).of([sounds.noise(1.2, 3)[:, None]])))
    assert np.array_equal(chunks, stations)
    assert chunks.any(axis=(1, 3)).sum(axis=1).tolist() == [64, 64, 21]


@pytest.mark.parametrize("kind", ["cnn10", "cnn12", "svm"])
def test_the_chimpanzee_examples_spell_out_the_defaults_at_48_khz(kind):
    example = load_settings(TrainSettings, {}, Path(__file__).parents[2] / "examples" / f"chimpanzee-{kind}.yaml")
    assert example == TrainSettings(model=kind, band="100:2000", sample_rate=48000)


def briefly_trained(tmp_path, **schedule):
    """The epochs of a network that is to tell two calls apart, validated on two recordings that it has not heard."""
    data = sounds.class_folders(tmp_path / "data", ["hoot", "whistle"], 3)
    store, rule = Store(tmp_path / "cache", FRONT), ClipRule(["hoot", "whistle"], "softmax", 3, 0.5)
    heard, settings = [store.get(example) for example in load_dataset([data], CNN).examples], TrainSettings(**schedule)
    crops = Crops(FRONT, settings, Sampler(heard[:2] + heard[3:5]), Targets(rule.labels))
    return loop.fit_network(settings, crops, [heard[2], heard[5]], rule, tmp_path / "checkpoint")[1]


@pytest.mark.parametrize("kind", ["cnn10", "cnn12"])
def test_a_published_network_learns(tmp_path, kind):
    """By chance the loss would be 0.69."""
    crops = {"cnn10": 160, "cnn12": 64}[kind]
    first, second = briefly_trained(tmp_path, model=kind, epochs=2, crops_per_epoch=crops, batch_size=16)
    assert second.loss < min(0.4, first.loss)
    assert second.validation_f1 == 1


def test_batch_norms_expect_what_they_get_without_dropout(items):
    settings = TrainSettings(model="cnn10", crops_per_epoch=32)
    fitter, crops = (
        loop.Fitter(settings, FRONT, 2),
        Crops(FRONT, settings, Sampler(items), Targets(["background", "hoot"])),
    )
    fitter.train_epoch(crops)
    *before, norm, _, _, _ = fitter.network.eval().body
    given = nn.Sequential(*before)(torch.from_numpy(crops.pool(16, np.random.default_rng(1))[0]))
    assert (given.var(dim=(0, 2, 3)) / norm.running_var).median().item() == pytest.approx(1, abs=0.3)
    assert [layer.p for layer in fitter.network.modules() if isinstance(layer, nn.Dropout)] == [0.5] * 5

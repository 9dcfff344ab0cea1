import pytest

from whyrec.errors import WhyrecError
from whyrec.jobs.shared.recipe import model_config
from whyrec.settings import load

FILE = """\ufeff
[train]
epochs = 7
patience = 2

[datasets.hotels]
inputs = ["landing/hotels"]
train.epochs = 9
features.weighting = "signed"
model.caesar.dim = 32
"""


@pytest.fixture
def home(tmp_path):
    (tmp_path / "whyrec.toml").write_text(FILE, newline="\r\n")
    return tmp_path


def test_each_layer_wins_over_the_one_before(home):
    assert load("other", home=home).train.epochs == 7
    assert load(home=home).train.epochs == 9
    assert load(home=home, preset="paper").features.weighting == "paper"
    overrides = ["train.epochs=3", "features.weighting=signed", "spark.conf.spark.ui.port=4041"]
    settings = load(home=home, preset="paper", overrides=overrides)
    assert (settings.train.epochs, settings.train.patience) == (3, 2)
    assert (settings.features.weighting, settings.features.cover_train) == ("signed", True)
    assert settings.spark.conf == {"spark.ui.port": 4041}


def test_the_paper_preset_reaches_the_model_and_yields_to_its_settings(home):
    settings = load(home=home, preset="paper", overrides=["model.caesar.attention_weight=0.1"])
    config = model_config(settings, "caesar")
    assert (config.dim, config.biases, config.attention_weight) == (8, False, 0.1)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=3", "Unknown setting 'epoch'. Did you mean epochs?"),
        ("train.epochs=0", "train.epochs = 0: Input should be greater than or equal to 1"),
        ("train.epochs", "expected KEY=VALUE"),
        ("train=3", "Setting train = 3"),
        ("ingest.time_zones.IST=Asia/Kolkatta", "Did you mean Asia/Kolkata"),
        ("model.ceasar.dim=4", "Unknown model 'ceasar'. Did you mean caesar"),
        ("model.caesar.dims=4", "Did you mean dim?"),
        ("model.caesar.dim=0", "dim must be a finite number, 1 or more"),
        ("model.caesar.user_dropout=5", "user_dropout must be below 1"),
        ("model.caesar.dim=wide", "model.caesar.dim: Input should be a valid integer"),
    ],
)
def test_a_wrong_setting_is_named(home, override, message):
    with pytest.raises(WhyrecError) as error:
        model_config(load(home=home, overrides=[override]), "caesar")
    assert message in str(error.value)


@pytest.mark.parametrize("name", ["../escape", "", "it's", "a/b"])
def test_a_dataset_name_is_safe_in_paths_and_queries(home, name):
    with pytest.raises(WhyrecError, match="Dataset name"):
        load(name, home=home)


def test_the_dataset_may_be_left_out_only_where_there_is_one(tmp_path):
    assert load(home=tmp_path).dataset == "default"
    (tmp_path / "warehouse/demo").mkdir(parents=True)
    assert load(home=tmp_path).dataset == "default"
    (tmp_path / "warehouse/hotels").mkdir()
    assert load(home=tmp_path).dataset == "hotels"
    (tmp_path / "warehouse/cafes").mkdir()
    with pytest.raises(WhyrecError, match="--dataset: cafes, hotels"):
        load(home=tmp_path)


def test_broken_toml_is_named_with_its_line(home):
    (home / "whyrec.toml").write_text("[train]\nepochs = = 3")
    with pytest.raises(WhyrecError, match=r"whyrec\.toml.*line 2"):
        load(home=home)

"""Each case edits a copy of the package, and sees which results would be made again."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import whyrec
from whyrec.jobs.shared import fingerprints

SCRIPT = """
import json
from whyrec.jobs.shared import fingerprints as of
found = {name: getattr(of, name)() for name in ("extraction", "features", "profiling")}
for name, module in {"caesar": "caesar", "ease": "baselines.ease"}.items():
    model = type(name, (), {"__module__": f"whyrec.models.{module}"})
    for use in ("training", "comparing", "scoring"):
        found[f"{use} {name}"] = getattr(of, use)(model)
print(json.dumps(found))
"""


def of(*uses, models=("caesar", "ease")):
    return {f"{use} {model}" for use in uses for model in models}


def measured(folder):
    return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=folder))


@pytest.fixture(scope="module")
def before():
    return measured(Path(whyrec.__file__).parents[1])


@pytest.fixture
def package(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(Path(whyrec.__file__).parent, tmp_path / "whyrec", ignore=ignored)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "redone"),
    [
        ("jobs/shared/quotes.py", "ITEM = 40", "ITEM = 9", of("training", "comparing", "scoring")),
        ("jobs/text/vectors.py", "return ", "return -", of("training", "comparing")),
        ("jobs/text/mentions.py", "FLOOR = 0.12", "FLOOR = 0.2", {"extraction", *of("scoring")}),
        ("jobs/features/pmi.py", "F.sum(", "F.max(", {"features"}),
        ("jobs/profiles/opinions.py", "REVIEWS = 3", "REVIEWS = 4", {"features", "profiling"}),
        ("jobs/serving/wording.py", "Watch out", "Beware", of("scoring")),
        ("models/training/steps.py", "Adam(", "AdamW(", of("training", models=["caesar"])),
    ],
)
def test_a_change_of_behaviour_is_noticed(before, package, file, old, new, redone):
    edit(package / file, old, new)
    after = measured(package.parent)
    assert redone <= {name for name in before if after[name] != before[name]}


def test_new_weights_of_the_tagger_are_noticed(before, package):
    (package / "jobs/text/tagger.safetensors").write_bytes(b"other weights")
    assert measured(package.parent)["extraction"] != before["extraction"]


def test_a_change_to_one_model_redoes_only_its_own_results(before, package):
    edit(package / "models/caesar.py", "dim: int = 16", "dim: int = 8")
    after = measured(package.parent)
    changed = {name for name in before if after[name] != before[name]}
    assert changed == of("training", "comparing", "scoring", models=["caesar"])


def test_comments_docstrings_and_moves_redo_nothing(before, package):
    (package / "models/data/tokens.py").rename(package / "models/nn/words.py")
    for path in package.rglob("*.py"):
        text = path.read_text().replace("models.data.tokens", "models.nn.words")
        path.write_text(text.replace('"""', '"""Reworded. ', 1) + "\n# A remark.\n")
    assert measured(package.parent) == before


def test_a_module_that_is_not_there_is_an_error():
    with pytest.raises(ModuleNotFoundError):
        fingerprints.sources("whyrec.jobs.features.gone")

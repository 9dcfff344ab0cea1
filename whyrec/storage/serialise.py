"""A model as a folder of JSON and safetensors."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import TypeAdapter, ValidationError
from safetensors.torch import load_model, save_model

from whyrec.errors import WhyrecError, unknown
from whyrec.models.base import Config, Model
from whyrec.models.data.dataset import Catalog, Ids, Vocabulary
from whyrec.models.grounded.format1 import GroundedFormat1
from whyrec.models.zoo import model_type

FORMAT = 2
"""Format 1 differs only in how `grounded` ranks."""
REQUEST = pa.schema(
    {"user_id": pa.string(), "item_id": pa.string(), "context": pa.map_(pa.string(), pa.string())}
)


def parse_config(name: str, values: Mapping[str, Any]) -> Config:
    config_type = model_type(name).config_type
    known = [field.name for field in fields(config_type)]
    for key in values.keys() - known:
        raise unknown(f"{name} setting", key, known)
    try:
        return TypeAdapter(config_type).validate_python(values)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, ("model", name, *first["loc"])))
        raise WhyrecError(f"Setting {key}: {first['msg']}.") from None


def save(name: str, model: Model, folder: Path) -> None:
    """Leaves the model on the CPU."""
    description = {"format": FORMAT, "name": name, "config": asdict(model.config)}
    (folder / "model.json").write_text(json.dumps(description, indent=2))
    catalog = json.dumps(
        model.catalog, default=lambda x: x.names if isinstance(x, Ids) else vars(x)
    )
    (folder / "catalog.json").write_text(catalog)
    # cuDNN keeps a GRU's weights as views of one buffer, which safetensors refuses.
    save_model(model.cpu(), str(folder / "weights.safetensors"))


def load(folder: Path) -> Model:
    """The model, on the CPU wherever it was trained."""
    description = json.loads((folder / "model.json").read_text())
    if description["format"] > FORMAT:
        raise WhyrecError("This model was saved by a later whyrec. Upgrade whyrec to load it.")
    name, catalog = description["name"], json.loads((folder / "catalog.json").read_text())
    catalog |= {key: Ids(catalog[key]) for key in ("users", "items", "features", "sentences")}
    catalog["contexts"] = {category: Ids(names) for category, names in catalog["contexts"].items()}
    vocabulary = catalog["vocabulary"]
    catalog["vocabulary"] = Vocabulary(**vocabulary | {"tokens": Ids(vocabulary["tokens"])})
    kind = model_type(name)
    if (name, description["format"]) == ("grounded", 1):
        kind = GroundedFormat1
    config = parse_config(name, kind.config_type.FORMERLY | description["config"])
    model = kind(config, Catalog(**catalog))
    load_model(model, folder / "weights.safetensors")
    return model.eval()

"""Typed, frozen settings: defaults, then whyrec.toml, a dataset's own section, a preset, --set."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from whyrec.errors import WhyrecError, unknown

DATASET_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
DEVICE = r"^(auto|cpu|cuda(:[0-9]+)?)$"
INPUT_COLUMNS = (
    *("review_id", "user_id", "item_id", "rating", "title", "text", "reviewed_at", "stayed_at"),
    *("companion", "name", "city", "state", "country", "categories", "is_open"),
    *("price", "latitude", "longitude", "brand", "attributes"),
)
PAPER_PRESET = {
    "preset": "paper",
    "features": {"split": "hash", "weighting": "paper", "cover_train": True},
    "compare": {"splits": 5},
}

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]


class Section(BaseModel):
    """A group of settings. An unknown key is an error that names the nearest one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise unknown("setting", key, cls.model_fields)
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise WhyrecError(f"Setting {key} = {first['input']!r}: {first['msg']}.") from None


class SparkSettings(Section):
    master: str = "local[*]"
    """Where Spark runs: this machine, or a cluster such as `spark://host:7077`."""
    memory: str = Field("4g", pattern=r"^[1-9][0-9]*[mg]$")
    """The driver's heap."""
    small_mb: int = Field(192, ge=0, le=512)
    """The driver itself checks and writes rows of under so many MB, which saves seconds a table."""
    conf: dict[str, str | int | float | bool] = {}
    """Further Spark properties, which win over whyrec's own."""
    python: str | None = None
    """The executors' Python, with whyrec's dependencies. Default: the same path as this one."""
    device: str = Field("auto", pattern=DEVICE)
    """Where Spark's workers tag and score. `auto` takes a GPU that has 1 GB for each core."""
    wait_seconds: float = Field(600, gt=0)
    """Fail when a cluster has run no task this long after the start."""


class StorageSettings(Section):
    endpoint: str | None = Field(None, pattern=r"^https?://\S+$")
    """An S3-compatible server. Default: `AWS_ENDPOINT_URL`, or else AWS itself."""
    region: str | None = None
    """The bucket's region. Default: `AWS_REGION`, or else `us-east-1`."""
    use_role: bool = False
    """Without keys in the environment, ask AWS for the role of the instance, task or pod."""


class IngestSettings(Section):
    encoding: str = "utf-8"
    """The text encoding of the dumps."""
    columns: dict[str, str] = {}
    """Where a table's unusual names go, as in `user_id = "Guest"`. A dot goes into an object."""
    contexts: tuple[str, ...] = ()
    """Columns that become context categories, under their own names in lower case."""
    header: tuple[str, ...] = ()
    """Column names for CSV files that have none."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February. Needed only where no other date in the file shows it."""
    time_zones: dict[str, str] = {}
    """What a zone's short name in a date stands for, as in `IST = "Asia/Kolkata"`."""
    rating_scale: tuple[float, float] | None = None
    """The dumps' lowest and highest rating, which become 1 and 5. Unset, files must be in stars."""
    max_rejected: float = Field(0.5, ge=0, le=1)
    """A file with a greater share of rejects is refused whole."""
    check_drift: bool = True
    """Refuse a file whose columns turned null, or whose scale shifted, against earlier files."""
    max_quiet_nights: int | None = Field(None, ge=1)
    """Fail when this many days have passed without new input."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in self.columns.keys() - set(INPUT_COLUMNS):
            raise unknown("key of ingest.columns", name, INPUT_COLUMNS)
        for zone in self.time_zones.values():
            if zone not in available_timezones():
                raise unknown("zone in ingest.time_zones", zone, available_timezones())
        if self.rating_scale and self.rating_scale[0] >= self.rating_scale[1]:
            raise WhyrecError("Setting ingest.rating_scale: give the lowest rating first.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise WhyrecError(f"Setting ingest.encoding: {self.encoding!r} is unknown.") from None
        return self


class VocabularySettings(Section):
    size: int = Field(40_000, ge=1)
    """How many of the most frequent tokens are kept."""
    concepts: tuple[str, ...] = ()
    """Your own concepts, such as `["pool", "front desk"]`, in place of the mined ones."""
    min_concept_share: float = Field(0.005, ge=0, le=1)
    """A mined concept is in at least this share of the training reviews."""
    common_words: int = Field(100, ge=0)
    """This many of the most frequent words are too common to be mined as concepts."""


class FeatureSettings(Section):
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds a split by `hash`."""
    split: Literal["time", "hash"] = "time"
    """`time` holds out the latest reviews. `hash` is random, and is used if most are undated."""
    k_core: int = Field(1, ge=1)
    """Keep only users and items with this many examples."""
    cover_train: bool = False
    """In a split by `hash`, move rows so that every user and item is in train."""
    weighting: Literal["signed", "paper"] = "signed"
    """`paper` is CAESAR's Eq. 2 as printed: unsigned, with no support or shrinkage."""
    min_support: int = Field(3, ge=1)
    """A feature that fewer of a context's reviews praise has weight 0 there."""
    shrinkage: float = Field(20.0, ge=0)
    """The number of praising reviews at which a weight counts half."""
    groups: tuple[tuple[str, ...], ...] = ()
    """Features that reasons count as one, or keep apart, as `[["wifi", "internet"], ["bar"]]`."""
    vocabulary: VocabularySettings = VocabularySettings()


class TrainSettings(Section):
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds initial weights and batch order."""
    epochs: int = Field(40, ge=1)
    """The most passes over the training examples."""
    patience: int = Field(5, ge=1)
    """Stop after this many epochs without a better validation loss."""
    device: str = Field("auto", pattern=DEVICE)
    """`auto` takes a GPU when there is one."""
    capture: bool = False
    """On a GPU, replay the steps of CAESAR and CAML as CUDA graphs. It is unmeasured."""
    features_per_context: int = Field(100, ge=1)
    """How many of a context's top-ranked features a model sees."""

    @property
    def schedule(self) -> dict[str, Any]:
        """What `Training` takes."""
        return self.model_dump(exclude={"features_per_context"})


class Filters(Section):
    category: Names = ()
    """Only items in any of these categories."""
    min_rating: float | None = Field(None, ge=1, le=5)
    """Only items whose reviews give this many stars on average."""
    max_price: float | None = Field(None, ge=0)
    """Only items whose price, or price level, is known to be at most this."""
    has: Names = ()
    """Only items with all these attributes, each as `NAME` or `NAME=VALUE`."""
    near: tuple[Latitude, Longitude] | None = None
    """With `within`, only items near this latitude and longitude."""
    within: float | None = Field(None, gt=0)
    """How near, in kilometres."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.near is None) != (self.within is None):
            raise WhyrecError("Give `near` and `within` together.")
        return self


NO_FILTERS = Filters()


class Rules(Filters):
    """What every answer keeps to."""

    exclude: tuple[str, ...] = ()
    """Ids of items that are never recommended."""
    max_per_brand: int | None = Field(None, ge=1)
    """The most items of one brand in a list."""
    max_per_category: int | None = Field(None, ge=1)
    """The most items of one category in a list. A category that most items have is not capped."""


class ScoreSettings(Rules):
    k: int = Field(10, ge=1, le=1000)
    """Recommendations stored for each user, and similar items for each item."""

    @property
    def rules(self) -> Rules:
        return Rules(**self.model_dump(exclude={"k"}))


class PromoteSettings(Section):
    automatic: bool = True
    """Off, `promote` gives its verdict and leaves the `champion` alias to a person."""


class CompareSettings(Section):
    splits: int | None = Field(None, ge=1, le=100)
    """How many windows in time, or seeded splits. Default: 3 with 5,000 dated reviews, else 1."""
    trials: int = Field(10, ge=1)
    """Settings tried for each model on each split, its own first."""
    seconds: float | None = Field(None, gt=0)
    """Start no further trial of a model on a split once its trials have taken this long."""
    within_destination: bool = False
    """Rank only the items of a held-out review's destination."""


ExportFormat = Literal["parquet", "jsonl", "csv"]


class ExportSettings(Section):
    targets: tuple[str, ...] = Field((), repr=False)
    """Folders and database URLs that each night ends by writing. `{dataset}` is its name."""
    format: ExportFormat = "parquet"
    """The format of a folder's files."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_without_quoting(cls, values: Any) -> Any:
        """The usual message repeats the value, and this one may hold a password."""
        if isinstance(values, cls):
            return values
        targets = values.get("targets", ()) if isinstance(values, Mapping) else None
        if not isinstance(targets, list | tuple) or not all(isinstance(t, str) for t in targets):
            raise WhyrecError('Setting export.targets: give a list, as in ["exports"].')
        return values


class TidySettings(Section):
    keep_days: int = Field(30, ge=0)
    """Snapshots and predictions older than this go, unless an aliased version has them."""
    keep_versions: int = Field(30, ge=0)
    """Each model keeps this many of its latest versions, besides those in use or with an alias."""
    vacuum_hours: int = Field(168, ge=0)
    """Replaced files stay this long, for time travel and for readers that are still at work."""


class AirflowSettings(Section):
    train_queue: str = "gpu"
    """The queue of training tasks. An executor without queues ignores it."""
    train_pool: str | None = None
    """The pool of training tasks. Unset, it is `gpu` in whyrec's own Airflow, and else none."""
    on_failure: str | None = None
    """A function to call with a failed task's context, as `package.module.function`."""
    tidy_schedule: str = "0 12 * * 0"
    """When the weekly DAG runs, as a cron expression in UTC."""


class Settings(Section):
    """Everything that one dataset's stages need to know."""

    home: Path
    dataset: str
    inputs: tuple[str, ...] = ()
    """Files, folders or globs of dumps, relative to the workspace, or `s3://` addresses."""
    models: tuple[str, ...] = Field(("grounded",), min_length=1)
    """The models that the DAG trains; the first is the default of `--model`."""
    schedule: str = "0 0 * * *"
    """When the DAG runs, as a cron expression in UTC."""
    warehouse: str = "warehouse"
    """The folder of the tables, relative to the workspace, or `s3://bucket/prefix`."""
    tracking_uri: str | None = None
    """An MLflow tracking server. Default: `MLFLOW_TRACKING_URI`, or else a SQLite store here."""
    preset: Literal["paper"] | None = None
    """`paper` gives each paper's own equations and sizes."""
    spark: SparkSettings = SparkSettings()
    storage: StorageSettings = StorageSettings()
    ingest: IngestSettings = IngestSettings()
    features: FeatureSettings = FeatureSettings()
    train: TrainSettings = TrainSettings()
    promote: PromoteSettings = PromoteSettings()
    score: ScoreSettings = ScoreSettings()
    export: ExportSettings = ExportSettings()
    compare: CompareSettings = CompareSettings()
    tidy: TidySettings = TidySettings()
    airflow: AirflowSettings = AirflowSettings()
    model: dict[str, dict[str, Any]] = {}
    """Each model's own settings, by its name."""

    def locate(self, place: str) -> str:
        """A path from the settings as an absolute one; a URI as it is."""
        return place if "://" in place else str(self.home / Path(place).expanduser())


def workspace() -> Path:
    return Path(os.environ.get("WHYREC_HOME") or "whyrec-home").expanduser().resolve()


def configured_datasets(home: Path) -> list[str]:
    return list(_read_file(home)[1])


def require_datasets(home: Path) -> list[str]:
    if names := configured_datasets(home):
        return names
    raise WhyrecError(
        f"{home / 'whyrec.toml'} has no dataset to schedule. Add a section such as "
        '[datasets.hotels] with inputs = ["landing/hotels"], or set WHYREC_HOME.'
    )


def load(
    dataset: str | None = None,
    *,
    home: Path | None = None,
    preset: str | None = None,
    overrides: Sequence[str] = (),
    only: Sequence[str] = (),
) -> Settings:
    """The settings of `dataset`, which may be left out where the workspace has only one.

    With `only`, the file's other keys are passed over, and their mistakes with them.
    """
    home = home or workspace()
    shared, datasets = _read_file(home)
    given = reduce(_merge, map(_parse_override, overrides), {"preset": preset} if preset else {})
    if dataset is None:
        dataset = _only_dataset(list(datasets) or _stored_datasets(home, shared | given))
    if not DATASET_NAME.fullmatch(dataset):
        raise WhyrecError(f"Dataset name {dataset!r}: use up to 64 letters, digits, - and _.")
    stored = _merge(shared, datasets.get(dataset, {}))
    stored = {key: stored[key] for key in only or stored if key in stored}
    on_paper = _merge(stored, given).get("preset") == "paper"
    if given.get("preset") == "paper":  # each model has a preset of its own, which also wins
        stored.pop("model", None)
    layers = [stored, PAPER_PRESET if on_paper else {}, given, {"home": home, "dataset": dataset}]
    return Settings.parse(reduce(_merge, layers))


def _read_file(home: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The shared settings in whyrec.toml, and each dataset's own."""
    path = home / "whyrec.toml"
    try:
        shared = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise WhyrecError(f"{path}: {error}") from None
    datasets = shared.pop("datasets", {})
    if not isinstance(datasets, dict) or not all(isinstance(d, dict) for d in datasets.values()):
        raise WhyrecError(f"{path}: give each dataset a section of its own, [datasets.NAME].")
    return shared, datasets


def _stored_datasets(home: Path, values: Mapping[str, Any]) -> list[str]:
    """Never the demo's, or a user's first dumps would join its generated reviews."""
    place = str(values.get("warehouse", "warehouse"))
    if "://" in place:  # others may share it, so whatever lies there need not be this workspace's
        raise WhyrecError("With a warehouse at a URI, name the dataset: --dataset, or whyrec.toml.")
    folders = (home / Path(place).expanduser()).glob("[!.]*/")
    return sorted({folder.name for folder in folders} - {"demo"})


def _only_dataset(names: list[str]) -> str:
    if len(names) > 1:
        raise WhyrecError(f"Choose a dataset with --dataset: {', '.join(names)}.")
    return names[0] if names else "default"


def _parse_override(override: str) -> dict[str, Any]:
    """`train.epochs=3` as nested dicts. A value that is not TOML is a bare string."""
    key, equals, text = override.partition("=")
    if not equals:
        raise WhyrecError(f"--set {override}: expected KEY=VALUE, as in train.epochs=3.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    # Spark's property names have dots of their own.
    *sections, name = key.strip().split(".", 2 if key.startswith("spark.conf.") else -1)
    return reduce(lambda inner, section: {section: inner}, reversed(sections), {name: value})


def _merge(base: dict[str, Any], update: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in update.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if nested else value
    return merged

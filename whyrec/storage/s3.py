"""How delta-rs and Spark reach a warehouse or dumps in S3. Keys stay in the environment."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Self

from deltalake.fs import DeltaStorageHandler
from pyarrow.fs import FileSelector

from whyrec.errors import TemporaryError, WhyrecError
from whyrec.settings import Settings

KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
TOKEN = "AWS_SESSION_TOKEN"
_S3A = "org.apache.hadoop.fs.s3a"
# Hadoop's own list goes on to ask a cloud's metadata address.
_FROM_KEYS = f"{_S3A}.TemporaryAWSCredentialsProvider,{_S3A}.SimpleAWSCredentialsProvider"
_FROM_ROLE = "software.amazon.awssdk.auth.credentials.DefaultCredentialsProvider"
_STATUS = r"status code(?:: |\s+\S+ )"  # delta-rs may put an arrow and the number on a new line
_IMPATIENT = {"max_retries": "1", "connect_timeout": "5s", "timeout": "10s"}


@dataclass(frozen=True)
class S3:
    """It holds no secret, so it may be logged, or pickled to Spark's workers."""

    endpoint: str | None
    region: str
    use_role: bool

    @classmethod
    def of(cls, settings: Settings) -> Self | None:
        """The warehouse's storage; None unless it is S3."""
        return cls.holding([settings.warehouse], settings)

    @classmethod
    def holding(cls, places: Iterable[str], settings: Settings) -> Self | None:
        """The storage of those `places` that are in S3; None if none is."""
        if not (addresses := list(filter(is_address, places))):
            return None
        given = settings.storage
        endpoint = given.endpoint or _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        region = given.region or _variable("AWS_REGION", "AWS_DEFAULT_REGION") or "us-east-1"
        if any(re.match(r"\w+://[^/]*:.*@", each) for each in (*addresses, endpoint or "")):
            raise WhyrecError(f"Addresses are logged: give keys as {' and '.join(KEYS)}.")
        return cls(endpoint and endpoint.rstrip("/"), region, given.use_role)

    def credentials(self) -> dict[str, str]:
        """The variables that a process needs, to read S3 as this one does."""
        if not self.use_role and not all(map(os.environ.get, KEYS)):
            raise WhyrecError(
                f"S3 needs {' and '.join(KEYS)} in the environment. "
                "For the role of an instance, task or pod, set storage.use_role=true."
            )
        return {name: os.environ[name] for name in (*KEYS, TOKEN) if os.environ.get(name)}

    def delta_options(self) -> dict[str, str]:
        # Of two writers of one version, the store refuses the second.
        options = {"AWS_REGION": self.region, "conditional_put": "etag"}
        if self.endpoint:
            options["AWS_ENDPOINT_URL"] = self.endpoint
            options["allow_http"] = str(self.endpoint.startswith("http://")).lower()
        return options | self.credentials()

    def bucket(self, name: str, is_patient: bool = True) -> DeltaStorageHandler:
        options = self.delta_options() | ({} if is_patient else _IMPATIENT)
        return DeltaStorageHandler(f"s3://{name}", options)

    @contextmanager
    def explaining(self, address: str) -> Iterator[None]:
        try:
            yield
        except WhyrecError:
            raise
        except Exception as error:  # delta-rs has no one class for the store's errors
            where = self.endpoint or f"AWS in {self.region}"
            is_refusal = re.search(rf"NoSuchBucket|path segment|{_STATUS}[34](?!29)", str(error))
            kind = WhyrecError if is_refusal else TemporaryError
            raise kind(f"Cannot open {address} at {where}: {_explain(str(error))}") from None

    def spark_conf(self) -> dict[str, str]:
        """No keys: these go on a command line. Spark passes its environment's keys to Hadoop."""
        hadoop = {
            "fs.s3.impl": f"{_S3A}.S3AFileSystem",
            "fs.s3a.aws.credentials.provider": _FROM_ROLE if self.use_role else _FROM_KEYS,
            "fs.s3a.endpoint.region": self.region,
            # The default reads ahead into each executor's heap.
            "fs.s3a.input.stream.type": "classic",
        }
        if self.endpoint:
            hadoop |= {"fs.s3a.endpoint": self.endpoint, "fs.s3a.path.style.access": "true"}
        return {f"spark.hadoop.{key}": value for key, value in hadoop.items()}


def is_address(place: str) -> bool:
    return place.startswith(("s3://", "s3a://"))


def bucket_and_key(address: str) -> tuple[str, str]:
    """Not parsed as a URL: a key may hold "?", "#" and "%"."""
    bucket, _, key = address.partition("://")[2].partition("/")
    return bucket, key.strip("/")


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


@cache
def require_bucket(s3: S3, root: str) -> None:
    """One impatient listing. Both libraries retry for minutes, or take no bucket for no table."""
    with s3.explaining(root):
        files = DeltaStorageHandler(root, s3.delta_options() | _IMPATIENT)
        files.get_file_info_selector(FileSelector(""))


def _explain(error: str) -> str:
    """Never the store's own words, which may quote the key and the token."""
    code = re.search(r"<Code>(\w+)</Code>", error)
    status = re.search(rf"{_STATUS}(\d+)", error)
    if code and code[1] == "NoSuchBucket":
        return "there is no such bucket. Create it, or check the address."
    if "path segment" in error:
        return 'a key there has "//", a control character, or a part that is only dots. Rename it.'
    if status and status[1] in ("401", "403"):
        return (
            f"access was refused ({(code or status)[1]}). Check the credentials and their rights."
        )
    if status and status[1] == "404":
        return "it is not there."
    if answer := code or status:
        return f"it answered {answer[1]}. Check storage.endpoint and storage.region."
    return "there was no usable answer. Check storage.endpoint, storage.region and the network."

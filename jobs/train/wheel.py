"""This whyrec as a wheel. A version carries it, since the name on PyPI is not ours."""

import hashlib
from base64 import urlsafe_b64encode
from importlib.metadata import version
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from whyrec.jobs.runtime.package import package_files

SERVING_NEEDS = ("mlflow", "numpy", "pandas", "pyarrow", "pydantic", "safetensors", "torch")


def requirements() -> list[str]:
    """What the wheel needs to answer. PyPI has no local builds, such as `+cpu`."""
    return [f"{name}=={version(name).partition('+')[0]}" for name in SERVING_NEEDS]


def write_wheel(folder: Path) -> Path:
    release = version("whyrec")
    info = f"whyrec-{release}.dist-info"
    files = {f"whyrec/{name}": path.read_bytes() for name, path in package_files().items()} | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: whyrec\nVersion: {release}\n".encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = [f"{name},sha256={_hash(content)},{len(content)}" for name, content in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,"]).encode()
    with ZipFile(path := folder / f"whyrec-{release}-py3-none-any.whl", "w", ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return path


def _hash(content: bytes) -> str:
    return urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()

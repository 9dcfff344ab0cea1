"""The package as users install it, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).parents[2]
FOLDERS = ("dags", "expectations", "jobs", "models")


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree, free of earlier builds."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: name and (ROOT / name).exists(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Test"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository):
    run(sys.executable, "-m", "build", "--no-isolation", cwd=repository)
    return next(repository.glob("dist/*.whl"))


def test_the_wheel_holds_every_source_file(repository, wheel):
    sources = run("git", "ls-files", "whyrec", *FOLDERS, cwd=repository).split()
    expected = {f"whyrec/{name.removeprefix('whyrec/')}" for name in sources}
    packed = {name for name in ZipFile(wheel).namelist() if name.startswith("whyrec/")}
    assert packed == expected - {f"whyrec/{link}" for link in FOLDERS}


def install(source, folder):
    """A new environment that borrows this one's dependencies, but not its whyrec."""
    venv.create(folder, with_pip=True)
    run(folder / "bin/python", "-m", "pip", "install", "--quiet", "--no-deps", source)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return packages / "whyrec"


def contents(package):
    files = (path for path in package.rglob("*.*") if path.suffix != ".pyc")
    return {path.relative_to(package): path.read_bytes() for path in files}


@pytest.mark.slow
def test_the_demo_runs_from_a_wheel_and_a_git_url_installs_the_same(repository, wheel, tmp_path):
    from_wheel = install(wheel, tmp_path / "wheel")
    assert contents(install(f"git+{repository.as_uri()}", tmp_path / "git")) == contents(from_wheel)

    environment = {key: value for key, value in os.environ.items() if "WHYREC" not in key}
    environment["PYSPARK_PYTHON"] = str(tmp_path / "wheel/bin/python")
    demo = [tmp_path / "wheel/bin/whyrec", "demo"]
    printed = run(*demo, cwd=tmp_path, env=environment, stderr=subprocess.STDOUT)

    assert "generated, not real" in printed
    assert "warn" not in printed.lower()
    assert "Good for a business trip: " in printed

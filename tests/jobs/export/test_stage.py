import json
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import date

import pytest
from click.testing import CliRunner

from whyrec.api.run import Run
from whyrec.api.stages import Call
from whyrec.cli import main
from whyrec.errors import TemporaryError, WhyrecError
from whyrec.jobs.export.stage import export
from whyrec.settings import load
from whyrec.storage.locks import lock


def call(dataset, *arguments):
    environment = {"WHYREC_HOME": str(dataset.settings.home)}
    return CliRunner().invoke(main, arguments, env=environment, catch_exceptions=False)


def configure(dataset, *targets):
    home = dataset.settings.home
    (home / "whyrec.toml").write_text(f"[export]\nformat = 'csv'\ntargets = {json.dumps(targets)}")
    return load(home=home)


def test_settings_paths_start_at_the_workspace_and_typed_ones_here(hotels, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    home = configure(hotels, "out/{dataset}", "sqlite:///db/served.db").home

    def targets(*arguments):
        rows = json.loads(call(hotels, "export", "--json", *arguments).stdout)
        return {row["target"] for row in rows}

    assert targets() == {f"{home}/out/hotels/*.csv", f"sqlite:///{home}/db/served.db"}
    assert targets("here", "--format", "jsonl") == {f"{tmp_path}/here/*.jsonl"}


def test_a_target_that_is_down_does_not_hold_up_the_next(hotels, tmp_path):
    home = configure(hotels, f"postgresql:///db?host={tmp_path}", "out").home

    assert call(hotels, "export").exit_code == 75
    assert (home / "out/items.csv").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        [""],
        ["sqlite://"],
        ["s3://bucket/prefix"],
        ["mysql://me:hunter2@/db"],
        ["postgresql:/me:hunter2@/db"],
        ["postgresql://me:x@hunter2@/db"],
        ["postgresql://me:hunter2/db"],
        ["postgresql://:5432/db?password=x@hunter2"],
        ["dbname=db password=hunter2"],
        ["--set", "export.targets=postgresql://me:hunter2@/db"],
        ["--set", "export=postgresql://me:hunter2@/db"],
    ],
)
def test_a_bad_target_is_refused_without_being_quoted(hotels, arguments, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = call(hotels, "export", *arguments)

    assert (result.exit_code, "hunter2" in result.output) == (2, False)
    assert [each.name for each in tmp_path.iterdir()] == ["home"]


def test_an_empty_dataset_and_an_unknown_format_are_refused(tmp_path):
    with pytest.raises(WhyrecError, match="nothing to export"):
        export(load(home=tmp_path), tmp_path / "out")
    with pytest.raises(WhyrecError, match="Did you mean jsonl"):
        export(load(home=tmp_path), tmp_path / "out", "json")


def test_it_waits_for_a_scoring_to_end(hotels, tmp_path):
    with ThreadPoolExecutor() as pool, lock(hotels.settings, "score"):
        exporting = pool.submit(export, hotels.settings, tmp_path / "out")
        assert not wait([exporting], timeout=1).done
        hotels.recommend_to("a", "b", "c")

    assert exporting.result()[1]["rows"] == 3


def test_run_exports_only_after_a_scoring_and_hides_no_fault(hotels, tmp_path):
    def finish(target, results, faults):
        night = Call(configure(hotels, target), "grounded", date(2024, 3, 1), False, True)
        Run(night, results=results, faults=faults).export()
        return results.get("export"), faults

    assert finish("out", {"train": {}}, []) == (None, [])
    assert [row["rows"] for row in finish("out", {"score": {}}, [])[0]] == [2, 2]
    down = f"postgresql:///db?host={tmp_path}"
    assert len(finish(down, {"score": {}}, ["A model failed."])[1]) == 2
    with pytest.raises(TemporaryError):
        finish(down, {"score": {}}, [])


def test_forget_names_the_exports(hotels, tmp_path):
    targets = [f"{tmp_path}/out/*.parquet", f"sqlite:///{tmp_path}/served.db"]
    for target in (tmp_path / "out", tmp_path / "out", targets[1]):
        export(hotels.settings, target)

    listed = "\n  ".join(["or delete it:", *targets])
    assert f"{listed}\n" in call(hotels, "forget", "ann", "--anyway").stdout

"""`recommend` and the registered version, after a whole run."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import mlflow
import pandas as pd
import pytest
import requests
from requests.adapters import HTTPAdapter, Retry

from whyrec import sample, tables
from whyrec.storage.registry import Registry


def test_a_loaded_version_gives_the_lists_that_recommend_gives(ran):
    Registry(ran.settings)
    model = mlflow.pyfunc.load_model("models:/hotels-grounded@champion")
    asked = [{"user_id": sample.USER}, {"liked": ["1000", "Oslo Grand"], "companion": "family"}]
    commands = [[sample.USER], ["--liked=1000", "Oslo Grand", "--context", "companion=family"]]

    answers = model.predict(pd.DataFrame(asked), params={"k": 4})

    columns = ["rank", "item_id", "explanation"]
    for number, arguments in enumerate(commands):
        expected = pd.DataFrame(ran.json("recommend", *arguments, "-k", "4"))[columns]
        assert (
            answers[answers.request == number][columns].values.tolist() == expected.values.tolist()
        )
    assert len(model.predict(pd.DataFrame([{}]))) == 10
    assert model.predict(pd.DataFrame([{"item_id": "Oslo Grand"}])).item_name[0] == "Oslo Grand"
    for request, message in [
        ({"companion": "famly"}, "Did you mean family"),
        ({"item_id": "nope"}, "Unknown item"),
        ({"liked": [1000]}, "as text"),
    ]:
        with pytest.raises(mlflow.MlflowException, match=message):
            model.predict(pd.DataFrame([request]))


@pytest.mark.slow
def test_mlflow_serves_a_version_in_a_clean_environment_without_the_warehouse(copy):
    expected = copy.json("recommend", sample.USER, "-k", "2")
    shutil.rmtree(copy.home / "warehouse")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = (
        f"-m mlflow models serve -m models:/hotels-grounded@champion -p {port} --env-manager uv"
    )
    environment = os.environ | {
        "MLFLOW_TRACKING_URI": f"sqlite:///{copy.home}/mlflow.db",
        "MLFLOW_ENV_ROOT": str(copy.home / "environments"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    environment.pop("PYTHONPATH", None)
    client = requests.Session()
    client.trust_env = False
    client.mount("http://", HTTPAdapter(max_retries=Retry(900, backoff_factor=1, backoff_max=1)))

    def ask(**request):
        body = {"dataframe_records": [request], "params": {"k": 2}}
        return client.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=200)

    arguments = [sys.executable, *command.split()]
    with subprocess.Popen(
        arguments, env=environment, cwd=copy.home, start_new_session=True
    ) as server:
        try:
            listed, rated = ask(user_id=sample.USER), ask(user_id=sample.USER, item_id="1000")
            mistaken = ask(companion="famly")
        finally:
            os.killpg(server.pid, signal.SIGKILL)

    assert list(copy.home.glob("environments/**/site-packages/whyrec/jobs/serving/pyfunc.py"))
    served = [row["explanation"] for row in listed.json()["predictions"]]
    assert served == [row["explanation"] for row in expected]
    assert 1 <= rated.json()["predictions"][0]["predicted"] <= 5
    assert (mistaken.status_code, "Did you mean family" in mistaken.text) == (400, True)


def test_recommend_gives_the_stored_list_and_starts_no_jvm(ran):
    command = [sys.executable, "-m", "whyrec", "recommend", sample.USER, "-k", "3", "--json"]
    without_java = {"WHYREC_HOME": ran.home, "JAVA_HOME": ran.home / "no java"}
    done = subprocess.run(
        command, env=os.environ | without_java, stdout=subprocess.PIPE, check=True
    )
    stored = sorted(
        ran.rows(tables.RECOMMENDATIONS, user_id=[sample.USER]), key=lambda r: r["rank"]
    )
    close = [
        {key: pytest.approx(r[key], abs=1e-4) for key in ("score", "predicted")} for r in stored
    ]
    expected = [r | c | {"as_of": str(r["as_of"])} for r, c in zip(stored, close, strict=True)]
    assert json.loads(done.stdout) == expected


def test_a_context_filters_or_explains_only_where_it_means_something(ran):
    context = ["destination=oslo", "companion=Business", "month=March"]
    rows = ran.json("recommend", "a stranger", *(f"--context={each}" for each in context))

    in_oslo = {hotel.name: hotel for hotel in sample.hotels() if hotel.city == "Oslo"}
    assert set() < {row["item_name"] for row in rows} <= in_oslo.keys()
    for row in rows:
        if set(in_oslo[row["item_name"]].good) & set(sample.INTERESTS["business"]):
            assert "Good for a business trip: " in row["explanation"]
    assert not any("March" in row["explanation"] for row in rows)

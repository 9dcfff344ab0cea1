"""The commands, the Python API and the registered version, after a whole run."""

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

import whyrec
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


def test_the_command_python_and_a_version_answer_each_question_alike(ran):
    Registry(ran.settings)
    model, hotels = (
        mlflow.pyfunc.load_model("models:/hotels-grounded@champion"),
        whyrec.open(home=ran.home),
    )
    cheap, user = {"max_price": 3, "min_rating": 2}, sample.USER
    questions = [
        (["recommend", user], hotels.recommend(user, k=3, **cheap), {"user_id": user}),
        (
            ["similar", "Oslo Grand"],
            hotels.similar("Oslo Grand", k=3, **cheap),
            {"similar_to": "Oslo Grand"},
        ),
        (["search", "a pool"], hotels.search("a pool", k=3, **cheap), {"search": "a pool"}),
        (
            ["search", "wifi", "--user", user],
            hotels.search("wifi", user=user, k=3, **cheap),
            {"search": "wifi", "user_id": user},
        ),
    ]
    prices = dict(hotels.sql("SELECT item_id, price FROM items").values)

    columns = ["rank", "item_id", "item_name", "explanation"]
    for command, frame, request in questions:
        printed = pd.DataFrame(ran.json(*command, "-k3", "--max-price=3", "--min-rating=2"))
        served = model.predict(pd.DataFrame([request | {"filters": cheap}]), params={"k": 3})
        assert frame[columns].values.tolist() == printed[columns].values.tolist()
        assert frame[columns].values.tolist() == served[columns].values.tolist()
        assert len(frame) == 3
        assert all(prices[item] <= 3 for item in frame.item_id)
        assert all(quotes[0]["reviewed_on"] for quotes in frame.evidence)
        assert frame.item_name[0] in ran.call(*command, "--max-price=3", "--min-rating=2").stdout

    story = hotels.item("Oslo Grand")
    assert json.loads(json.dumps(story, default=str)) == ran.json("item", "Oslo Grand")
    told = model.predict(pd.DataFrame([{"story_of": "Oslo Grand"}])).explanation.tolist()
    assert told[0] == story["pros"][0]["explanation"] in ran.call("item", "Oslo Grand").stdout


def test_answers_find_what_was_planted(ran):
    hotels, planted = whyrec.open(home=ran.home), {hotel.id: hotel for hotel in sample.hotels()}
    for hotel in map(planted.get, hotels.search("a good pool", k=3).item_id):
        assert "pool" in (*hotel.good, *hotel.known_for)
    story = hotels.item("1000")
    assert {point["feature"] for point in story["cons"][:2]} == set(planted["1000"].bad)

    stored = hotels.sql("SELECT * FROM similar_items WHERE item_id = '1000' ORDER BY rank")
    asked = hotels.similar(1000, k=3)
    assert stored.similar_item_id.tolist() == asked.item_id.tolist() != []
    assert stored.evidence.tolist() == asked.evidence.tolist()

    nothing = ran.call("search", "snorkelling", "--json")
    assert (nothing.stdout, "'snorkelling'" in nothing.stderr) == ("[]\n", True)
    assert "Did you mean Oslo Grand" in ran.call("similar", "Oslo Grnd").stderr


def test_python_runs_the_stages_under_standing_rules(copy):
    hotels = whyrec.open("hotels", home=copy.home, overrides=["score.max_price=2"])
    assert hotels.run()["score"]["status"] == "scored"
    dearest = "SELECT max(price) FROM items JOIN {} ON items.item_id = {}"
    for table, column in [("recommendations r", "r.item_id"), ("similar_items", "similar_item_id")]:
        assert hotels.sql(dearest.format(table, column)).values.tolist() == [[2]]
    assert hotels.export(copy.home / "out").rows.sum() > 0


def test_a_question_about_items_loads_no_model(ran):
    code = (
        "import sys, whyrec; h = whyrec.open(); h.similar('1000'); h.search('pool'); h.item('1000')"
    )
    code += "; sys.exit(len({'torch', 'mlflow', 'pyspark'} & sys.modules.keys()))"
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"WHYREC_HOME": ran.home}, check=True
    )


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
    printed = json.loads(json.dumps(stored, default=str))
    expected = [r | c for r, c in zip(printed, close, strict=True)]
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

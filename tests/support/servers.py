"""Real servers on loopback: S3, MLflow, and a Spark master with its workers."""

import json
import os
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import psutil

HOST = "127.0.0.1"
BUCKET = "reviews"
KEYS = {
    "AWS_ACCESS_KEY_ID": "KEYOFTHETESTS",
    "AWS_SECRET_ACCESS_KEY": "secret-of-the-tests",
    "AWS_SESSION_TOKEN": "token-of-the-tests",
}
QUICK_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m"


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def bare_environment(hosts):
    """No keys, and none of the marks of a test or CI that make MLflow keep quiet by itself.

    Python may ask only for loopback, and notes what it asks for in the file `hosts`.
    """
    kept = ("PATH", "HOME", "JAVA_HOME", "LANG", "TMPDIR", "XDG_CACHE_HOME")
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "AWS_EC2_METADATA_DISABLED": "true",
        "HOSTS_ASKED_FOR": str(hosts),
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": str(Path(__file__).with_name("offline")),
        "XDG_CONFIG_HOME": str(hosts.parent),
    }


@dataclass(frozen=True)
class S3:
    endpoint: str
    folder: Path

    def requests(self):
        """The WSGI variables of each request so far."""
        return list(map(json.loads, (self.folder / "requests").read_text().splitlines()))


@contextmanager
def s3_server(folder):
    """In a process of its own: delta-rs holds the GIL while it waits for some answers."""
    port = free_port()
    with _serving(
        [sys.executable, __file__, port], port, folder, bare_environment(folder / "hosts")
    ):
        s3 = S3(f"http://{HOST}:{port}", folder)
        client(s3).create_bucket(Bucket=BUCKET)
        yield s3


def _serve_s3(port):
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import run_simple

    def noting(environ, respond):
        with one_at_a_time:  # moto's conditional put is a look and then a put
            with Path("requests").open("a") as notes:
                print(json.dumps(environ, default=repr), file=notes)
            return app(environ, respond)

    app, one_at_a_time = create_backend_app("s3"), Lock()
    run_simple(HOST, port, noting, threaded=True)


def client(s3):
    import boto3

    keys = {name.lower(): value for name, value in KEYS.items()}
    return boto3.client("s3", "us-east-1", endpoint_url=s3.endpoint, **keys)


def objects(s3):
    """Every object's bytes, by its key."""
    job = client(s3)
    pages = job.get_paginator("list_objects_v2").paginate(Bucket=BUCKET)
    keys = [found["Key"] for page in pages for found in page.get("Contents", ())]
    return {key: job.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in keys}


@contextmanager
def mlflow_server(folder, environment):
    port = free_port()
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", port]
    command += ["--workers", 1, "--backend-store-uri", f"sqlite:///{folder}/mlflow.db"]
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with _serving(command, port, folder, environment | quiet):
        yield f"http://{HOST}:{port}"


@contextmanager
def spark_cluster(folder, environment, workers=2):
    from whyrec.jobs.runtime.session import prepare_environment

    prepare_environment()
    environment = environment | {
        **{name: os.environ[name] for name in ("SPARK_HOME", "JAVA_HOME") if name in os.environ},
        "SPARK_LOCAL_IP": HOST,
        "SPARK_DAEMON_JAVA_OPTS": f"{QUICK_JAVA} -Dspark.master.rest.enabled=false",
    }

    def daemon(name, kind, port, *arguments):
        command = [f"{os.environ['SPARK_HOME']}/bin/spark-class", f"org.apache.spark.deploy.{kind}"]
        command += ["--host", HOST, "--port", port, "--webui-port", 0, *arguments]
        return _serving(command, port, folder / name, environment)

    master = f"spark://{HOST}:{(port := free_port())}"
    with ExitStack() as running:
        running.enter_context(daemon("master", "master.Master", port))
        for name in (f"worker-{number}" for number in range(workers)):
            size = ["--cores", 1, "--memory", "1g", "--work-dir", folder / name]
            running.enter_context(daemon(name, "worker.Worker", free_port(), *size, master))
        yield master


def python_without(folder, *packages):
    """A Python with all of this one's packages but some."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not any(package in entry.name for package in (*packages, "__pycache__")):
            (site / entry.name).symlink_to(entry)
    return folder / "bin" / "python"


@contextmanager
def _serving(command, port, folder, environment):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("w") as log:
        options = {"cwd": folder, "env": environment, "stdout": log, "stderr": log}
        process = psutil.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, **options)
    try:
        deadline = time.monotonic() + 300
        while not _answers(port):
            is_starting = process.poll() is None and time.monotonic() < deadline
            assert is_starting, (folder / "log").read_text()
            time.sleep(0.2)
        yield
    finally:
        end(process)


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def end(process):
    """End a process and all that it started."""
    with suppress(psutil.NoSuchProcess):
        for each in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()


if __name__ == "__main__":
    _serve_s3(int(sys.argv[1]))

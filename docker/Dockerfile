# One image for Airflow, MLflow and Spark, so that drivers and executors run the same code.
FROM python:3.14-slim-trixie

RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-25-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/*

# The large dependencies first, in a layer that a change to the code leaves as it is.
COPY constraints.txt docker/requirements.txt /tmp/pins/
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_SYSTEM_PYTHON=1
RUN pip install --no-cache-dir uv && uv pip install --constraint /tmp/pins/constraints.txt \
    --requirement /tmp/pins/requirements.txt apache-airflow mlflow pyspark torch

COPY . /tmp/whyrec
RUN uv pip install --constraint /tmp/pins/constraints.txt "/tmp/whyrec[airflow]" \
    && rm -rf /tmp/whyrec

# The id of the workspace's owner on the host.
ARG UID=1000
RUN useradd --create-home --uid "$UID" whyrec \
    && install --directory --owner whyrec /workspace /artifacts \
        /airflow /airflow/config /airflow/dags /airflow/logs
USER whyrec
WORKDIR /home/whyrec
ENV WHYREC_HOME=/workspace AIRFLOW_HOME=/airflow MLFLOW_DISABLE_TELEMETRY=true

RUN python -m whyrec.jobs.spark --s3 && python -m whyrec.warm_up \
    && echo "from whyrec.dags.definitions import *  # each dataset's Airflow DAGs" \
        > /airflow/dags/whyrec_dags.py \
    && echo "from whyrec.dags.backfills import task_instance_mutation_hook" \
        > /airflow/config/airflow_local_settings.py

ENTRYPOINT ["tini", "--"]
CMD ["whyrec", "--help"]

# Airflow, Postgres, MLflow and Spark on one host. Run docker/init first: see docs/guides/docker.md.
name: whyrec

x-whyrec: &whyrec
  image: whyrec
  pull_policy: never # built here, by airflow-init; a public image of that name is not ours
  restart: unless-stopped

x-airflow-environment: &airflow-environment
  WHYREC_BACKFILL_POOL: backfill
  WHYREC_TRAIN_POOL: gpu
  AIRFLOW__API__BASE_URL: http://localhost:${AIRFLOW_PORT:-8080}
  AIRFLOW__API__ENABLE_SWAGGER_UI: "false" # it loads its scripts from remote hosts
  AIRFLOW__API__SECRET_KEY: ${AIRFLOW_SECRET_KEY:?run docker/init}
  AIRFLOW__API_AUTH__JWT_SECRET: ${AIRFLOW_JWT_SECRET:?run docker/init}
  AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run docker/init}@redis:6379/0
  AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
  AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://airflow-api:8080/execution/
  AIRFLOW__CORE__EXECUTOR: CeleryExecutor
  AIRFLOW__CORE__FERNET_KEY: ${AIRFLOW_FERNET_KEY:?run docker/init}
  AIRFLOW__CORE__LOAD_EXAMPLES: "false"
  # As many as the worker runs. More would wait in Celery's queue, which knows no priority, and time out.
  AIRFLOW__CORE__PARALLELISM: "4"
  AIRFLOW__CORE__PLUGINS_FOLDER: /workspace/plugins
  AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://whyrec:${POSTGRES_PASSWORD:?run docker/init}@postgres/airflow

x-airflow: &airflow
  <<: *whyrec
  environment: *airflow-environment
  volumes: [./workspace:/workspace, airflow-logs:/airflow/logs]
  depends_on:
    airflow-init: {condition: service_completed_successfully}

x-airflow-worker: &airflow-worker
  <<: *airflow
  shm_size: 2g
  depends_on:
    airflow-api: {condition: service_healthy}
    mlflow: {condition: service_healthy}
    spark-worker: {condition: service_started}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: whyrec
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/init}
      POSTGRES_DB: airflow
    configs:
      - {source: mlflow-database, target: /docker-entrypoint-initdb.d/mlflow.sql}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck: # over TCP, on which it listens only once its databases are made
      test: [CMD, pg_isready, --host=127.0.0.1, --username=whyrec, --dbname=airflow]
      interval: 5s
      retries: 24

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD:?run docker/init}"]

  mlflow:
    <<: *whyrec
    command: >-
      mlflow server --host 0.0.0.0 --port 5000 --workers 2 --artifacts-destination /artifacts
      --allowed-hosts mlflow:5000,localhost:*,127.0.0.1:*
    environment:
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://whyrec:${POSTGRES_PASSWORD:?run docker/init}@postgres/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:${MLFLOW_PORT:-5000}:5000"]
    volumes: [artifacts:/artifacts]
    depends_on:
      airflow-init: {condition: service_completed_successfully}
    healthcheck: &answers
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
      interval: 10s
      start_period: 3m

  spark-master:
    <<: *whyrec
    command: spark-class org.apache.spark.deploy.master.Master --host spark-master --port 7077
    environment:
      SPARK_MASTER_OPTS: -Dspark.master.rest.enabled=false

  spark-worker:
    <<: *whyrec
    command: >-
      spark-class org.apache.spark.deploy.worker.Worker --work-dir /tmp/spark
      --cores ${SPARK_CORES:-8} --memory ${SPARK_MEMORY:-8g} spark://spark-master:7077
    environment:
      SPARK_WORKER_OPTS: -Dspark.worker.cleanup.enabled=true
    volumes: [./workspace:/workspace]
    depends_on: [spark-master]

  airflow-init:
    <<: *airflow
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: {UID: "${WHYREC_UID:?run docker/init}"}
    restart: "no"
    command:
      - sh
      - -c
      - >-
        airflow db migrate && airflow pools set gpu ${GPU_SLOTS:-1} "Training tasks"
        && airflow pools set backfill 1 "The other tasks of backfills"
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}

  airflow-api:
    <<: *airflow
    command:
      - sh
      - -c
      - >-
        (umask 077 && printf '{"admin": "%s"}' "$$AIRFLOW_PASSWORD" > /airflow/passwords.json)
        && exec airflow api-server --host 0.0.0.0 --port 8080
    environment:
      <<: *airflow-environment
      AIRFLOW_PASSWORD: ${AIRFLOW_PASSWORD:?run docker/init}
      AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE: /airflow/passwords.json
    ports: ["127.0.0.1:${AIRFLOW_PORT:-8080}:8080"]
    healthcheck:
      <<: *answers
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/v2/version')"]

  airflow-scheduler:
    <<: *airflow
    command: airflow scheduler

  airflow-dag-processor:
    <<: *airflow
    command: airflow dag-processor

  airflow-worker:
    <<: *airflow-worker
    command: airflow celery worker --skip-serve-logs --concurrency 4 --queues ${WORKER_QUEUES:-default,gpu}

  airflow-gpu-worker:
    <<: *airflow-worker
    profiles: [gpu]
    command: airflow celery worker --skip-serve-logs --concurrency ${GPU_SLOTS:-1} --queues gpu
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

configs:
  mlflow-database:
    content: CREATE DATABASE mlflow;

volumes:
  airflow-logs:
  artifacts:
  postgres:

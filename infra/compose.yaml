# Ray, MLflow on PostgreSQL, S3, the sweep dashboard and cameras on one machine. See docs/cluster.md.
name: clearway

x-storage: &storage
  AWS_ACCESS_KEY_ID: ${S3_KEY:?run infra/make-env}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?run infra/make-env}
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"
  CLEARWAY_STORAGE: s3://clearway

x-clearway: &clearway
  build: {context: .., dockerfile: infra/Dockerfile, target: cpu}
  init: true

x-ray: &ray
  <<: *clearway
  shm_size: 4gb
  environment:
    <<: *storage
    MLFLOW_TRACKING_URI: http://mlflow:5000
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run infra/make-env}

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 port asks for credentials, so the others stay on the container's loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
      - -s3.config=/etc/s3.json
    configs: [{source: s3-identities, target: /etc/s3.json}]
    volumes: [s3:/data]
    ports: ["127.0.0.1:8333:8333"]
    healthcheck:
      test: wget --quiet --output-document=/dev/null http://127.0.0.1:8333/healthz
      interval: 3s
      retries: 40

  bucket:
    <<: *clearway
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('clearway', exist_ok=True)"]
    environment: *storage
    depends_on: {s3: {condition: service_healthy}}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run infra/make-env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: pg_isready --host=127.0.0.1 --username=mlflow
      interval: 3s
      retries: 40

  mlflow:
    <<: *clearway
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --workers=2
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
      - --artifacts-destination=s3://clearway/artifacts
    environment:
      <<: *storage
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow:${POSTGRES_PASSWORD:?run infra/make-env}@postgres/mlflow
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false" # Its job runners take 3 GB.
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      test: wget --quiet --output-document=/dev/null http://127.0.0.1:5000/health
      interval: 3s
      retries: 60
    depends_on:
      bucket: {condition: service_completed_successfully}
      postgres: {condition: service_healthy}

  sweeps:
    <<: *clearway
    command: [python, infra/sweep_dashboard.py]
    environment: *storage
    ports: ["127.0.0.1:8080:8080"]
    depends_on: {bucket: {condition: service_completed_successfully}}

  ray-head:
    <<: *ray
    # It runs drivers only: the containers share one machine, whose CPUs must count once.
    command: [ray, start, --block, --head, --num-cpus=0, --dashboard-host=0.0.0.0]
    ports: ["127.0.0.1:8265:8265"]
    healthcheck:
      test: ray health-check --address=ray-head:6379
      interval: 10s
      retries: 20
    depends_on: {mlflow: {condition: service_healthy}}

  ray-worker:
    <<: *ray
    command: [ray, start, --block, "--address=ray-head:6379"]
    depends_on: {ray-head: {condition: service_healthy}}

  # Only on request: docker compose --profile serve up serve. See docs/serving.md.
  serve:
    <<: *clearway
    build: {context: .., dockerfile: infra/Dockerfile, target: serve}
    profiles: [serve]
    command: [clearway, serve, /site/cameras.yaml, --host=0.0.0.0]
    environment:
      <<: *storage
      MLFLOW_TRACKING_URI: http://mlflow:5000
      CLEARWAY_TOKEN: ${CLEARWAY_TOKEN:-} # Without it, the server refuses to start.
    env_file: [{path: site/passwords.env, required: false, format: raw}]
    volumes: [./site:/site:ro, serve:/home/clearway]
    ports: ["127.0.0.1:8090:8090"]
    restart: unless-stopped
    stop_grace_period: 30s

configs:
  s3-identities:
    content: |
      {"identities": [{
        "name": "clearway",
        "credentials": [{
          "accessKey": "${S3_KEY:?run infra/make-env}",
          "secretKey": "${S3_SECRET:?run infra/make-env}"
        }],
        "actions": ["Admin", "Read", "Write", "List"]
      }]}

volumes:
  postgres:
  s3:
  serve:

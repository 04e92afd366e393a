# From the repository's root:
#   docker build -f infra/Dockerfile --target cpu -t clearway:cpu .
#   docker build -f infra/Dockerfile --target cuda -t clearway:cuda .
#   docker build -f infra/Dockerfile --target serve -t clearway:serve .   (no training stack)
FROM python:3.14-slim-trixie AS base
# torch.compile needs a compiler, and KubeRay's probes need wget.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ wget \
    && rm -rf /var/lib/apt/lists/*
# Without this file a Ray head asks cloud metadata addresses where it runs, even with statistics off.
RUN useradd --create-home --uid 1000 clearway \
    && echo "provider: {type: local}" > /home/clearway/ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_AUTH_MODE=token \
    RAY_JOB_STOP_WAIT_TIME_S=120 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    HF_HUB_DISABLE_TELEMETRY=1 \
    PIP_DISABLE_PIP_VERSION_CHECK=1 \
    PIP_CONSTRAINT=/opt/clearway/constraints.txt \
    PYTHONUNBUFFERED=1
# A job that uploads no working directory runs here.
WORKDIR /opt/clearway
COPY constraints.txt ./

FROM python:3.14-slim-trixie AS serve
ENV PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_CONSTRAINT=/opt/clearway/constraints.txt PYTHONUNBUFFERED=1
WORKDIR /opt/clearway
COPY constraints.txt infra/serve-requirements.txt ./
# hadolint ignore=DL3013
RUN useradd --create-home --uid 1000 clearway \
    && pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch torchvision \
    && pip install --no-cache-dir --requirement serve-requirements.txt
COPY . .
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --no-deps --editable .
USER 1000

FROM base AS cuda
# These wheels bring CUDA with them; the host needs only its driver and the container toolkit.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY . .
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --editable ".[depth,detection]" psycopg2-binary
USER 1000

FROM base AS cpu
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch torchvision
COPY . .
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --editable ".[depth,detection]" psycopg2-binary
USER 1000

# Build from the repository's root. Targets: `service` (the default) and `segmenter-gpu`.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY services services
RUN python3 -m venv /opt/maskwright \
    && /opt/maskwright/bin/pip install --no-cache-dir --constraint constraints.txt '.[s3]'

FROM build AS build-gpu
RUN /opt/maskwright/bin/pip install --no-cache-dir --constraint constraints.txt '.[gpu,detect]'

FROM ${BASE} AS runtime
# `maskwright backup` reads from a short-lived replica, so it needs the Redis server.
RUN apt-get update \
    && apt-get install -y --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home maskwright \
    && install -d -o maskwright /data /cache
ENV PATH=/opt/maskwright/bin:$PATH \
    MASKWRIGHT_DATA=/data \
    XDG_CACHE_HOME=/cache \
    NUMBA_CACHE_DIR=/cache/numba
USER 10001
WORKDIR /data
ENTRYPOINT ["maskwright"]

FROM runtime AS segmenter-gpu
COPY --from=build-gpu /opt/maskwright /opt/maskwright

FROM runtime AS service
COPY --from=build /opt/maskwright /opt/maskwright

# From the repository's root: docker build --file deploy/Dockerfile --target TARGET --tag planloop-TARGET .
# The targets are services, cpu, nvidia and qualcomm. The last is for linux/arm64.

FROM python:3.11-bookworm AS build
COPY . /source
WORKDIR /source
RUN python -m venv /opt/planloop && /opt/planloop/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM build AS build-cpu
# Built for the processors of the last decade, since the builder's own may have instructions that a node lacks.
ARG CMAKE_ARGS="-DGGML_NATIVE=OFF -DGGML_AVX2=ON -DGGML_FMA=ON -DGGML_F16C=ON -DLLAVA_BUILD=OFF"
RUN /opt/planloop/bin/pip install --no-cache-dir --constraint constraints.txt ".[llamacpp]"

FROM build AS build-qualcomm
RUN /opt/planloop/bin/pip install --no-cache-dir --constraint constraints.txt ".[qnn]"

FROM nvidia/cuda:12.8.1-devel-ubuntu24.04 AS build-nvidia
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv python3-dev
COPY . /source
WORKDIR /source
ARG CMAKE_ARGS="-DGGML_CUDA=ON -DGGML_NATIVE=OFF -DLLAVA_BUILD=OFF"
RUN python3 -m venv /opt/planloop && /opt/planloop/bin/pip install --no-cache-dir --constraint constraints.txt ".[llamacpp]"

FROM nvidia/cuda:12.8.1-runtime-ubuntu24.04 AS nvidia
RUN apt-get update && apt-get install --yes --no-install-recommends python3 libgomp1 ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home planloop && install --directory --owner planloop /cache
COPY --from=build-nvidia /opt/planloop /opt/planloop
ENV PATH=/opt/planloop/bin:$PATH PLANLOOP_HOME=/home/planloop PLANLOOP_CACHE=/cache
USER 10001
ENTRYPOINT ["planloop"]

FROM python:3.11-slim-bookworm AS runtime
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home planloop && install --directory --owner planloop /cache
ENV PATH=/opt/planloop/bin:$PATH PLANLOOP_HOME=/home/planloop PLANLOOP_CACHE=/cache
USER 10001
ENTRYPOINT ["planloop"]

FROM runtime AS cpu
COPY --from=build-cpu /opt/planloop /opt/planloop

FROM runtime AS qualcomm
COPY --from=build-qualcomm /opt/planloop /opt/planloop

FROM runtime AS services
COPY --from=build /opt/planloop /opt/planloop

# Two images that run `cocolot evaluate CoCoLoT` on the workspace mounted at /workspace. From the repository's root:
#   docker build -f docker/Dockerfile --target cpu  -t cocolot:cpu  .
#   docker build -f docker/Dockerfile --target cuda -t cocolot:cuda .

FROM python:3.14-slim-trixie AS base
# OpenCV links these. Debian keeps only the latest version of each, so a pin would stop the build at its next update.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgl1 libglib2.0-0t64 \
    && rm -rf /var/lib/apt/lists/*
COPY setup.cfg pyproject.toml README.md trackers.ini docker/install.sh /opt/cocolot/source/
COPY tracker /opt/cocolot/source/tracker
# Every cache can be written by any user, so that results can belong to the one named by `docker run --user`.
ENV PATH=/opt/cocolot/venv/bin:$PATH \
    HF_HOME=/opt/cocolot/cache/hub \
    COCOLOT_CACHE=/opt/cocolot/cache/networks \
    NUMBA_CACHE_DIR=/opt/cocolot/cache/numba \
    MPLCONFIGDIR=/opt/cocolot/cache/matplotlib \
    VOT_REGISTRY=/opt/cocolot/source/trackers.ini \
    USER=cocolot
WORKDIR /workspace
# `vot evaluate` would exit with 0 after a failure.
CMD ["cocolot", "evaluate", "CoCoLoT"]

# PyPI's build of torch brings its own CUDA libraries, and NVIDIA's container runtime adds the driver.
FROM base AS cuda
RUN sh /opt/cocolot/source/install.sh /opt/cocolot
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    COCOLOT_DEVICE=cuda

FROM base AS cpu
RUN sh /opt/cocolot/source/install.sh /opt/cocolot --index-url https://download.pytorch.org/whl/cpu
ENV COCOLOT_DEVICE=cpu

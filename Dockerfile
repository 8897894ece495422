FROM python:3.12-slim AS build
# `cpu`, or `cuda` for PyPI's torch, which brings its own CUDA libraries and is ten times the size.
ARG DEVICE=cpu
RUN python -m venv /opt/postern
ENV PATH=/opt/postern/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY requirements.lock ./
RUN case $DEVICE in \
      cpu) pip install --no-deps -c requirements.lock torch torchvision \
             --index-url https://download.pytorch.org/whl/cpu ;; \
      cuda) pip install -c requirements.lock torch torchvision ;; \
      *) echo "DEVICE is cpu or cuda" >&2; exit 1 ;; \
    esac
COPY pyproject.toml README.md LICENSE NOTICE.md ./
COPY app app
COPY ml ml
COPY migrations migrations
RUN pip install -c requirements.lock '.[oidc,postgres,scim]'

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home postern \
    && install -d -o postern -m 700 /data /keys /cache /models
COPY --from=build /opt/postern /opt/postern
USER postern
# Commands such as `postern backup FILE` write where they run.
WORKDIR /data
ENV PATH=/opt/postern/bin:$PATH \
    XDG_CACHE_HOME=/cache \
    POSTERN_DATA_DIR=/data \
    POSTERN_MODEL_DIR=/models \
    POSTERN_ENCRYPTION_KEY_FILE=/keys/encryption.key
VOLUME ["/data", "/keys"]
EXPOSE 8000
HEALTHCHECK --start-period=5m CMD ["python", "-c", \
    "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["postern", "serve", "--host", "0.0.0.0"]

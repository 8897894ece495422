FROM python:3.12-slim AS build
RUN python -m venv /opt/postern
# The CPU build of torch is a tenth the size of PyPI's.
RUN /opt/postern/bin/pip install --no-cache-dir torch torchvision \
    --index-url https://download.pytorch.org/whl/cpu
WORKDIR /src
COPY pyproject.toml README.md LICENSE NOTICE.md ./
COPY app app
COPY ml ml
COPY migrations migrations
RUN /opt/postern/bin/pip install --no-cache-dir .

FROM python:3.12-slim
RUN useradd --uid 10001 --create-home postern \
    && install -d -o postern -m 700 /data /keys /cache /models
COPY --from=build /opt/postern /opt/postern
USER postern
ENV PATH=/opt/postern/bin:$PATH \
    XDG_CACHE_HOME=/cache \
    POSTERN_DATA_DIR=/data \
    POSTERN_MODEL_DIR=/models \
    POSTERN_ENCRYPTION_KEY_FILE=/keys/encryption.key
VOLUME ["/data", "/keys"]
EXPOSE 8000
HEALTHCHECK --start-period=3m CMD ["python", "-c", \
    "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
CMD ["postern", "serve", "--host", "0.0.0.0"]

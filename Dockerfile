FROM python:3.11-slim AS build
# Optional dependencies, such as "milvus".
ARG EXTRAS=""
COPY . /source
RUN python -m venv /opt/memstrata \
    && /opt/memstrata/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home memstrata && install -d -o memstrata -g memstrata -m 700 /data
COPY --from=build /opt/memstrata /opt/memstrata
ENV PATH=/opt/memstrata/bin:$PATH \
    MEMSTRATA_DATA_DIR=/data \
    HF_HOME=/data/models \
    PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/memstrata
VOLUME /data
EXPOSE 8400
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8400); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["memstrata"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8400"]

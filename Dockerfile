# The HTTP service. See docs/service.md.
FROM python:3.14-slim AS build
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY retrieval retrieval
RUN python -m venv /opt/outfit && /opt/outfit/bin/pip install --no-cache-dir ".[serve,buckets]"

FROM python:3.14-slim
COPY --from=build /opt/outfit /opt/outfit
RUN useradd --create-home --uid 1000 outfit
USER outfit
ENV PATH=/opt/outfit/bin:$PATH OUTFIT_CACHE=/tmp/outfit-cache
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
# It refuses to start without OUTFIT_TOKEN. Arguments after the image's name are added to these.
ENTRYPOINT ["outfit", "serve", "--index", "/index", "--host", "0.0.0.0", "--port", "8000"]

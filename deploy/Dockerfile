# From the repository's root: docker build --file deploy/Dockerfile --tag l2b .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/l2b \
    && /opt/l2b/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home --home-dir /var/lib/l2b l2b
COPY --from=build /opt/l2b /opt/l2b
ENV PATH=/opt/l2b/bin:$PATH PYTHONUNBUFFERED=1 L2B_DATA=/var/lib/l2b
USER 10001
WORKDIR /var/lib/l2b
EXPOSE 8000
ENTRYPOINT ["l2b"]
CMD ["run", "web", "--host", "0.0.0.0"]

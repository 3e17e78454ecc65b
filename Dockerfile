FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/intarsia uv sync --locked --no-dev --no-editable --compile-bytecode

FROM python:3.11-slim
COPY --from=build /opt/intarsia /opt/intarsia
RUN useradd --create-home --uid 1000 intarsia && install -d -o intarsia /home/intarsia/.cache
USER intarsia
ENV PATH=/opt/intarsia/bin:$PATH
CMD ["intarsia", "serve"]

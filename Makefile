# uv is used where it is installed, and otherwise put into .tools/.
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH):$(CURDIR)/.tools/conda/bin
STUBS ?= .

.PHONY: install demo test lint stubs protos check-protos up wheel-check curl quality

install: $(UV)
	$(UV) sync --locked --quiet

.tools/uv/bin/uv:
	python3 -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv

demo: install
	$(BIN)/python examples/sample_collection.py .demo
	$(BIN)/intarsia index .demo/images --data .demo/data
	$(BIN)/intarsia search .demo/query.png --data .demo/data --top 5
	$(BIN)/intarsia search --text "a house at night" --data .demo/data --top 5
	@echo "Serving the web page at http://localhost:$${INTARSIA_HTTP_PORT:-8080} until Ctrl-C"
	$(BIN)/intarsia serve --data .demo/data

test: install
	scripts/require redis-server docker-compose curl
	scripts/require --optional npm grpcurl chromium strace
	(cd examples/node && npm install --loglevel error) || [ -z "$$CI" ]
	$(BIN)/pytest -rs --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

protos: stubs
	$(BIN)/python scripts/write_reference.py

stubs: install
	$(BIN)/python -m grpc_tools.protoc -Iprotos --python_out=$(STUBS) --mypy_out=quiet:$(STUBS) protos/intarsia/v1/*.proto
	$(BIN)/python -m grpc_tools.protoc -Iprotos --grpc_python_out=$(STUBS) \
		--include_source_info --descriptor_set_out=$(STUBS)/intarsia/v1/intarsia.binpb protos/intarsia/v1/intarsia.proto

check-protos: install
	rm -rf .cache/stubs && mkdir -p .cache/stubs
	$(MAKE) stubs STUBS=.cache/stubs
	diff -r -x __init__.py -x __pycache__ .cache/stubs/intarsia/v1 intarsia/v1 || { echo "The stubs are stale: run make protos"; exit 1; }
	$(BIN)/python scripts/write_reference.py --check

up: install
	scripts/require redis-server
	scripts/up

quality: install
	$(UV) run --with-requirements benchmarks/requirements.txt python benchmarks/quality.py \
		$(or $(TASKS),$(error Give the folder of tasks: make quality TASKS=folder)) $(ONLY)

wheel-check: install-from-wheel install-from-git

install-from-%: install curl
	UV=$(abspath $(UV)) scripts/check-install $*

curl:
	scripts/require curl

.PHONY: chaos
chaos: install
	scripts/require redis-server
	PYTHONPATH=tests/support $(BIN)/python benchmarks/chaos.py --kills $(or $(KILLS),100) --operations $(or $(OPERATIONS),50000) --seed $(or $(SEED),0)

.PHONY: bench
bench: install
	scripts/require redis-server
	PYTHONPATH=tests/support:benchmarks $(UV) run --with-requirements benchmarks/requirements.txt python -m speed \
		$(or $(TASKS),$(error Give the folder of tasks: make bench TASKS=folder)) $(ONLY)

PYTHON ?= python3
STACK ?= dev
BIN := .venv/bin
E2E := $(BIN)/pytest tests/e2e -n 2 --dist loadgroup --durations 10

.PHONY: up sandbox down demo test lint programs e2e e2e-full e2e-versions bench

## Deploy a stack on the local sandbox.
up: .venv/installed
	@$(BIN)/python -m sandbox deploy $(STACK)

## Start the sandbox, and deploy nothing.
sandbox: .venv/installed
	@$(BIN)/python -m sandbox up

## Stop the sandbox and remove its cluster.
down: .venv/installed
	@$(BIN)/python -m sandbox down

## Run a job on real Ray, across a CPU group, a GPU group and a TPU slice.
demo: .venv/installed
	@$(BIN)/python -m sandbox.demo

## Lint, types, unit tests and mock tests. No Go, no cluster.
test: lint
	$(BIN)/pytest -q -n 2

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

## Build what the end-to-end tests run, for real pods and for simulated ones, and for other languages.
programs: .venv/installed
	$(BIN)/python -m sandbox build --kueue --real-ray
	$(BIN)/python -m sandbox build --karpenter --languages

## What CI runs: the real Pulumi CLI on sandboxes, with one test of each promise on each real program.
e2e: .venv/installed-dev programs
	$(E2E) -m ci

## Every end-to-end test but those of e2e-versions.
e2e-full: .venv/installed-dev programs
	$(E2E) -m "not versions"

## The end-to-end tests that run on each supported operator.
e2e-versions: .venv/installed-dev
	$(BIN)/pytest tests/e2e -v -m versions

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Install Python 3.11 or later, or name it: make PYTHON=python3.12"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements.txt
	@touch $@

.venv/installed-dev: requirements-dev.txt requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	@touch $@ .venv/installed

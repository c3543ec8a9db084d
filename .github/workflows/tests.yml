# Tests that need the public recordings skip here, so a fork needs no data and no secret.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  lint:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - run: python -m pip install uv
      - run: python -m uv pip install --system -c constraints.txt -e . --group dev
      - run: ruff check .
      - run: ruff format --check .
      - run: mypy
      - run: lint-imports

  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
        python: ["3.10", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install uv
      - run: python -m uv pip install --system -e . --group dev
      - run: npm install --no-package-lock
        working-directory: examples/title-search
      - run: python -m pytest

# The job `check` runs the same make targets as .ci/run. The job `platforms` runs the quick tests on other systems.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      # On Linux, pip's default torch is a CUDA build of several GB. It runs on the CPU too. To get the small build,
      # set the repository variable TORCH_CPU_INDEX to the CPU index that PyTorch's install guide names.
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}
      # A second copy of the CUDA build would crowd the runner's disk.
      PIP_NO_CACHE_DIR: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make --keep-going lint test test-slow test-no-jit test-oldest-core test-pipelines-quick bench-check docs

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.10", "3.15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      PIP_EXTRA_INDEX_URL: ${{ vars.TORCH_CPU_INDEX }}
      PIP_NO_CACHE_DIR: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install --editable ".[train,render,sheets,dev]"
      - run: python -m pytest --numprocesses auto --dist loadfile -m "not slow"

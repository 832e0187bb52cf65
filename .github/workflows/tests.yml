# The same commands as in docs/install.md. A test whose programs are absent is skipped, and the log says why.
name: Tests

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
  tests:
    name: ${{ matrix.system }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install a broker, ffmpeg and a made-up microphone
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes mosquitto ffmpeg libportaudio2 libasound2-plugins pulseaudio pulseaudio-utils
      - name: Install a broker and ffmpeg
        if: runner.os == 'macOS'
        run: brew install mosquitto ffmpeg
      - name: Install Panthoot alone, and run its demo
        run: |
          python -m pip install .
          panthoot demo
      - name: Install everything else
        run: python -m pip install --editable ".[dev]"
      - name: Run the tests
        run: python -m pytest --numprocesses 2 --dist loadgroup
        env:
          PYTHONUTF8: "1"

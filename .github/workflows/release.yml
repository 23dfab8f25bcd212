# Builds wheels and binaries for Linux, macOS and Windows, tries each, and keeps them as the run's artifacts.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-2022, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup default stable && rustup update stable
      # Apart from the wheel's build, which on Linux runs in a container with an older glibc.
      - name: Build and try the binary
        run: |
          cargo install --locked --path crates/tagloom-cli --target-dir "$RUNNER_TEMP/target" --root binary
          binary/bin/tagloom train examples/harbour/train.tsv --out harbour.model
          binary/bin/tagloom eval harbour.model examples/harbour/test.tsv
          mkdir dist
          cp LICENSE binary/bin
          tar --create --gzip --file dist/tagloom-${{ matrix.target }}.tar.gz --directory binary/bin .
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out dist
      - name: Try the wheel
        run: |
          python -m pip install --no-index --find-links dist tagloom
          python -c "import tagloom; print(tagloom.load('harbour.model').tag('Oda Brisk sailed to Velm.'))"
          tagloom train examples/harbour/train.tsv --out again.model
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  source:
    runs-on: ubuntu-22.04
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist

#!/usr/bin/env bash
# Runs every test. The Python libraries that some of them need go into .venv.
set -euo pipefail
cd "$(dirname "$0")"

[ -x .venv/bin/pip ] || python3 -m venv .venv
.venv/bin/pip install --quiet --requirement tests/interop/requirements.txt
cargo test --locked --workspace
.venv/bin/pytest -q -rs -p no:cacheprovider tests/interop

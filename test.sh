#!/usr/bin/env bash
# Runs every test. The Python libraries that some of them need go into .venv.
set -euo pipefail
cd "$(dirname "$0")"

[ -x .venv/bin/pip ] || python3 -m venv .venv
.venv/bin/pip install --quiet --requirement tests/interop/requirements.txt &
installing=$!
cargo test --locked --workspace --no-run
wait $installing

# The server's tests mostly wait, so the others run beside them.
report=$(mktemp)
.venv/bin/pytest -q -rs -p no:cacheprovider tests/interop > "$report" 2>&1 &
interop=$!
status=0
cargo test --locked --workspace || status=$?
wait $interop || status=$?
cat "$report"
rm "$report"
exit $status

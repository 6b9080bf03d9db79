#!/usr/bin/env bash
# Installs Rekindle as users do, from a git URL and from a wheel, and trains outside the checkout with each.
# It builds twice and downloads torch, so it is a target of its own: make test-install.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$checkout/.venv/bin/pip" wheel -q --no-build-isolation --no-deps -w "$work" --config-settings build-dir=build/venv "$checkout"
cp "$checkout/examples/mnist.py" "$work"
cd "$work"
"$checkout/.venv/bin/python" -m venv venv
wheel=$(echo "$work"/torch_rekindle-*.whl)
for source in "${wheel}[examples]" "git+file://$checkout"; do
  venv/bin/pip uninstall -q -y torch-rekindle
  venv/bin/pip install -q "$source"
  venv/bin/rekindle doctor
  REKINDLE_FALLBACK=error venv/bin/python mnist.py --epochs 1 2>/dev/null | grep -E '^Test accuracy: 9'
done

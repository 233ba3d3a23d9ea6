#!/usr/bin/env bash
# Prints deploy/kubernetes/morrow.yaml, which is the Helm chart with its defaults. It needs helm.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "# Generated from deploy/helm/morrow by scripts/manifest.sh. docs/install.md says how to make the Secret and the image."
helm template morrow deploy/helm/morrow | grep -v -e '^# Source: ' -e '^$'

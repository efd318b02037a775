#!/bin/sh
# Usage: install.sh ROOT [pip's options for torch]
# Installs ROOT/source into ROOT/venv with the default weights, and fails unless the tracker answers over TraX.
set -eu
root=$1
shift

python3 -m venv "$root/venv"
"$root/venv/bin/pip" install --no-cache-dir "$@" torch
"$root/venv/bin/pip" install --no-cache-dir "$root/source"
"$root/venv/bin/cocolot" weights --fetch
"$root/venv/bin/cocolot" doctor
chmod -R a+rwX "$root/cache"

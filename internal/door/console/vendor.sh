#!/bin/sh
# Copies Preact into a folder, in a form that a browser loads with no import map.
set -eu
from=node_modules/preact
cp $from/LICENSE "$1"
sed '/sourceMappingURL/d' $from/dist/preact.mjs >"$1/preact.js"
sed '/sourceMappingURL/d; s|from"preact"|from"./preact.js"|' $from/hooks/dist/hooks.mjs >"$1/hooks.js"
echo 'export * from "preact";' >"$1/preact.d.ts"
echo 'export * from "preact/hooks";' >"$1/hooks.d.ts"

# `.ci/run generate` runs this.
version: v2
inputs:
  - directory: proto
    paths: [proto/morrow/v1]
plugins:
  - protoc_builtin: python
    out: sdk/python
  - protoc_builtin: pyi
    out: sdk/python
  - local: sdk/node/node_modules/.bin/protoc-gen-es
    out: sdk/node/src/gen
    opt: [target=ts, import_extension=js]

version: v2
plugins:
  - local: [go, tool, protoc-gen-go]
    out: proto
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-go-vtproto]
    out: proto
    opt: [paths=source_relative, features=marshal+unmarshal+unmarshal_unsafe+size]
  - local: [go, tool, protoc-gen-connect-go]
    out: proto
    opt: [paths=source_relative, simple]

version: "2"

run:
  build-tags: [clients, faults, browser]
  timeout: 10m

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/morrow/morrow]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocheckcompilerdirectives
    - gocritic
    - godox
    - intrange
    - misspell
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - unconvert
    - usestdlibvars
    - wastedassign
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: ^(internal/core|actors/internal/coordinator)/}
  settings:
    forbidigo:
      # The core uses package time for calendars, and to spell times in its refusals.
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$', msg: the core has no clock}
    gocritic:
      disabled-checks: [ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point down the table of folders in docs/design.md. Each rule keeps one layer from
      # all that lies below it. Tests may reach upwards to set themselves up.
      rules:
        below-node:
          files: ["**/{internal/door,internal/api,internal/shipping,actors,bucketactor,cluster,raftstore,internal/host,internal/storage,internal/core,internal/base}/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/internal/node, desc: imports point downwards}
        below-door:
          files: ["**/{internal/api,internal/shipping,actors,bucketactor,cluster,raftstore,internal/host,internal/storage,internal/core,internal/base}/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/internal/door, desc: imports point downwards}
        below-api:
          files: ["**/{internal/shipping,actors,bucketactor,cluster,raftstore,internal/host,internal/storage,internal/core,internal/base}/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/internal/api, desc: imports point downwards}
        below-shipping:
          files: ["**/{actors,bucketactor,cluster,raftstore,internal/host,internal/storage,internal/core,internal/base}/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/internal/shipping, desc: imports point downwards}
        below-actors:
          files: ["**/{bucketactor,cluster,raftstore,internal/host,internal/storage,internal/core,internal/base}/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/actors, desc: imports point downwards}
        below-hosts:
          files: ["**/{raftstore,internal/host,internal/storage,internal/core,internal/base}/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/bucketactor, desc: imports point downwards}
            - {pkg: github.com/morrow/morrow/cluster, desc: imports point downwards}
        below-raftstore:
          files: ["**/{internal/host,internal/storage,internal/core,internal/base}/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/raftstore, desc: imports point downwards}
        below-host:
          files: ["**/{internal/storage,internal/core,internal/base}/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/internal/host, desc: imports point downwards}
        below-storage:
          files: ["**/{internal/core,internal/base}/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/internal/storage, desc: imports point downwards}
        below-core:
          files: ["**/internal/base/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/internal/core, desc: imports point downwards}
        doors:
          list-mode: lax
          files: ["**/internal/door/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/, desc: a door knows the calls and nothing below them}
          allow:
            - github.com/morrow/morrow/internal/door
            - github.com/morrow/morrow/internal/api/auth
            - github.com/morrow/morrow/internal/core/names
            - github.com/morrow/morrow/internal/core/refusal
            - github.com/morrow/morrow/internal/base
            - github.com/morrow/morrow/proto/morrow/v1
        pure-core:
          list-mode: lax
          files: ["**/{internal/core,actors/internal/coordinator}/**", "!$test"]
          allow: [sync/atomic] # readers mark what a snapshot shares, side by side
          deny:
            - {pkg: os, desc: the core is pure}
            - {pkg: net, desc: the core is pure}
            - {pkg: sync, desc: the core is pure}
            - {pkg: math/rand, desc: the core is pure}
            - {pkg: crypto/rand, desc: the core is pure}
        client:
          list-mode: lax
          files: ["**/client/**", "!$test"]
          deny:
            - {pkg: github.com/morrow/morrow/, desc: the client imports nothing of the server}
          allow:
            - github.com/morrow/morrow/client
            - github.com/morrow/morrow/proto/morrow/v1
        harness:
          files:
            - "**/cmd/**"
            - "**/internal/node/**"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/integration/rig/testcluster, desc: test code is not shipped}
            - {pkg: github.com/morrow/morrow/internal/base/certs/certstest, desc: test code is not shipped}

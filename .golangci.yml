version: "2"

run:
  build-tags: [faults, browser, examples]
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
      - {linters: [forbidigo], path-except: ^internal/state/}
  settings:
    forbidigo:
      # The state machine uses package time to spell times in its refusals.
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$', msg: the state machine has no clock}
    gocritic:
      disabled-checks: [ifElseChain]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # Imports point downwards:
      #
      #   internal/node > internal/{server,api,metrics} > actors > internal/backlog >
      #   bucketactor, cluster > raftstore > internal/{ledgerstore,state} > internal/ledger >
      #   internal/record > leaves
      #
      # Each rule keeps one layer from all that lies below it. Tests may reach upwards
      # to set themselves up.
      rules:
        below-node:
          files:
            - "**/{actors,bucketactor,cluster,raftstore}/*.go"
            - "**/internal/{order,settings,datadir,blockcache,peer,raftlog,snapshot,backup,backlog,server,api,metrics,ledgerstore,state,ledger,record,names,refusal,reload,auth,certs,version}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/internal/node$, desc: imports point downwards}
        below-front:
          files:
            - "**/{actors,bucketactor,cluster,raftstore}/*.go"
            - "**/internal/{order,settings,datadir,blockcache,peer,raftlog,snapshot,backup,backlog,ledgerstore,state,ledger,record,names,refusal,reload,auth,certs,version}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/internal/server$, desc: imports point downwards}
            - {pkg: github.com/morrow/morrow/internal/api$, desc: imports point downwards}
            - {pkg: github.com/morrow/morrow/internal/metrics$, desc: imports point downwards}
        below-actors:
          files:
            - "**/{bucketactor,cluster,raftstore}/*.go"
            - "**/internal/{order,settings,datadir,blockcache,peer,raftlog,snapshot,backup,backlog,ledgerstore,state,ledger,record,names,refusal,reload,auth,certs,version}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/actors$, desc: imports point downwards}
        below-backlog:
          files:
            - "**/{bucketactor,cluster,raftstore}/*.go"
            - "**/internal/{order,settings,datadir,blockcache,peer,raftlog,snapshot,backup,ledgerstore,state,ledger,record,names,refusal,reload,auth,certs,version}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/internal/backlog$, desc: imports point downwards}
        below-hosts:
          files:
            - "**/raftstore/*.go"
            - "**/internal/{order,settings,datadir,blockcache,peer,raftlog,snapshot,backup,ledgerstore,state,ledger,record,names,refusal,reload,auth,certs,version}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/bucketactor$, desc: imports point downwards}
            - {pkg: github.com/morrow/morrow/cluster$, desc: imports point downwards}
        below-raftstore:
          files:
            - "**/internal/{order,settings,datadir,blockcache,peer,raftlog,snapshot,backup,ledgerstore,state,ledger,record,names,refusal,reload,auth,certs,version}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/raftstore$, desc: imports point downwards}
        below-stores:
          files:
            - "**/internal/{order,settings,datadir,blockcache,ledger,record,names,refusal,reload,auth,certs,version}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/internal/ledgerstore$, desc: imports point downwards}
            - {pkg: github.com/morrow/morrow/internal/state$, desc: imports point downwards}
        below-ledger:
          files:
            - "**/internal/{record,names,refusal,reload,auth,certs,version}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/internal/ledger$, desc: imports point downwards}
        below-record:
          files:
            - "**/internal/{names,refusal,reload,auth,certs,version}/*.go"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/internal/record$, desc: imports point downwards}
        pure-state:
          files: ["**/internal/state/**", "!$test"]
          deny:
            - {pkg: os, desc: the state machine is pure}
            - {pkg: net, desc: the state machine is pure}
            - {pkg: sync, desc: the state machine is pure}
            - {pkg: math/rand, desc: the state machine is pure}
            - {pkg: crypto/rand, desc: the state machine is pure}
            - {pkg: github.com/morrow/morrow/internal/ledgerstore, desc: the state machine is pure}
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
            - "**/cmd/{node,morrow}/**"
            - "**/internal/node/**"
            - "!$test"
          deny:
            - {pkg: github.com/morrow/morrow/internal/testcluster, desc: test code is not shipped}
            - {pkg: github.com/morrow/morrow/internal/certs/certstest, desc: test code is not shipped}

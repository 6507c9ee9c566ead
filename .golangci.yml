version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    # Each rule lists what a layer may import from this module. A path that ends
    # in $ is one package; any other includes the packages below it.
    depguard:
      rules:
        # The lowest layer.
        cpu:
          list-mode: lax
          files:
            - "${config-path}/internal/cpu/**"
            - "${config-path}/internal/osfile/**"
            - "${config-path}/vfs/**"
            - "!$test"
          deny: &module
            - pkg: github.com/siftdb/siftdb
              desc: it is not in a lower layer; see docs/architecture.md
          allow:
            - github.com/siftdb/siftdb/internal/cpu
            - github.com/siftdb/siftdb/internal/osfile
        # What every part uses.
        base:
          list-mode: lax
          files:
            - "${config-path}/internal/base/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/siftdb/siftdb/vfs
            - github.com/siftdb/siftdb/internal/base
            - github.com/siftdb/siftdb/internal/cpu
        # Of the engine, the parts know only its token and the formats of its files.
        parts:
          list-mode: lax
          files:
            - "${config-path}/bloom/**"
            - "${config-path}/memtable/**"
            - "${config-path}/sstable/**"
            - "${config-path}/wal/**"
            - "${config-path}/internal/engine/damage/**"
            - "${config-path}/internal/engine/liveness/**"
            - "${config-path}/internal/engine/rangefilter/**"
            - "${config-path}/internal/engine/tablefile/**"
            - "${config-path}/internal/engine/valuefile/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/siftdb/siftdb/vfs
            - github.com/siftdb/siftdb/internal/base
            - github.com/siftdb/siftdb/internal/cpu
            - github.com/siftdb/siftdb/internal/engine$
            - github.com/siftdb/siftdb/bloom
            - github.com/siftdb/siftdb/internal/engine/rangefilter
            - github.com/siftdb/siftdb/internal/engine/damage
            - github.com/siftdb/siftdb/internal/engine/liveness
            - github.com/siftdb/siftdb/internal/engine/tablefile
            - github.com/siftdb/siftdb/internal/engine/valuefile
        # The tree, and compaction, which plans over it.
        tree:
          list-mode: lax
          files:
            - "${config-path}/compaction/**"
            - "${config-path}/internal/engine/tree/**"
            - "${config-path}/internal/engine/read/**"
            - "${config-path}/internal/engine/reserve/**"
            - "${config-path}/internal/engine/snapshot/**"
            - "${config-path}/internal/engine/deadrange/**"
            - "${config-path}/internal/engine/retire/**"
            - "${config-path}/internal/engine/manifest/**"
            - "${config-path}/internal/engine/mark/**"
            - "${config-path}/internal/engine/filecache/**"
            - "${config-path}/internal/engine/folder/**"
            - "${config-path}/internal/engine/history/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/siftdb/siftdb/vfs
            - github.com/siftdb/siftdb/internal/base
            - github.com/siftdb/siftdb/internal/cpu
            - github.com/siftdb/siftdb/internal/engine$
            - github.com/siftdb/siftdb/bloom
            - github.com/siftdb/siftdb/internal/engine/damage
            - github.com/siftdb/siftdb/internal/engine/liveness
            - github.com/siftdb/siftdb/internal/engine/tablefile
            - github.com/siftdb/siftdb/internal/engine/valuefile
            - github.com/siftdb/siftdb/memtable
            - github.com/siftdb/siftdb/sstable
            - github.com/siftdb/siftdb/wal
            - github.com/siftdb/siftdb/internal/osfile
            - github.com/siftdb/siftdb/internal/engine/filecache
            - github.com/siftdb/siftdb/internal/engine/folder
            - github.com/siftdb/siftdb/internal/engine/history
            - github.com/siftdb/siftdb/internal/engine/manifest
            - github.com/siftdb/siftdb/internal/engine/tree
            - github.com/siftdb/siftdb/internal/engine/read
            - github.com/siftdb/siftdb/internal/engine/snapshot
            - github.com/siftdb/siftdb/internal/engine/deadrange
            - github.com/siftdb/siftdb/internal/engine/retire
        # The store never imports the server, the command or the benchmarks.
        engine:
          list-mode: lax
          files:
            - "${config-path}/*.go"
            - "${config-path}/internal/engine/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/siftdb/siftdb/vfs
            - github.com/siftdb/siftdb/internal/base
            - github.com/siftdb/siftdb/internal/cpu
            - github.com/siftdb/siftdb/bloom
            - github.com/siftdb/siftdb/memtable
            - github.com/siftdb/siftdb/sstable
            - github.com/siftdb/siftdb/wal
            - github.com/siftdb/siftdb/compaction
            - github.com/siftdb/siftdb/internal/osfile
            - github.com/siftdb/siftdb/internal/engine
        # The server uses the store through the root package. A cluster also copies its files.
        server:
          list-mode: lax
          files:
            - "${config-path}/internal/server/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/siftdb/siftdb$
            - github.com/siftdb/siftdb/vfs
            - github.com/siftdb/siftdb/internal/base$
            - github.com/siftdb/siftdb/internal/base/crypt
            - github.com/siftdb/siftdb/internal/base/memory
            - github.com/siftdb/siftdb/internal/base/layout
            - github.com/siftdb/siftdb/internal/cpu
            - github.com/siftdb/siftdb/internal/private
            - github.com/siftdb/siftdb/internal/server
        # Text formats know of the store only its limits.
        text:
          list-mode: lax
          files:
            - "${config-path}/internal/text/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/siftdb/siftdb/internal/base/entry
            - github.com/siftdb/siftdb/internal/base/keys
            - github.com/siftdb/siftdb/internal/text
        dump:
          list-mode: lax
          files:
            - "${config-path}/dump/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/siftdb/siftdb$
            - github.com/siftdb/siftdb/internal/text
        metrics:
          list-mode: lax
          files:
            - "${config-path}/metrics/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/siftdb/siftdb$
            - github.com/siftdb/siftdb/internal/engine
            - github.com/siftdb/siftdb/internal/private
        # The work behind kvcli also uses the store through the root package.
        cli:
          list-mode: lax
          files:
            - "${config-path}/internal/cli/**"
            - "!$test"
          deny: *module
          allow:
            - github.com/siftdb/siftdb$
            - github.com/siftdb/siftdb/bench$
            - github.com/siftdb/siftdb/bloom
            - github.com/siftdb/siftdb/vfs
            - github.com/siftdb/siftdb/internal/cpu/ribbon
            - github.com/siftdb/siftdb/internal/private
            - github.com/siftdb/siftdb/internal/text
            - github.com/siftdb/siftdb/internal/cli
    forbidigo:
      forbid:
        - pattern: ^runtime\.Gosched$
          msg: in a busy process, each call waits for a time slice of every other goroutine
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path: _test\.go$|^internal/server/
formatters:
  enable:
    - gofmt
issues:
  max-issues-per-linter: 0
  max-same-issues: 0

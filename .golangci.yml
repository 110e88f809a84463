version: "2"

run:
  relative-path-mode: gomod
  build-tags: [lab, dropin, manual]
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, revive, unconvert, usetesting]
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [revive]
        text: should be \w*QPS # these are queue pairs, not queries per second
  settings:
    # The import table of docs/architecture.md. Each rule shuts out the whole
    # module, and lets in what it lists. Tests may import anything.
    depguard:
      rules:
        vocabulary:
          list-mode: lax
          files: ["${base-path}/internal/ib/*.go", "${base-path}/internal/ring/*.go", "${base-path}/internal/terminal/*.go", "!$test"]
          deny: &module [{pkg: github.com/verbena-rdma/verbena, desc: see the import table}]
        wire:
          list-mode: lax
          files: ["${base-path}/internal/wire/*.go", "${base-path}/internal/timers/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
        provider:
          list-mode: lax
          files: ["${base-path}/internal/provider/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
        state-machines:
          list-mode: lax
          files: ["${base-path}/internal/engine/*.go", "${base-path}/internal/ibcm/*.go", "${base-path}/internal/stream/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
            - github.com/verbena-rdma/verbena/internal/provider$
            - github.com/verbena-rdma/verbena/internal/ring$
            - github.com/verbena-rdma/verbena/internal/timers$
        diagnose:
          list-mode: lax
          files: ["${base-path}/internal/diagnose/*.go", "${base-path}/internal/codes/*.go", "${base-path}/internal/capture/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
        link:
          list-mode: lax
          files: ["${base-path}/internal/link/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
            - github.com/verbena-rdma/verbena/internal/capture$
            - github.com/verbena-rdma/verbena/internal/inject$
        faults:
          list-mode: lax
          files: ["${base-path}/fault/*.go", "${base-path}/internal/inject/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/codes$
            - github.com/verbena-rdma/verbena/internal/plain$
            - github.com/verbena-rdma/verbena/internal/inject$
        dropin:
          list-mode: lax
          files: ["${base-path}/dropin/device/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/ring$
            - github.com/verbena-rdma/verbena/internal/provider$
            - github.com/verbena-rdma/verbena/internal/launched$
        verbs:
          list-mode: lax
          files: ["${base-path}/verbs/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
            - github.com/verbena-rdma/verbena/internal/provider$
            - github.com/verbena-rdma/verbena/internal/diagnose$
        cm:
          list-mode: lax
          files: ["${base-path}/cm/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
            - github.com/verbena-rdma/verbena/verbs$
            - github.com/verbena-rdma/verbena/internal/provider$
        hw:
          list-mode: lax
          files: ["${base-path}/hw/*.go", "${base-path}/internal/hwdev/*.go", "${base-path}/internal/libverbs/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/provider$
            - github.com/verbena-rdma/verbena/internal/ring$
            - github.com/verbena-rdma/verbena/internal/libverbs$
            - github.com/verbena-rdma/verbena/internal/hwdev$
            - github.com/verbena-rdma/verbena/verbs$
        soft:
          list-mode: lax
          files: ["${base-path}/soft/*.go", "${base-path}/internal/softdev/*.go", "${base-path}/internal/softcm/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
            - github.com/verbena-rdma/verbena/internal/provider$
            - github.com/verbena-rdma/verbena/internal/ring$
            - github.com/verbena-rdma/verbena/internal/engine$
            - github.com/verbena-rdma/verbena/internal/ibcm$
            - github.com/verbena-rdma/verbena/internal/link$
            - github.com/verbena-rdma/verbena/internal/inject$
            - github.com/verbena-rdma/verbena/internal/softcm$
            - github.com/verbena-rdma/verbena/internal/softdev$
            - github.com/verbena-rdma/verbena/fault$
            - github.com/verbena-rdma/verbena/verbs$
        root:
          list-mode: lax
          files: ["${base-path}/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
            - github.com/verbena-rdma/verbena/internal/provider$
            - github.com/verbena-rdma/verbena/internal/stream$
            - github.com/verbena-rdma/verbena/verbs$
            - github.com/verbena-rdma/verbena/cm$
            - github.com/verbena-rdma/verbena/soft$
        doctor:
          list-mode: lax
          files: ["${base-path}/doctor/**", "${base-path}/internal/flow/*.go", "${base-path}/internal/explain/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
            - github.com/verbena-rdma/verbena/internal/diagnose$
            - github.com/verbena-rdma/verbena/internal/codes$
            - github.com/verbena-rdma/verbena/internal/capture$
            - github.com/verbena-rdma/verbena/internal/flow$
            - github.com/verbena-rdma/verbena/internal/explain$
            - github.com/verbena-rdma/verbena/internal/plain$
            - github.com/verbena-rdma/verbena/internal/snapshot$
            - github.com/verbena-rdma/verbena/internal/terminal$
            - github.com/verbena-rdma/verbena/doctor/internal/
        sim:
          list-mode: lax
          files: ["${base-path}/internal/sim/*.go", "!$test"]
          deny: *module
          allow:
            - github.com/verbena-rdma/verbena/internal/ib$
            - github.com/verbena-rdma/verbena/internal/wire$
            - github.com/verbena-rdma/verbena/internal/engine$
            - github.com/verbena-rdma/verbena/internal/timers$
        examples:
          list-mode: lax
          files: ["${base-path}/examples/**", "!$test"]
          deny: [{pkg: github.com/verbena-rdma/verbena/internal, desc: an example shows only what users can do}]
    nolintlint:
      require-explanation: true
      require-specific: true

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable:
  - bodyclose
  - copyloopvar
  - durationcheck
  - errname
  - errorlint
  - gocritic
  - intrange
  - lll
  - misspell
  - nolintlint
  - revive
  - unconvert
  - usestdlibvars
  - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
    # Lines of api/, cmd/ and pkg/ end by column 120. A row of a test's table may be longer.
    - linters: [lll]
      path: (_test\.go$|^(test|demo|deployments)/)

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/dranuma/dranuma]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

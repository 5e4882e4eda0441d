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

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/dranuma/dranuma]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

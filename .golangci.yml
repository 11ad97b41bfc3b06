version: "2"
linters:
  default: standard
  enable:
    - errorlint
    - gocritic
    - misspell
    - modernize
    - nilerr
    - unconvert
    - unparam
    - usetesting
  settings:
    gocritic:
      disabled-checks:
        - dupSubExpr # it trips over the code that cgo generates
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/autotune-dev/autotune

version: "2"

run:
  build-tags: [npm, manpages]

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - durationcheck
    - errorlint
    - exhaustive
    - gocritic
    - gosec
    - lll
    - misspell
    - nilnesserr
    - noctx
    - nolintlint
    - revive
    - rowserrcheck
    - sqlclosecheck
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    lll:
      line-length: 120
      tab-width: 4
    misspell:
      ignore-rules: [substituters]
    nolintlint:
      require-explanation: true
      require-specific: true
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # sizes and descriptors cross between signed and unsigned at every system call
        - G204 # running git, nix and bwrap is the product
        - G301 # modes are chosen for each folder and file
        - G302
        - G306
        - G304 # as is opening files by a computed path
        - G703
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests seed their randomness, rerun themselves, and serve redirects and echoes on purpose.
      - path: _test\.go|internal/testbed
        linters: [gosec]
        text: G404|G702|G704|G705|G710
      # A struct tag cannot be broken.
      - linters: [lll]
        source: 'jsonschema:"'
      # Which flows gosec's taint analysis reports varies from run to run.
      - linters: [nolintlint]
        text: unused for linter "gosec"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [genie]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

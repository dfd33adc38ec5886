version: "2"

run:
  build-tags: [e2e, kustomize_disable_go_plugin_support]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - forcetypeassert
    - gocognit
    - gocritic
    - gosec
    - intrange
    - lll
    - misspell
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        # The compiler keeps services out of each other's internal/; this keeps them off each other's Run.
        services-stay-apart:
          files: ["**/services/**", "!**/services/embedded/**", "!**/cmd/**"]
          deny:
            - {pkg: "github.com/pawl-dev/pawl/services/scanner$", desc: services share only the bus and gRPC}
            - {pkg: "github.com/pawl-dev/pawl/services/policy-engine$", desc: services share only the bus and gRPC}
            - {pkg: "github.com/pawl-dev/pawl/services/git-committer$", desc: services share only the bus and gRPC}
            - {pkg: "github.com/pawl-dev/pawl/services/notifier$", desc: services share only the bus and gRPC}
        policy-engine-dials-nothing:
          files: ["**/services/policy-engine/**"]
          deny:
            - {pkg: net/http, desc: the policy-engine dials nothing but the bus}
    gocognit:
      min-complexity: 30
    gosec:
      excludes:
        - G115 # every narrowed number is a line or a count, bounded by a size limit
        - G204 # running git and the built binaries is the job
        - G304 # so is reading the files that the operator names
    lll:
      line-length: 120
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - {name: context-as-argument, arguments: [{allowTypesBefore: "*testing.T"}]}
        - name: error-return
        - name: error-strings
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming

  exclusions:
    rules:
      # Tests invent passwords, walk their own folders, and have mocks that misbehave.
      - {path: "_test\\.go$", linters: [gosec], text: "G101|G122|G7\\d\\d"}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/pawl-dev/pawl]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

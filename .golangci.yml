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
        # The compiler stops a service from importing another service's internal packages. This rule also stops it
        # from importing another service's top package, which has that service's Run function.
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
        - G204 # Pawl and its tests are meant to run git and the built binaries
        - G304 # Pawl is meant to read the files that the operator names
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
      # Tests have made-up passwords, walk their own temporary folders, and have fakes that misbehave on purpose.
      - {path: "_test\\.go$", linters: [gosec], text: "G101|G122|G7\\d\\d"}
      # The benchmark is meant to run programs on the folders that its user names.
      - {path: "cmd/bench/", linters: [gosec], text: "G70[23]"}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/pawl-dev/pawl]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

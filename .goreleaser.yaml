# The version is the git tag. The Go toolchain records it in the programs, so no linker flag sets it.
version: 2
project_name: pawl

builds:
  - &program
    id: pawl
    binary: pawl
    main: ./tools/pawl
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    # These settings match ko's, so that the images and the archives share Go's build cache.
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - {<<: *program, id: scanner, binary: pawl-scanner, main: ./services/scanner/cmd/pawl-scanner, goos: [linux]}
  - {<<: *program, id: policy-engine, binary: pawl-policy-engine, main: ./services/policy-engine/cmd/pawl-policy-engine, goos: [linux]}
  - {<<: *program, id: git-committer, binary: pawl-git-committer, main: ./services/git-committer/cmd/pawl-git-committer, goos: [linux]}
  - {<<: *program, id: notifier, binary: pawl-notifier, main: ./services/notifier/cmd/pawl-notifier, goos: [linux]}

archives:
  - id: pawl
    ids: [pawl]
    name_template: "pawl_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    format_overrides: [{goos: windows, formats: [zip]}]
  - id: services
    ids: [scanner, policy-engine, git-committer, notifier]
    name_template: "pawl-services_{{ .Version }}_{{ .Os }}_{{ .Arch }}"

checksum:
  name_template: checksums.txt

# The project is not hosted on a forge, so there is nowhere to publish a release.
release: {disable: true}
changelog: {disable: true}

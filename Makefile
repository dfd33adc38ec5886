# The targets test and demo need only Go, git and make. The target lint also needs buf and golangci-lint.

PROTOC_GEN_GO      := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
PROTOC_GEN_GO_GRPC := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
MODULES            := . tools/lab

TOOLS := $(CURDIR)/.tools/bin
export PATH := $(TOOLS):$(PATH)

# Pawl loads no Go plugins. Leaving out kustomize's plugin support cuts the link time to a quarter.
TAGS := kustomize_disable_go_plugin_support
export GOFLAGS += -tags=$(TAGS)

# golangci-lint caches findings with their file's full path. With a shared cache it would replay the findings of another
# checkout, and miss their nolint comments.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/golangci-lint-cache

# A folder of real fleets and chart indexes. The tests that read this corpus are skipped if the folder is missing.
export PAWL_CORPUS ?= $(realpath ../shared/corpus)

.PHONY: bench build test race e2e e2e-programs e2e-simulations chaos fuzz demo lint generate plugins images release

build:
	go build -o bin/ ./tools/pawl ./services/...

# Tests whose names match ON_CORPUS read the corpus and are slow, so make e2e runs them and make test does not.
ON_CORPUS := RealFleet|RealIndexes

# -count=1 turns off the test cache, which cannot see the sources of the binary that the journeys build.
# The journeys are listed first because they take longest.
test:
	go test -count=1 -skip '$(ON_CORPUS)' $(TESTFLAGS) -timeout 30m ./tools/lab/journeys work

# The unit tests, and the tests that run all four services in one process. The race detector needs a C compiler.
race:
	go test -race -skip '$(ON_CORPUS)' $(TESTFLAGS) -timeout 30m ./...

# The two targets run in parallel, because e2e-programs mostly waits and e2e-simulations mostly computes.
e2e:
	$(MAKE) --jobs=2 e2e-programs e2e-simulations

e2e-programs:
	go test -count=1 -tags e2e,$(TAGS) $(TESTFLAGS) -timeout 1h ./tools/lab/e2e/...

e2e-simulations:
	go test -count=1 -tags e2e,$(TAGS) $(TESTFLAGS) -timeout 1h -run 'Year|$(ON_CORPUS)' ./services/embedded ./services/scanner/internal/inventory ./tools/lab/journeys
	go test -count=1 -tags e2e,$(TAGS) $(TESTFLAGS) -timeout 1h -run 'Differential|HelmAgrees' ./services/policy-engine/internal/preflight/validate

# FAULTS is the number of faults to inject. SEED decides which faults they are, and their order.
FAULTS ?= 200
SEED   ?= 1
chaos:
	go test -count=1 -tags e2e,$(TAGS) -v $(TESTFLAGS) -timeout 2h ./tools/lab/chaos -faults $(FAULTS) -seed $(SEED) -only '$(ONLY)'

# ROWS selects which measurements to run. Renovate is installed on first use, which needs npm and Node.js 24.
RENOVATE ?= $(CURDIR)/.tools/renovate/node_modules/.bin/renovate
# Only the rows flat, overlays and history compare Pawl with Renovate. BASELINE is a pawl of the release 1f96fb6.
bench: $(if $(filter flat overlays history,$(or $(ROWS),flat)),$(RENOVATE))
	go run ./tools/lab/cmd/bench -renovate '$(RENOVATE)' -baseline '$(BASELINE)' $(ROWS)

$(RENOVATE):
	npm install --prefix .tools/renovate --no-audit --no-fund renovate@44

# Each fuzz target runs for FUZZTIME, and FUZZ selects targets by name. make test runs only the targets' seed inputs.
FUZZTIME ?= 10s
FUZZ     ?= .
fuzz:
	@failed=; for target in $$(grep -roE --include='*_test.go' '^func Fuzz\w+' internal services tools/pawl | sed 's/:func /:/' | grep -E '$(FUZZ)' | sort); do \
		echo "$$target"; \
		go test -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZTIME) $(TESTFLAGS) "./$${target%/*}" || failed="$$failed $${target#*:}"; \
	done; test -z "$$failed" || { echo "Failed:$$failed" >&2; exit 1; }

# STAY=1 leaves the demo running, so that you can explore it.
demo:
	@go run ./tools/lab/cmd/demo $(if $(filter-out 0,$(STAY)),-stay)

# The targets images and release take the version from the git tag.
# make images pushes to KO_DOCKER_REPO. make release publishes nothing, and only writes to dist/.
VERSION = $(shell git describe --tags --always --dirty)
images:
	ko build --base-import-paths --tags $(VERSION) $(KOFLAGS) ./tools/pawl $(addprefix ./,$(wildcard services/*/cmd/*))

release:
	goreleaser release --clean
	helm package deploy/helm/pawl --version $(VERSION:v%=%) --app-version $(VERSION) --destination dist

lint: plugins
	go vet -tags e2e,$(TAGS) work
	for module in $(MODULES); do (cd $$module && golangci-lint run ./... && go mod tidy -diff) || exit 1; done
	go run ./tools/lab/cmd/stylecheck
	buf lint
	buf format --diff --exit-code
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && buf generate --output "$$fresh" && \
		diff -r -x '*.proto' "$$fresh/proto" proto || { echo 'The generated code is stale; run make generate.' >&2; exit 1; }

generate: plugins
	find proto -name '*.pb.go' -delete
	buf format --write
	buf generate

plugins:
	GOBIN=$(TOOLS) go install $(PROTOC_GEN_GO)
	GOBIN=$(TOOLS) go install $(PROTOC_GEN_GO_GRPC)

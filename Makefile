# test and demo need only Go, git and make. lint also needs buf and golangci-lint.

PROTOC_GEN_GO      := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
PROTOC_GEN_GO_GRPC := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
MODULES            := . tools/lab

TOOLS := $(CURDIR)/.tools/bin
export PATH := $(TOOLS):$(PATH)

# Pawl loads no Go plugins. Without kustomize's support for them, a link takes a quarter of the time.
TAGS := kustomize_disable_go_plugin_support
export GOFLAGS += -tags=$(TAGS)

# A folder of real fleets and indexes; the tests that read it skip without one.
export PAWL_CORPUS ?= $(realpath ../shared/corpus)

.PHONY: bench build test race e2e e2e-programs e2e-simulations chaos fuzz demo lint generate plugins images release

build:
	go build -o bin/ ./tools/pawl ./services/...

# Tests with these in their names read the corpus and are slow, so e2e runs them instead of test.
ON_CORPUS := RealFleet|RealIndexes

# -count=1, because the journeys build the binary themselves, which the test cache cannot see.
# They take longest, so they start first.
test:
	go test -count=1 -skip '$(ON_CORPUS)' $(TESTFLAGS) ./tools/lab/journeys work

# The unit tests, and the tests that run all four services in one process. The race detector needs a C compiler.
race:
	go test -race -skip '$(ON_CORPUS)' $(TESTFLAGS) -timeout 30m ./...

# Side by side, as the first mostly waits and the second computes.
e2e:
	$(MAKE) --jobs=2 e2e-programs e2e-simulations

e2e-programs:
	go test -count=1 -tags e2e,$(TAGS) $(TESTFLAGS) -timeout 30m ./tools/lab/e2e/...

e2e-simulations:
	go test -count=1 -tags e2e,$(TAGS) $(TESTFLAGS) -timeout 30m -run 'Year|$(ON_CORPUS)' ./services/embedded ./services/scanner/internal/inventory ./tools/lab/journeys

# The seed decides which faults are made, and in which order.
FAULTS ?= 200
SEED   ?= 1
chaos:
	go test -count=1 -tags e2e,$(TAGS) -v $(TESTFLAGS) -timeout 2h ./tools/lab/chaos -faults $(FAULTS) -seed $(SEED) -only '$(ONLY)'

# ROWS picks some of the measurements. Renovate is installed once, and needs npm and Node.js 24.
RENOVATE ?= $(CURDIR)/.tools/renovate/node_modules/.bin/renovate
# Only some rows compare Pawl with Renovate.
bench: $(if $(filter cold small tenfold,$(or $(ROWS),cold)),$(RENOVATE))
	go run ./tools/lab/cmd/bench -renovate '$(RENOVATE)' $(ROWS)

$(RENOVATE):
	npm install --prefix .tools/renovate --no-audit --no-fund renovate@44

# Each target runs for FUZZTIME; FUZZ picks some by name. make test runs only their seeds.
FUZZTIME ?= 10s
FUZZ     ?= .
fuzz:
	@failed=; for target in $$(grep -roE --include='*_test.go' '^func Fuzz\w+' internal services tools/pawl | sed 's/:func /:/' | grep -E '$(FUZZ)' | sort); do \
		echo "$$target"; \
		go test -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZTIME) $(TESTFLAGS) "./$${target%/*}" || failed="$$failed $${target#*:}"; \
	done; test -z "$$failed" || { echo "Failed:$$failed" >&2; exit 1; }

# STAY=1 leaves it running, to be explored.
demo:
	@go run ./tools/lab/cmd/demo $(if $(filter-out 0,$(STAY)),-stay)

# Both take the version from the git tag. images pushes to KO_DOCKER_REPO; release only fills dist/.
VERSION = $(shell git describe --tags --always --dirty)
images:
	ko build --base-import-paths --tags $(VERSION) $(KOFLAGS) ./tools/pawl $(addprefix ./,$(wildcard services/*/cmd/*))

release:
	goreleaser release --clean
	helm package deploy/helm/pawl --version $(VERSION:v%=%) --app-version $(VERSION) --destination dist

lint: plugins
	go vet -tags e2e,$(TAGS) work
	for module in $(MODULES); do (cd $$module && golangci-lint run ./... && go mod tidy -diff) || exit 1; done
	go run ./tools/lab/cmd/stylecheck .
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

# Static binaries, and one compile cache for the driver and the pinned programs.
export CGO_ENABLED := 0

TOOL := go run ./test/testbed/cmd/tool

# A module of its own, because it imports the kubelet.
PLACEMENT_BENCH := test/bench/placement

.PHONY: help build image test test-unit test-integration lint bench e2e demo testbed testbed-install clean

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the commands into bin/
	go build -o bin/ ./cmd/...

image: ## Write out/dranuma-image.tar; IMAGE=registry/name:tag and ARCH=arm64 are optional
	go run ./deployments/image/cmd/image $(if $(IMAGE),-tag=$(IMAGE)) $(if $(ARCH),-arch=$(ARCH))

test: test-unit test-integration ## Run the unit and integration tests; needs no root

test-unit: ## Run the unit tests, the quick loop
	go test $$(go list ./... | grep -v /test/integration)

test-integration: ## Run the tests that use a real control plane
	@$(TOOL) etcd kube-apiserver kube-scheduler kube-controller-manager kubectl helm >/dev/null
	go test -count=1 -timeout=30m ./test/integration/...

lint: ## Run go vet and golangci-lint
	go vet -tags=e2e ./...
	go -C $(PLACEMENT_BENCH) vet .
	lint=$$($(TOOL) golangci-lint) && "$$lint" run && cd $(PLACEMENT_BENCH) && "$$lint" run

bench: ## Measure against the targets, and merge the figures into out/bench.json
	go -C $(PLACEMENT_BENCH) test .
	go -C $(PLACEMENT_BENCH) run . -out=$(CURDIR)/out/bench.json

e2e: ## Run the end-to-end tests in a VM; RUN=regexp picks some
	go test -tags=e2e -count=1 -timeout=90m -v $(if $(RUN),-run='$(RUN)') ./test/e2e

demo: ## Boot a NUMA node in a VM and run demo/examples; KEEP=1 leaves it up
	@echo "==> Compiling the demo"
	@go build -o bin/demo ./demo
	@exec bin/demo $(if $(filter-out 0,$(KEEP)),-keep)

testbed: ## Keep a cluster up, without the driver, until Ctrl-C
	@go build -o bin/testbed ./test/testbed/cmd/testbed
	@exec bin/testbed up

testbed-install: ## Build the driver and install it on the cluster in $DRANUMA_TESTBED
	go run ./test/testbed/cmd/testbed install

clean: ## Remove bin/ and out/; the cache of pinned programs stays
	rm -rf bin out

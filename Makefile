# The binaries are static, so that they run on any host and in the guest.
export CGO_ENABLED := 0

TOOL := go run ./test/testbed/cmd/tool

# A module of its own, because it imports the kubelet.
KUBELET_BENCH := test/bench/kubelet

.PHONY: help build image test test-unit test-integration test-integration-1.34 test-integration-1.35 test-integration-crio test-crash lint bench e2e demo demo-kind demo-kind-delete release testbed testbed-install clean

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## / { printf "  %-22s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build the commands into bin/
	go build -tags=grpcnotrace $(if $(VERSION),-ldflags='-X main.version=$(VERSION:v%=%)') -o bin/ ./cmd/...

image: ## Write out/dranuma-image.tar; IMAGE=registry/name:tag and ARCH=arm64 are optional
	go run ./deployments/image/cmd/image $(if $(IMAGE),-tag=$(IMAGE)) $(if $(ARCH),-arch=$(ARCH))

release: ## Write a release to out/release; VERSION=1.2.3 and REPOSITORY=registry/name are optional
	rm -rf out/release
	helm=$$($(TOOL) helm) && go run ./deployments/release/cmd/release -helm="$$helm" -o=out/release \
		$(if $(VERSION),-version='$(VERSION)') $(if $(REPOSITORY),-repository='$(REPOSITORY)')

# With RACE=1 the unit tests come later, so that CI can compile them while the integration tests wait.
FIRST_TESTS := $(if $(filter-out 0,$(RACE)),test-integration test-race,test-unit test-integration)

test: $(FIRST_TESTS) test-crash ## Run the unit, integration and crash tests; needs no root; RACE=1 uses test-race

# The driver's own packages, and the others that have unit tests.
DRIVER := ./api/... ./cmd/... ./pkg/...
TOOLING = $$(go list ./demo/... ./deployments/... ./test/... | grep -v -e /test/integration -e /test/crash)

.PHONY: test-race race-cache coverage

test-unit: ## Run the unit tests, the quick loop
	go test $(DRIVER) $(TOOLING)

# The tooling's tests compile programs, run scripts or call the driver from one goroutine,
# so the detector would only slow them. Vetting is lint's job, and would analyse every
# dependency again for this build mode.
test-race: ## Run the same tests, with the race detector on the driver's packages; needs gcc
	CGO_ENABLED=1 go test -race -vet=off $(DRIVER)
	go test -vet=off $(TOOLING)

# Compiles what test-race and test-crash need, and links nothing.
race-cache:
	@CGO_ENABLED=1 go list -race -buildvcs=false -export -deps -test $(DRIVER) >/dev/null

.PHONY: control-plane

# Fills the cache first, so that compiling does not count against a test's timeout.
control-plane:
	@$(TOOL) etcd kube-apiserver kube-scheduler kube-controller-manager kubectl helm >/dev/null

INTEGRATION := go test -count=1 -timeout=30m ./test/integration/... $(if $(RUN),-run='$(RUN)')

test-integration: control-plane ## Run the tests that use a real control plane; RUN=regexp picks some
	$(INTEGRATION)

COUNTERS := $(CURDIR)/out/coverage

# The unit tests count in their own process. The integration tests see GOCOVERDIR, build
# the driver's programs with -cover, and have those count.
coverage: control-plane ## Measure what unit and integration tests cover together, into out/coverage.*; RUN=regexp picks tests
	rm -rf out/coverage out/coverage.*
	mkdir -p out/coverage/unit out/coverage/integration
	go test -count=1 -coverpkg=$$(echo $(DRIVER) | tr ' ' ,) $(if $(RUN),-run='$(RUN)') $(DRIVER) ./test/property \
		-args -test.gocoverdir='$(COUNTERS)/unit'
	GOCOVERDIR='$(COUNTERS)/integration' $(INTEGRATION)
	go tool covdata textfmt -i=out/coverage/unit,out/coverage/integration -o=out/coverage.out
	go tool cover -html=out/coverage.out -o=out/coverage.html
	go tool cover -func=out/coverage.out -o=out/coverage.txt
	@awk 'END { print "The tests cover " $$NF " of the statements; see out/coverage.html" }' out/coverage.txt

test-integration-1.34: out/kubernetes-1.34.3/bin/kube-apiserver ## Run those against Kubernetes 1.34; needs micromamba
	@$(TOOL) etcd kubectl helm >/dev/null
	DRANUMA_KUBERNETES=$(abspath $(<D)) $(INTEGRATION)

test-integration-1.35: ## Run them against Kubernetes 1.35, which is built first
	@$(TOOL) etcd kubectl helm kube-apiserver@1.35 kube-scheduler@1.35 kube-controller-manager@1.35 >/dev/null
	DRANUMA_KUBERNETES=1.35 $(INTEGRATION)

test-integration-crio: control-plane ## Run them on made-up nodes that behave like CRI-O
	DRANUMA_RUNTIME=crio $(INTEGRATION)

.PHONY: test-integration-kueue

test-integration-kueue: control-plane ## Run the tests with Kueue, which is built first
	@$(TOOL) kueue >/dev/null
	DRANUMA_KUEUE=1 go test -count=1 -timeout=30m ./test/integration -run='$(or $(RUN),TestKueue)'

out/kubernetes-%/bin/kube-apiserver:
	@command -v micromamba >/dev/null || { echo "micromamba is missing, and fetches Kubernetes $* from conda-forge; install it, and put it on the PATH" >&2; exit 1; }
	micromamba create --yes --quiet --prefix $(CURDIR)/out/kubernetes-$* --override-channels --channel conda-forge kubernetes-server=$*

test-crash: control-plane ## Kill the daemon, and fail its writes, under load; SEED=n picks other faults
	go test -count=1 -timeout=30m -v ./test/crash $(if $(SEED),-seed=$(SEED))

# These quote code for other shells, and one has busybox as its interpreter.
GUEST_SYSTEM := test/testbed/guest/system

.PHONY: lint-scripts

lint-scripts: ## Run shellcheck on the scripts, and actionlint on the workflows
	@command -v shellcheck >/dev/null || { echo "shellcheck is missing; install it, as with: apt-get install shellcheck" >&2; exit 1; }
	shellcheck --external-sources --source-path=SCRIPTDIR .ci/run $$(find .ci demo deployments test -name '*.sh' ! -path '$(GUEST_SYSTEM)/*')
	shellcheck --shell=sh --exclude=SC2016 $(GUEST_SYSTEM)/*
	actionlint=$$($(TOOL) actionlint) && "$$actionlint" .github/workflows/*.yaml

# What "make demo-kind" runs on the user's own machine, which may be a Mac.
ON_LAPTOPS := ./test/testbed/cmd/tool ./deployments/image/cmd/image ./cmd/kubectl-numa

lint: lint-scripts ## Run those, go vet and golangci-lint
	go vet -tags=e2e ./...
	GOOS=darwin GOARCH=arm64 go vet $(ON_LAPTOPS)
	go -C $(KUBELET_BENCH) vet ./...
	lint=$$($(TOOL) golangci-lint) && "$$lint" run && cd $(KUBELET_BENCH) && "$$lint" run

bench: control-plane ## Measure against the targets, and merge the figures into out/bench.json
	go -C $(KUBELET_BENCH) test ./...
	go -C $(KUBELET_BENCH) run ./trace -out=$(CURDIR)/out/bench.json
	go -C $(KUBELET_BENCH) run ./placement -out=$(CURDIR)/out/bench.json
	go run ./test/bench/daemon -out=out/bench.json
	go run ./test/bench/apiload -out=out/bench.json
	go run ./test/bench/network -out=out/bench.json
	go run ./test/bench/allocator -out=out/bench.json
	go run ./test/bench/offline -out=out/bench.json

.PHONY: bench-node

bench-node: ## Measure starts, idling, reclaimed time and interruptions in a VM, and merge those figures too; REPEATS=n sets how often
	go run ./test/bench/start -out=out/bench.json $(if $(REPEATS),-repeats=$(REPEATS))
	go run ./test/bench/idle -out=out/bench.json $(if $(REPEATS),-repeats=$(REPEATS))
	go run ./test/bench/reclaim -out=out/bench.json $(if $(REPEATS),-repeats=$(REPEATS))
	go run ./test/bench/quiet -out=out/bench.json $(if $(REPEATS),-repeats=$(REPEATS))

E2E := go test -tags=e2e -count=1 -timeout=4h -v ./test/e2e

.PHONY: e2e-cgroupfs e2e-gigantic e2e-kind e2e-stacks e2e-full

e2e: ## Run the end-to-end tests in a VM; FULL=1 adds the slow ones, RUN=regexp picks from all
	$(E2E) $(if $(RUN),-run='$(RUN)') $(if $(RUN)$(filter-out 0,$(FULL)),-full)

e2e-cgroupfs: ## Run some of them on the cgroupfs driver, with isolcpus
	$(E2E) -full -run='$(or $(RUN),TestHolderKeeps|TestIsolated|TestUninstall)' -skip='TestHolderKeeps/(systemd|upgrade|containerd|reboot)' \
		-cgroup-driver=cgroupfs -isolcpus=12-15

# The stacks are defined in test/testbed/stacks.go.
e2e-gigantic: ## Run the test of 1Gi pages, on a node that boots with some
	$(E2E) -full -stack=gigantic -run='$(or $(RUN),TestGigantic)'

STACK := crun linux-6.1
STACK_CORE := TestStack|TestOneClaim|TestHolderKeeps|TestPoolFollows|TestOldContainerd|TestIsolated|TestHostWithholds|TestContainersShare|TestPromisedMemory
STACK_SKIP := TestOneClaim/README|TestHolderKeeps/(its_container|upgrade|restart_of|reboot|given_out)|TestHostWithholds/in_a_partition

e2e-stacks: ## Run a core of them on other runtimes, kernels and Kubernetes; STACK=crun or linux-6.1 picks one
	status=0; for stack in $(STACK); do \
		$(E2E) -full -stack=$$stack $(if $(RUN),-run='$(RUN)',-run='$(STACK_CORE)' -skip='$(STACK_SKIP)') || status=1; \
	done; exit $$status

e2e-kind: ## Run "make demo-kind" on real kind, in a VM with Docker; ENGINE=podman picks Podman
	$(E2E)/kind $(if $(RUN),-run='$(RUN)') $(if $(ENGINE),-engine=$(ENGINE))

e2e-full: ## Run all of e2e, the other e2e targets and the other test-integration targets, one at a time
	$(MAKE) e2e FULL=1
	$(MAKE) e2e-cgroupfs
	$(MAKE) e2e-gigantic
	$(MAKE) e2e-stacks
	$(MAKE) e2e-kind
	$(MAKE) test-integration-1.34
	$(MAKE) test-integration-1.35
	$(MAKE) test-integration-crio
	$(MAKE) test-integration-kueue

DEMO_ALL := $(filter-out 0,$(ALL))

demo: ## Boot a NUMA node in a VM and run three examples; ALL=1 runs all that fit, KEEP=1 leaves the node up
	@echo "==> On two cores this takes about $(if $(DEMO_ALL),3,2) minutes. The first run takes 20 more, to compile Kubernetes."
	@go build -o bin/demo ./demo
	@exec bin/demo $(if $(DEMO_ALL),-all) $(if $(filter-out 0,$(KEEP)),-keep)

demo-kind: ## Create a kind cluster with the driver, and run the examples that fit; needs Docker or Podman
	demo/clusters/kind/create.sh

demo-kind-delete: ## Delete that cluster
	demo/clusters/kind/delete.sh

testbed: ## Keep a cluster up, without the driver, until Ctrl-C
	@go build -o bin/testbed ./test/testbed/cmd/testbed
	@exec bin/testbed up

testbed-install: ## Build the driver and install it on the cluster in $DRANUMA_TESTBED
	go run ./test/testbed/cmd/testbed install

clean: ## Remove bin/ and out/; the cache of pinned programs stays
	rm -rf bin out

# TESTFLAGS go to `go test`, as in: make test TESTFLAGS=-race
TESTFLAGS ?=
# BENCH picks benchmarks by name, as in: make bench BENCH=FirstFetch
BENCH ?= .
# OPERATIONS is the length of the soak, as in: make soak OPERATIONS=5000
OPERATIONS ?= 100000

.PHONY: build demo test lint check-release bench soak package clean

build:
	@scripts/install-deps run
	go build -buildvcs=auto -o bin/ ./cmd/...

demo: build
	@scripts/demo

test:
	@scripts/install-deps test
	go test $(TESTFLAGS) ./...

lint:
	go build ./...
	go vet ./...
	golangci-lint run

check-release:
	@scripts/install-deps run
	@.ci/check-release

bench: build
	@scripts/install-deps test
	go test -c -o bin/bench/ ./cmd/genie-worker ./review/admit
	@scripts/bench '$(BENCH)'

soak:
	@scripts/install-deps test
	go test -c -o bin/soak/ ./cmd/genie-worker
	@scripts/soak '$(OPERATIONS)'

package: build
	@packaging/build-deb

clean:
	rm -rf bin dist

BIN ?= bin
DIST ?= dist
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS = -X github.com/ghostlan/ghostlan/internal/version.override=$(VERSION)
# Passed on to `go test`, as in: make lab TESTFLAGS='-run Doom -v'
TESTFLAGS ?=

# With one way of building, every target shares one set of compiled packages.
export CGO_ENABLED = 0
export GOFLAGS += -trimpath

SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# Only the test binaries run as root. They build the programs in root's own cache.
AS_ROOT = $(if $(SUDO),-exec 'sudo env -u SUDO_USER "CI=$(CI)" "PATH=$(PATH)" "TOOLS=$(TOOLS)" "GOMODCACHE=$(shell go env GOMODCACHE)"')
LAB_TEST = $(if $(filter -race,$(TESTFLAGS)),CGO_ENABLED=1) go test -tags lab -count=1 -p 1 -timeout 15m $(AS_ROOT)

# miniupnpd-nftables is the program alone, without the service that the miniupnpd package sets up.
PACKAGES = iproute2 iputils-ping nftables miniupnpd-nftables gcc libc6-dev libenet-dev chocolate-doom freedoom openttd openttd-opengfx \
	bind9-dnsutils debootstrap systemd-container bsdutils git rpm zsh chromium firefox-esr desktop-file-utils python3-libtorrent \
	avahi-daemon avahi-utils dbus python3-zeroconf gupnp-tools dnsmasq-base tinyproxy-bin xvfb xclip $(NPM_PACKAGE)
# Node.js from elsewhere brings its own npm, and conflicts with Debian's.
NPM_PACKAGE = $(if $(shell command -v npm),,npm)

LINTER_VERSION = v2.15.0
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ghostlan
LINTER ?= $(TOOLS)/golangci-lint-$(LINTER_VERSION)/golangci-lint
NFPM_VERSION = v2.48.0
NFPM ?= $(TOOLS)/nfpm-$(NFPM_VERSION)/nfpm
PAGE = internal/app/ui
PAGE_TOOLS = $(TOOLS)/page-$(firstword $(shell cksum $(PAGE)/package-lock.json))

# Every date inside a release is the commit's.
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null)

.DEFAULT_GOAL := build
# It adds to PACKAGES, and lists its tests in WINDOWS_CHECKS.
-include installers/windows/windows.mk
-include installers/relay/relay.mk

.PHONY: build run test setup quick race lab games fuzz soak lint lint-page bench dist dist-linux clean
.NOTPARALLEL:

# Both programs, into bin/.
build:
	go build -ldflags '$(LDFLAGS)' -o $(BIN)/ ./cmd/...

# Hosts a room until Ctrl-C. Making an adapter needs root.
run: build
	$(SUDO) $(BIN)/ghostlan host --foreground

# Everything, starting from a Debian or Ubuntu machine with Go.
test: setup race lab $(WINDOWS_CHECKS)

setup:
	@missing=$$(for package in $(PACKAGES); do \
		dpkg-query -W -f '$${Status}' $$package 2>/dev/null | grep -q 'ok installed' || echo $$package; \
	done); \
	if [ -z "$$missing" ]; then :; \
	elif command -v apt-get >/dev/null; then \
		$(SUDO) apt-get update -q && \
		$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends $$missing; \
	else \
		echo "No apt-get here. The tests need this system's equivalents of:" $$missing; \
	fi

# Unit tests: no root and no packages.
quick:
	go test ./... $(TESTFLAGS)

# Watching the arithmetic inside cryptography would take most of the time.
race:
	CGO_ENABLED=1 go test -race -gcflags='crypto/internal/...=-race=false' -gcflags='golang.org/x/crypto/...=-race=false' \
		$(if $(CI),$(AS_ROOT)) ./... $(TESTFLAGS)

# The real programs in network namespaces. test/dist mostly compiles, so it takes the time in which the others wait.
lab: $(NFPM)
	go mod download
	nice env $(LAB_TEST) ./test/dist $(TESTFLAGS) & \
		$(LAB_TEST) $$(go list -tags lab ./test/... | grep -v '/dist$$') $(TESTFLAGS); others=$$?; wait $$! && exit $$others

# Real games in a private room. Their packages take 700 MB, so `make test` leaves them out.
games: PACKAGES += qstat openarena ioquake3-server teeworlds teeworlds-server ddnet-server freeciv-server freeciv-client-gtk3 \
	cube2 cube2-data cube2-server bzflag-server xvfb xdotool
games: HAD_BZFLAG := $(wildcard /usr/games/bzfs)
games: setup
	@# Debian starts this server when it is installed, and at every boot.
	$(if $(HAD_BZFLAG),,-$(SUDO) systemctl disable --now bzflag.service)
	go mod download
	$(LAB_TEST) -tags lab,games ./test/e2e -run '^TestDebians|ADoomServer|OpenTTD' $(TESTFLAGS)

# Each fuzz target in turn. FUZZ is a pattern for their names.
FUZZ ?= .
FUZZTIME ?= 5m
fuzz:
	@set -e; for package in $$(grep -rl --include='*_test.go' '^func Fuzz' . | xargs -n 1 dirname | sort -u); do \
		listed=$$(go test -list '$(FUZZ)' $$package); \
		for target in $$(echo "$$listed" | grep '^Fuzz'); do \
			echo "$$package $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $$package $(TESTFLAGS); \
		done; \
	done

# A full room through storms of faults. `make lab` runs a short version.
SOAKTIME ?= 15m
SOAKSEED ?= 1
soak: setup
	go mod download
	$(LAB_TEST) -timeout 0 -v ./test/soak $(TESTFLAGS) -soak.time $(SOAKTIME) -soak.seed $(SOAKSEED)

lint: lint-page lint-fleet $(LINTER)
	GOOS=linux go vet -tags lab,games,wine,installed,screenshots ./...
	GOOS=windows go vet -tags lab,games,wine,installed,screenshots ./...
	GOOS=linux $(LINTER) run
	GOOS=windows $(LINTER) run

$(LINTER):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)

lint-page: $(PAGE_TOOLS)/installed
	$(PAGE_TOOLS)/node_modules/.bin/tsc --project $(PAGE)
	cd $(PAGE) && $(PAGE_TOOLS)/node_modules/.bin/biome lint --error-on-warnings

$(PAGE_TOOLS)/installed:
	$(MAKE) setup PACKAGES='$(NPM_PACKAGE)'
	mkdir -p $(@D)
	cp $(PAGE)/package.json $(PAGE)/package-lock.json $(@D)
	npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund
	touch $@

bench: PACKAGES += nebula
bench: setup
	go mod download
	$(LAB_TEST) -timeout 1h -run '^$$' -bench . ./... $(TESTFLAGS)

# Every artefact of a release, into dist/. WINTUN_ZIP=FILE bundles Wintun.
dist dist-linux: export SOURCE_DATE_EPOCH := $(SOURCE_DATE_EPOCH)
dist: dist-linux
	WINTUN_ZIP='$(if $(WINTUN_ZIP),$(abspath $(WINTUN_ZIP)))' installers/windows/build.sh '$(or $(VERSION),devel)' '$(abspath $(DIST))'
	cd '$(DIST)' && LC_ALL=C sha256sum ghostlan* >SHA256SUMS

# ARCHES=amd64 builds for that alone.
dist-linux: $(NFPM)
	rm -f '$(DIST)'/ghostlan* '$(DIST)/SHA256SUMS'
	NFPM='$(NFPM)' installers/linux/build.sh '$(or $(VERSION),devel)' '$(DIST)'

$(NFPM):
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)

clean:
	rm -rf bin dist

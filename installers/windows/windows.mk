PACKAGES += wine wine64 nsis gcc-mingw-w64-x86-64-win32 zip xvfb xdotool
WINDOWS_CHECKS += wine actionlint

ACTIONLINT_VERSION = v1.7.12
ACTIONLINT ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/ghostlan/actionlint-$(ACTIONLINT_VERSION)/actionlint

.PHONY: wine actionlint

# The Windows build under Wine: its unit tests, then its setup program and service. Then a Windows game in a room.
wine:
	$(if $(SUDO),sudo env "PATH=$(PATH)" "GOMODCACHE=$(shell go env GOMODCACHE)") test/wine/run.sh sh -ec '\
		GOOS=windows go test -vet=off -timeout 5m -exec "$$WINE" "$$@" ./...; \
		go test -tags wine -count=1 -timeout 8m "$$@" ./test/wine' wine $(TESTFLAGS)
	$(subst -tags lab,-tags 'lab wine',$(LAB_TEST)) ./test/e2e -run UnderWine $(TESTFLAGS)

actionlint: $(ACTIONLINT)
	$(ACTIONLINT) .github/workflows/*.yml

$(ACTIONLINT):
	GOBIN=$(@D) go install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)

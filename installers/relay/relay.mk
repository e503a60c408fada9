PROMTOOL ?= $(or $(shell command -v promtool),$(TOOLS)/promtool/usr/bin/promtool)

.PHONY: lint-fleet

# The alert rules and the Kubernetes manifest.
lint-fleet: $(PROMTOOL)
	$(PROMTOOL) check rules installers/relay/alerts.yaml
	$(PROMTOOL) test rules installers/relay/alerts_test.yaml
	go test -C test/kubernetes -count=1 -vet=off -gcflags='k8s.io/...=-N -l' .

# Installing Debian's package would start a server.
$(TOOLS)/promtool/usr/bin/promtool:
	mkdir -p $(TOOLS)/promtool
	set -e; cd $(TOOLS)/promtool; rm -f ./*.deb; \
		fetch() { apt-get download -q promtool 2>/dev/null || apt-get download -q prometheus; }; \
		fetch || { $(SUDO) apt-get update -q; fetch; }; \
		dpkg-deb --fsys-tarfile ./*.deb | tar --extract ./usr/bin/promtool; rm ./*.deb

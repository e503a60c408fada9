package config

import (
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"

	"github.com/ghostlan/ghostlan/internal/fault"
)

// This file reads the values that get a player through a NAT, a firewall or a relay's door.

const (
	stunPort = 3478
	dhtPort  = 6881
	// tlsOff is tls_port's value when the fallback is turned off.
	tlsOff = "0"
	// maxAccessToken leaves an invite room for all its other fields.
	maxAccessToken = 64
)

func normaliseSTUN(text string) (string, error) {
	server, err := hostport.Parse(strings.TrimPrefix(text, "stun:"), stunPort)
	return server.String(), err
}

func normaliseDHT(text string) (string, error) {
	node, err := hostport.Parse(text, dhtPort)
	return node.String(), err
}

func normaliseTLSPort(text string) (string, error) {
	switch strings.ToLower(text) {
	case tlsOff, "off", "none", "false", "no":
		return tlsOff, nil
	}
	port, err := normalisePort(text)
	if err != nil {
		return "", fmt.Errorf("%w, or off", err)
	}
	return port, nil
}

// normalisePin also takes the colons and capitals that OpenSSL prints.
func normalisePin(text string) (string, error) {
	digits := strings.ReplaceAll(strings.TrimPrefix(strings.ToLower(text), "sha256:"), ":", "")
	if pin, err := hex.DecodeString(digits); text != "" && (err != nil || len(pin) != tlsPinSize) {
		return "", fault.New(fault.BadUsage, "is not a SHA-256 hash").Fix("give the %d hex digits that the relay prints when it starts", 2*tlsPinSize)
	}
	return digits, nil
}

func normaliseRelayKey(text string) (string, error) {
	text = strings.ToLower(text)
	if _, err := ghost.ParseFingerprint(text); err != nil && text != "any" {
		return "", fault.New(fault.BadUsage, "is not a relay's key").Fix("give the 24 hex digits that the relay prints when it starts, or any")
	}
	return text, nil
}

func normaliseAccessToken(text string) (string, error) {
	switch {
	case text != "" && strings.Trim(text, "*") == "":
		return "", fault.New(fault.BadUsage, "is only asterisks, as when it is masked").Fix("give the token itself")
	case text == "" || !validAccessToken(text):
		return "", fault.Newf(fault.BadUsage, "is not 1 to %d ASCII characters", maxAccessToken).Fix("copy it again from the relay's operator")
	}
	return text, nil
}

func validAccessToken(text string) bool {
	return len(text) <= maxAccessToken && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

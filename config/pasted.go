package config

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/ghostlan/ghostlan/internal/fault"
)

// This file finds an invite in what a player has copied from a chat or a mail.

// linkEscapes undoes what a link inside another link has been through, once or twice.
var linkEscapes = strings.NewReplacer("%3a", ":", "%2f", "/", "%253a", ":", "%252f", "/")

// unwrap lower-cases text, and removes what line breaks, quoting and markup put inside a link.
func unwrap(text string) string {
	return linkEscapes.Replace(strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '>' || r == '\\' {
			return -1
		}
		return unicode.ToLower(r)
	}, text))
}

// LooksLikeInvite also takes one that lost its start or its end, so that the
// error is about the invite. No profile's name or room's code has a colon.
func LooksLikeInvite(text string) bool {
	text = unwrap(text)
	return strings.Contains(text, "ghostlan:") || strings.Contains(text, "://")
}

// spellings returns all that may be an invite.
func spellings(text string) (found []spelling, err error) {
	err = errNotInvite
	for _, rest := range strings.Split(unwrap(text), inviteScheme)[1:] {
		err = errCutOff
		if parts := strings.SplitN(rest, "/", 3); len(parts) == 3 {
			found = append(found, spelling{parts[0], strings.ToUpper(parts[1]), parts[2]})
		}
	}
	if len(found) > 0 {
		return found, nil
	}
	return nil, err
}

// readInvite returns the one invite in text, and its clean spelling. A damaged copy
// of it does no harm, since chats shorten the label of a link.
func readInvite(text string) (invite Invite, clean string, err error) {
	if len(text) > maxValueLength {
		return Invite{}, "", fault.Newf(fault.BadUsage, "is longer than %d characters", maxValueLength).Fix("paste only the message that holds it")
	}
	found, err := spellings(text)
	for _, each := range found {
		this, spelt, problem := each.read()
		switch {
		case each.place() != found[0].place(), problem == nil && clean != "" && spelt != clean:
			return Invite{}, "", fault.New(fault.BadUsage, "comes with a second, different invite").Fix("paste only the one that you mean, which is usually the newer")
		case problem == nil:
			invite, clean = this, spelt
		}
		err = cmp.Or(err, problem)
	}
	if clean == "" {
		return Invite{}, "", err
	}
	return invite, clean, nil
}

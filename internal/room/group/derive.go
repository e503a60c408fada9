package group

import (
	"cmp"
	"encoding/binary"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mozillazg/go-unidecode"

	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// Spare addresses are .2 to .254: some games take .1 for the router.
const firstSpare, spares = 2, 253

// place is what a member gets of its claims.
type place struct {
	address byte
	// named is false for a member who is numbered.
	named bool
}

// derive settles the claims. It reads only records, so every PC comes to the same.
func (g *Group) derive() {
	cards := slices.Collect(maps.Values(g.cards))
	g.places = make(map[roomkey.ID]place, len(cards))

	rank(cards, g.rules.pinsAddress, func(c *card) uint64 { return c.AddressSince })
	var taken [256]bool
	// Newcomers choose after the others' losers, so that they move nobody.
	for _, newcomers := range []bool{false, true} {
		var losers []*card
		for _, c := range cards {
			switch {
			case (c.AddressSince == tentative) != newcomers:
			case taken[c.Address]:
				losers = append(losers, c)
			default:
				taken[c.Address], g.places[c.id] = true, place{address: c.Address}
			}
		}
		for _, c := range losers {
			// Each starts elsewhere, so that two who have not heard of each other seldom choose alike.
			spare := int(binary.BigEndian.Uint16(c.id[:])) % spares
			for taken[firstSpare+spare] { // there are fewer cards than spares
				spare = (spare + 1) % spares
			}
			taken[firstSpare+spare], g.places[c.id] = true, place{address: byte(firstSpare + spare)}
		}
	}

	rank(cards, g.rules.pinsName, func(c *card) uint64 { return c.NameSince })
	labels := map[string]bool{"": true}
	for _, c := range cards {
		g.places[c.id] = place{g.places[c.id].address, !labels[c.label]}
		labels[c.label] = true
	}
}

func rank(cards []*card, pins func(*card) bool, since func(*card) uint64) {
	pinned := make(map[*card]bool, len(cards))
	for _, c := range cards {
		pinned[c] = pins(c)
	}
	slices.SortFunc(cards, func(a, b *card) int {
		return cmp.Or(trueFirst(pinned[a], pinned[b]), cmp.Compare(since(a), since(b)), a.id.Compare(b.id))
	})
}

// shown returns a member's name and label. Only a numbered name has a "#", and its number is the member's address.
func (g *Group) shown(c *card) (name, label string) {
	at := g.places[c.id]
	if at.named {
		return c.name, c.label
	}
	return cmp.Or(c.name, members.Anonymous) + "#" + strconv.Itoa(int(at.address)),
		members.NumberedLabel(unidecode.Unidecode(c.name), subnet.Host(at.address))
}

const likeLatin = `[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Cherokee}]`

// posing matches a name that could pass for another member's: for an address, a
// fingerprint or a DNS name, or by a letter of another script among Latin ones.
var posing = regexp.MustCompile(`(?i:^(\d+\.){3}\d+$|^([0-9a-f]{4}-){2}[0-9a-f]{4}$|\.internal)|\p{Latin}` + likeLatin + `|` + likeLatin + `\p{Latin}`)

func claimedLabel(name string) string {
	latin := unidecode.Unidecode(name)
	if strings.Contains(latin, "#") || posing.MatchString(name) {
		return ""
	}
	label, _ := members.PlainLabel(latin)
	return label
}

func cleanName(text string) string {
	name := []rune(safetext.Name(text))
	return strings.TrimSpace(string(name[:min(len(name), safetext.MaxName)]))
}

package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/relayclient"
)

const (
	unknown = "-"
	// The largest counts tell the story; --json has the rest.
	maxDropsShown  = 5
	maxEventsShown = 5
)

// sentence capitalises a message that stands alone.
func sentence(text string) string {
	if text == "" || text[0] < 'a' || text[0] > 'z' {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func milliseconds(ms *float64) string {
	if ms == nil {
		return unknown
	}
	return fmt.Sprintf("%.1f ms", *ms)
}

func addressText(addr netip.Addr) string {
	if !addr.IsValid() {
		return unknown
	}
	return addr.String()
}

func printWelcome(out io.Writer, s control.Status) {
	fmt.Fprintf(out, "Connected to room %s as %s, at %s", s.Room, nameText(s.Name), s.Address)
	if s.DNSName != "" && s.NameResolution != "none" {
		fmt.Fprintf(out, " (%s)", s.DNSName)
	}
	if s.Private {
		fmt.Fprintln(out, ".\nThis room is private and encrypted. Start your game and look for LAN games.")
	} else {
		fmt.Fprintf(out, ".\nThis room is open: it carries UDP port %d without encryption, and anyone on the relay can join.\n", s.GamePort)
	}
	if s.Private && strings.Contains(s.Name, "#") {
		fmt.Fprintln(out, "Your name is numbered because it is taken or reserved. `ghostlan rename NAME` gives you another.")
	}
	if s.DHT != nil {
		fmt.Fprintln(out, "Members find each other on the public BitTorrent DHT, which sees your IP address but nothing of the room.")
	}
	if len(s.Peers) > 0 {
		var names []string
		for _, peer := range s.Peers {
			names = append(names, fmt.Sprintf("%s (%s)", nameText(peer.Name), addressText(peer.Address)))
		}
		fmt.Fprintf(out, "Also here: %s.\n", strings.Join(names, ", "))
	}
	printWarnings(out, s)
}

func printWarnings(out io.Writer, s control.Status) {
	for _, warning := range s.Warnings {
		fmt.Fprintln(out, "Warning:", warning.Message)
	}
}

func printStatus(out io.Writer, s control.Status) {
	if s.State == control.Disconnected {
		fmt.Fprintln(out, "Not in a room. Join one with `ghostlan connect INVITE`, or make one with `ghostlan host`.")
		if s.Error != nil {
			fmt.Fprintln(out, cmp.Or(when(s.Error.Code == fault.Removed, sentence(s.Error.Message)), "The last try failed: "+s.Error.Message))
		}
		printSaved(out, s.Saved, time.Now())
		printWarnings(out, s)
		return
	}
	table := newTable(out)
	state := string(s.State)
	if s.Activity != "" {
		state += ": " + s.Activity
	}
	fmt.Fprintf(table, "State\t%s\n", state)
	kind := "private"
	if !s.Private {
		kind = fmt.Sprintf("open, UDP %d", s.GamePort)
	}
	fmt.Fprintf(table, "Room\t%s (%s)\n", cmp.Or(s.Room, unknown), kind)
	fmt.Fprintf(table, "You\t%s\n", strings.Join(slices.DeleteFunc(
		[]string{nameText(s.Name), addressText(s.Address), s.DNSName, s.Interface}, func(part string) bool { return part == "" || part == unknown }), ", "))
	if s.Relay != nil {
		fmt.Fprintf(table, "Relay\t%s\n", relayText(s.Relay, s.Private))
	}
	if s.DHT != nil {
		fmt.Fprintf(table, "DHT\t%s\n", cmp.Or(dhtTexts[s.DHT.State], s.DHT.State))
	}
	if len(s.Discovery) > 0 {
		var ports []string
		for _, shared := range s.Discovery {
			ports = append(ports, fmt.Sprint(shared.Port))
		}
		fmt.Fprintf(table, "Discovery\tsharing this PC's broadcasts to UDP %s\n", strings.Join(ports, ", "))
	}
	if len(s.Allowed) > 0 {
		fmt.Fprintf(table, "Allowed\t%s\n", strings.Join(s.Allowed, ", "))
	}
	table.Flush()
	if s.Error != nil {
		fmt.Fprintln(out, "\nProblem:", s.Error.Message)
	}
	printPeers(out, s)
	if len(s.Games) > 0 {
		fmt.Fprintln(out)
		printGames(out, s.Games)
	}
	printAttempts(out, s)
	printDrops(out, s)
	if len(s.Warnings) > 0 {
		fmt.Fprintln(out)
		printWarnings(out, s)
	}
}

var dhtTexts = map[string]string{
	"starting": "starting to look for members on the BitTorrent DHT",
	"working":  "looking for members on the BitTorrent DHT",
	"resting":  "resting, while other members watch the BitTorrent DHT",
	"blocked":  "blocked: the BitTorrent DHT does not answer",
}

var sourceTexts = map[string]string{
	"system_dns": "from system DNS",
	"cache":      "the last address that worked",
	"fallback":   "a fallback address",
	"resolver":   "from a fallback DNS server",
}

func relayText(relay *control.Relay, private bool) string {
	if relay.Embedded {
		return "on this PC"
	}
	text := relay.Name
	if len(relay.Seats) > 0 {
		for _, seat := range relay.Seats {
			text += "\n\t  on " + relayText(&seat, private)
		}
		return text
	}
	if source := sourceTexts[relay.Source]; source != "" {
		text += fmt.Sprintf(" at %s (%s)", relay.Address, source)
	} else if relay.Source == "proxy" {
		text += " through the proxy"
	}
	if relay.Link == relayclient.LinkTLS || relay.Link == relayclient.LinkQUIC {
		text += ", over " + strings.ToUpper(relay.Link)
	}
	if relay.RTT != nil {
		text += ", " + milliseconds(relay.RTT)
	}
	if relay.Address.IsValid() && relay.ID == "" && !private {
		text += ", plain v5: it cannot measure members' ping"
	}
	return text
}

func printPeers(out io.Writer, s control.Status) {
	if len(s.Peers) == 0 {
		if s.State == control.Connected {
			fmt.Fprintln(out, "\nNobody else is here yet. `ghostlan invite` prints the invite.")
		}
		return
	}
	table := newTable(out)
	fmt.Fprintln(table, "\nNAME\tADDRESS\tDNS NAME\tPATH\tPING\t"+cmp.Or(when(s.Private, "LOSS OUT/IN\tAFTER REPAIR"), "LOSS"))
	for _, p := range s.Peers {
		loss := lossText(p.Loss)
		if s.Private {
			loss += " / " + lossText(p.LossIn) + "\t" + lossText(p.GameLoss) + " / " + lossText(p.GameLossIn)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
			nameText(p.Name), addressText(p.Address), cmp.Or(p.DNSName, unknown), pathText(p), milliseconds(p.RTT), loss)
	}
	table.Flush()
	printReasons(out, s.Peers)
}

func pathText(p control.Peer) string {
	if p.Reachable != nil && !*p.Reachable {
		return "no answer"
	}
	return string(p.Path) + when(p.Via != "", ", via "+nameText(p.Via)) + when(p.Redundant && p.Path != control.PathBoth, ", repeated") +
		when(p.SecondLine == "in_use", ", second line")
}

func lossText(loss *float64) string {
	if loss == nil {
		return unknown
	}
	return fmt.Sprintf("%.1f%%", 100**loss)
}

// printReasons gives each reason for using the relay once, with those it applies to.
func printReasons(out io.Writer, peers []control.Peer) {
	var reasons []reason
	for _, p := range peers {
		if p.WhyRelayed != nil && (p.Reachable == nil || *p.Reachable) {
			reasons = addReason(reasons, p.WhyRelayed.Message, nameText(p.Name))
		}
	}
	for i, reason := range reasons {
		if i == 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintf(out, "Relayed to %s: %s.\n", strings.Join(reason.names, ", "), reason.text)
	}
}

func printEvents(out io.Writer, events []control.Event) {
	for i, event := range events[max(len(events)-maxEventsShown, 0):] {
		fmt.Fprintf(out, "%s%s  %s\n", when(i == 0, "\n"), event.Time.Local().Format(time.TimeOnly), eventText(event))
	}
}

func eventText(e control.Event) string {
	if e.Kind == "renamed" {
		return fmt.Sprintf("%s (%s) is now called %s.", nameText(e.Former), addressText(e.Address), nameText(e.Name))
	}
	return fmt.Sprintf("%s (%s) %s.", nameText(e.Name), addressText(e.Address), e.Kind)
}

func printDrops(out io.Writer, s control.Status) {
	shown := 0
	for _, drop := range s.Drops {
		if text := dropText(drop, s); text != "" && shown < maxDropsShown {
			if shown++; shown == 1 {
				fmt.Fprintln(out, "\nPackets not carried:")
			}
			fmt.Fprintf(out, "%7d %s\n", drop.Count, text)
		}
	}
}

// dropText explains the drops that a player can do something about.
func dropText(drop control.Drop, s control.Status) string {
	switch {
	case drop.Port == 0 && drop.Reason != "icmp":
		return ""
	case drop.Reason == "other_port":
		return fmt.Sprintf("to UDP %d: this room carries %d. If that is the game, reconnect with --game-port %d", drop.Port, s.GamePort, drop.Port)
	case drop.Reason == "tcp":
		return fmt.Sprintf("to TCP %d: an open room carries UDP only", drop.Port)
	case drop.Reason == "icmp":
		return "pings: an open room carries UDP only, so use `ghostlan qos`"
	case drop.Reason == "not_a_game":
		return fmt.Sprintf("broadcasts to UDP %d, not seen to come from a program of yours: if that is your game, run ghostlan allow %[1]d/udp", drop.Port)
	case drop.Reason == "rate_limited":
		return fmt.Sprintf("broadcasts to UDP %d: more than a room carries", drop.Port)
	case drop.Reason == "too_big" && !s.Private:
		return fmt.Sprintf("to UDP %d: larger than the 1400 bytes that an open room carries", drop.Port)
	case drop.Reason == "foreign_source":
		return fmt.Sprintf("to port %d from another of this PC's addresses: tell the game to use %s, or all addresses", drop.Port, s.Address)
	case drop.Reason == "not_listening":
		return fmt.Sprintf("from members to UDP %d, while no game here was listening", drop.Port)
	default:
		return ""
	}
}

// describeChange returns what is worth a line to someone watching a terminal.
func describeChange(before, now control.Status) (lines []string) {
	switch {
	case now.State == control.Disconnected:
		return []string{"Left the room."}
	case now.State == control.Connected && (before.State != now.State || before.Address != now.Address):
		lines = append(lines, fmt.Sprintf("Connected again, at %s.", now.Address))
	case now.Error != nil && (before.Error == nil || before.Error.Code != now.Error.Code):
		lines = append(lines, sentence(now.Error.Message))
	}
	for _, event := range now.Events {
		if !slices.Contains(before.Events, event) {
			lines = append(lines, eventText(event))
		}
	}
	told := attemptLines(before)
	return append(lines, slices.DeleteFunc(attemptLines(now), func(line string) bool { return slices.Contains(told, line) })...)
}

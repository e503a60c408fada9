package wss

import (
	"net"
	"testing"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

func answers(c *Conn) bool {
	c.Send(datagram(ghost.TypeHello, 16, 0))
	_, err := c.Read(make([]byte, ghost.MaxDatagram))
	return err == nil
}

func TestConnectionsAreBounded(t *testing.T) {
	for _, test := range []struct {
		limits carrier.Limits
		want   carrier.Stats
	}{{carrier.Limits{PerAddress: 1}, carrier.Stats{Open: 1, RefusedAddress: 1}}, {carrier.Limits{Connections: 1}, carrier.Stats{Open: 1, RefusedFull: 1}}} {
		l, target := serve(t, nil, test.limits, echo)
		member := must(dial(t, target))
		if !answers(member) {
			t.Fatal("the first got no answer")
		}
		if _, err := dial(t, target); err == nil || l.tcp.gate.Stats() != test.want {
			t.Errorf("a second got %v, with %+v", err, l.tcp.gate.Stats())
		}
		member.Close()
		spinUntil(t, "the place is free", func() bool { return l.tcp.gate.Stats().Open == 0 })
		must(dial(t, target))
	}
}

func TestTheOldestStrangerGivesWay(t *testing.T) {
	isStranger := make(chan bool, 1)
	l, target := serve(t, nil, carrier.Limits{Connections: 3}, func(c *Conn) {
		c.SetStranger(<-isStranger)
		echo(c)
	})
	enter := func(stranger bool) *Conn {
		isStranger <- stranger
		c := must(dial(t, target))
		if !answers(c) {
			t.Fatal("a newcomer got no answer")
		}
		return c
	}
	member, stranger := enter(false), enter(true)
	mute := must(net.Dial("tcp", target.Addr.String())) // it never shakes hands
	defer mute.Close()
	if enter(false); answers(stranger) {
		t.Error("the oldest stranger kept its place")
	}
	if enter(false); !answers(member) || l.tcp.gate.Stats().Open != 3 {
		t.Errorf("a member was displaced, or the count is off: %+v", l.tcp.gate.Stats())
	}
}

package names

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/goleak"

	"github.com/ghostlan/ghostlan/internal/room/members"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, table *members.Table) *Server {
	t.Helper()
	server, err := listen(netip.MustParseAddrPort("127.0.0.1:0"), table, 3074, false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func dial(t *testing.T, network string, server *Server) *dns.Conn {
	t.Helper()
	connection, err := dns.Dial(network, server.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = connection.Close() })
	return connection
}

func lookUpBob(t *testing.T, connection *dns.Conn) (answer string) {
	t.Helper()
	reply, _, err := new(dns.Client).ExchangeWithConn(question("bob.ghost.internal.", dns.TypeA), connection)
	if err != nil {
		t.Fatal(err)
	}
	return text(reply.Answer)
}

// closedByServer waits for less than exchangeTimeout, which would close any connection.
func closedByServer(connection *dns.Conn) bool {
	_ = connection.SetDeadline(time.Now().Add(exchangeTimeout / 2))
	_, err := connection.Conn.Read(make([]byte, 1))
	return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
}

func TestBothTransportsFollowTheTable(t *testing.T) {
	for _, network := range []string{"udp", "tcp"} {
		table := tableOf("Bob")
		server := serve(t, table)
		if !server.Addr().Addr().IsLoopback() {
			t.Fatalf("listening on %s", server.Addr())
		}
		connection := dial(t, network, server)
		present := lookUpBob(t, connection)
		table.Update(time.Time{}, nil)
		if gone := lookUpBob(t, connection); !strings.HasSuffix(present, " A 10.80.0.2") || !strings.HasSuffix(gone, " A 10.80.0.0") {
			t.Errorf("%s: %q with Bob and %q without", network, present, gone)
		}
	}
}

func TestJunkStopsNothing(t *testing.T) {
	server := serve(t, tableOf("Bob"))
	udp, tcp := dial(t, "udp", server), dial(t, "tcp", server)
	for _, junk := range []string{"", "x", "\xff\xff"} {
		_, _ = udp.Conn.Write([]byte(junk))
	}
	lookUpBob(t, udp)

	_, _ = tcp.Conn.Write([]byte("\xff\xff"))
	if !closedByServer(tcp) {
		t.Error("the server waits for a query of 64 KiB")
	}
}

func TestIdleConnectionsMakeWay(t *testing.T) {
	server := serve(t, tableOf("Bob"))
	oldest := dial(t, "tcp", server)
	lookUpBob(t, oldest)
	for range maxConnections {
		lookUpBob(t, dial(t, "tcp", server))
	}
	if !closedByServer(oldest) {
		t.Errorf("more than %d connections are open", maxConnections)
	}
}

func TestCloseDoesNotWaitForClients(t *testing.T) {
	server := serve(t, tableOf("Bob"))
	connection := dial(t, "tcp", server)
	lookUpBob(t, connection)
	began := time.Now()
	if server.Close(); time.Since(began) > exchangeTimeout/2 || !closedByServer(connection) {
		t.Errorf("Close took %v", time.Since(began))
	}
}

func TestATakenPortGivesWayToAFreeOne(t *testing.T) {
	holder, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	server, err := listen(addressOf(holder.Addr()), tableOf("Bob"), 0, false)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	lookUpBob(t, dial(t, "tcp", server))
	lookUpBob(t, dial(t, "udp", server))
}

func TestMembersAreNotLocal(t *testing.T) {
	if isLocal(netip.MustParseAddrPort("10.80.0.3:53")) {
		t.Error("a member may ask")
	}
}

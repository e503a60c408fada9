package relaycmd

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/net/netutil"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/version"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const (
	metricsPrefix      = "ghostlan_relay_"
	metricsConnections = 16
	metricsTimeout     = 10 * time.Second

	healthTries   = 3
	healthTimeout = 500 * time.Millisecond
)

// metrics serves /metrics and /healthz.
type metrics struct {
	server      *relay.Server
	tls         *tlsDoor
	configValid prometheus.Gauge
	http        http.Server
	listener    net.Listener // nil if they are not served
}

func newMetrics(server *relay.Server, tls *tlsDoor) *metrics {
	m := &metrics{server: server, tls: tls, configValid: prometheus.NewGauge(prometheus.GaugeOpts{
		Name: metricsPrefix + "config_valid", Help: "0 if the last reload failed, and older settings are in force.",
	})}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(m.collect), m.configValid,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}))
	routes.HandleFunc("GET /healthz", m.health)
	m.http = http.Server{Handler: routes, ReadTimeout: metricsTimeout, WriteTimeout: metricsTimeout, MaxHeaderBytes: 8 << 10}
	return m
}

// listen does without the default address if that is taken, as by a second relay.
func (m *metrics) listen(s settings, log *slog.Logger) error {
	if !enabled(s.Metrics) {
		return nil
	}
	listener, err := net.Listen("tcp", s.Metrics)
	if err == nil {
		m.listener = netutil.LimitListener(listener, metricsConnections)
		log.Info("serving metrics", "address", listener.Addr())
		return nil
	}
	err = fault.Newf(fault.ListenFailed, "cannot serve metrics (%v)", err).Fix("give --metrics a free address, or off")
	if s.metricsChosen {
		return err
	}
	log.Warn("going on without metrics", "error", err)
	return nil
}

func (m *metrics) collect(out chan<- prometheus.Metric) {
	labelled := func(kind prometheus.ValueType, name, help, label string, values map[string]uint64) {
		desc := prometheus.NewDesc(metricsPrefix+name, help, []string{label}, nil)
		for key, value := range values {
			out <- prometheus.MustNewConstMetric(desc, kind, float64(value), key)
		}
	}
	single := func(name, help string, value uint64) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(metricsPrefix+name, help, nil, nil), prometheus.GaugeValue, float64(value))
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	s := m.server.Stats()
	labelled(gauge, "build_info", "Always 1.", "version", map[string]uint64{version.String(): 1})
	labelled(gauge, "members", "Members present.", "kind", map[string]uint64{"ghostlan": uint64(s.GhostlanMembers), "plain": uint64(s.PlainMembers)})
	single("max_members", "The setting of that name.", uint64(s.MaxMembers))
	single("draining", "1 while the relay is stopping.", map[bool]uint64{true: 1}[m.server.Draining()])
	single("rooms", "Rooms with a member.", uint64(s.Rooms))
	labelled(gauge, "holds", "What is kept for silent members.", "kind", map[string]uint64{"seat": uint64(s.HeldSeats), "address": uint64(s.HeldAddresses)})
	labelled(counter, "packets_total", "Datagrams.", "direction", map[string]uint64{"in": s.Received.Packets, "out": s.Sent.Packets})
	labelled(counter, "bytes_total", "Bytes of datagrams.", "direction", map[string]uint64{"in": s.Received.Bytes, "out": s.Sent.Bytes})
	labelled(counter, "joins_total", "Answers to joins, and refusals of lobby lists.", "verdict", s.Joins)
	if overflows, known := m.server.Overflows(); known {
		s.Drops["socket_full"] = overflows
	}
	if m.tls != nil {
		t := m.tls.gate.Stats()
		s.Drops["stream_overtaken"] = t.Dropped
		single("tls_connections", "Open TLS connections, those over QUIC included.", uint64(t.Open))
		if m.tls.quic != nil {
			single("quic_connections", "Open QUIC connections.", uint64(m.tls.quic.Open()))
		}
		labelled(counter, "tls_closed_total", "TLS connections turned away or cut off.", "reason", map[string]uint64{
			"relay_full": t.RefusedFull, "too_many_from_address": t.RefusedAddress, "malformed": t.Malformed, "timed_out": t.TimedOut,
		})
	}
	labelled(counter, "drops_total", "Datagrams that were not forwarded or answered.", "reason", s.Drops)
}

func (m *metrics) health(w http.ResponseWriter, _ *http.Request) {
	if err := ping(m.server.Addr()); err != nil {
		http.Error(w, fmt.Sprintf("the relay does not answer on its UDP port: %v", err), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

// ping asks the relay as a player would, so that a stuck one is not called healthy.
func ping(addr netip.AddrPort) error {
	if addr.Addr().IsUnspecified() {
		addr = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), addr.Port())
	}
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(addr))
	if err != nil {
		return err
	}
	defer conn.Close()
	for range healthTries {
		_ = conn.SetDeadline(time.Now().Add(healthTimeout))
		if _, err = conn.Write(ghost.Empty(ghost.TypePing)); err == nil {
			if _, err = conn.Read(make([]byte, ghost.HeaderSize)); err == nil {
				break
			}
		}
	}
	return err
}

package relaycmd

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/ghostlan/ghostlan/internal/app/service/systemd"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
	"github.com/ghostlan/ghostlan/internal/version"
)

// service is a running relay and what stands around it.
type service struct {
	source  *source
	started startup
	level   slog.LevelVar
	log     *slog.Logger
	server  *relay.Server
	tls     *tlsDoor // nil without tls_listen
	metrics *metrics
}

func serve(ctx context.Context, source *source, settings settings) error {
	s := &service{source: source, started: settings.startup}
	s.log = slog.New(slog.NewTextHandler(systemd.Log(os.Stderr), &slog.HandlerOptions{Level: &s.level}))
	state := statedir.For("ghostlan-relay")
	id, key, err := relay.LoadIdentity(state)
	if err != nil {
		return err
	}
	if s.server, err = relay.ListenOnCores(settings.Listen, cmp.Or(settings.Cores, runtime.GOMAXPROCS(0)), id, s.log); err != nil {
		return err
	}
	s.server.SetKey(key)
	// Last to first: members are told, their streams are flushed, all is waited for.
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer s.close()
	if enabled(settings.TLSListen) {
		if s.tls, err = openTLS(settings.startup, state, s.server.Relay, s.log); err != nil {
			return err
		}
	}
	s.metrics = newMetrics(s.server, s.tls)
	if err := s.metrics.listen(settings, s.log); err != nil {
		return err
	}
	s.apply(settings)

	failed := make(chan error, 4)
	running.Go(func() { failed <- s.server.Serve() })
	if s.tls != nil {
		running.Go(func() { failed <- s.tls.serve() })
		running.Go(func() { s.tls.followRenewals(ctx) })
		if s.tls.quic != nil {
			running.Go(func() { failed <- s.tls.serveQUIC() })
		}
	}
	if s.metrics.listener != nil {
		running.Go(func() { failed <- s.metrics.http.Serve(s.metrics.listener) })
	}
	follow := s.orders()
	running.Go(func() { follow(ctx) })
	systemd.Ready()
	s.log.Info("listening", "address", s.server.Addr(), "id", id, "key", key.Public().Fingerprint(), "version", version.String())
	select {
	case <-ctx.Done():
		stop() // a second signal ends the program at once
		s.drain()
		return nil
	case err := <-failed:
		return err
	}
}

// drain goes on forwarding while a fleet's members move to its other relays.
func (s *service) drain() {
	const longest, interval = 10 * time.Second, 100 * time.Millisecond
	if staying := s.server.Drain(); staying > 0 {
		s.log.Info("draining", "members", staying)
	}
	for end := time.Now().Add(longest); s.server.Drain() > 0 && time.Now().Before(end); {
		time.Sleep(interval)
	}
}

func (s *service) close() {
	_ = s.server.Close()
	if s.tls != nil {
		s.tls.close()
	}
	if s.metrics != nil {
		_ = s.metrics.http.Close()
	}
}

func (s *service) apply(settings settings) {
	s.setVerbose(settings.verbose)
	s.server.Configure(time.Now(), settings.relay)
	if s.tls != nil {
		s.tls.limit(settings)
	}
	s.metrics.configValid.Set(1)
}

func (s *service) setVerbose(verbose bool) {
	if verbose {
		s.level.Set(slog.LevelDebug)
	} else {
		s.level.Set(slog.LevelInfo)
	}
}

func (s *service) reload() {
	settings, err := s.source.load()
	if err != nil {
		s.metrics.configValid.Set(0)
		s.log.Error("the old settings stay", "error", err)
		return
	}
	s.apply(settings)
	if settings.startup != s.started {
		s.log.Warn("listen, cores, metrics and the tls_ keys change only at a restart")
	}
	s.log.Info("settings reloaded", "strict", settings.relay.Strict, "token", settings.relay.Token != "", "bans", len(settings.relay.Bans))
}

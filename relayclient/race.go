package relayclient

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
	"github.com/ghostlan/ghostlan/internal/link/quic"
	"github.com/ghostlan/ghostlan/internal/link/wss"
)

// way is one means of opening a stream. The later in this list, the more its failure says.
type way uint8

const (
	byQUIC way = iota
	byTCP
	byProxy
)

const (
	// QUIC's head start is what a network without UDP loses. It also needs a round trip fewer.
	quicHeadStart = 250 * time.Millisecond
	tcpHeadStart  = 750 * time.Millisecond
	// Nothing tells QUIC of a closed port, so it gets only this much longer once TCP has failed.
	quicGrace = 750 * time.Millisecond
)

func (s *stream) dial(ctx context.Context, by way) (carrier.Conn, error) {
	switch by {
	case byQUIC:
		return quic.Dial(ctx, s.target.Addr, s.target.TLSConfig())
	case byProxy:
		return wss.DialThrough(ctx, s.proxy, s.proxyTo, s.target)
	default:
		return wss.Dial(ctx, s.target)
	}
}

// race starts each way when the one before has failed or had its head start, and keeps the first to open.
func race(ctx context.Context, ways []way, dial func(context.Context, way) (carrier.Conn, error)) (winner carrier.Conn, link string, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		mu       sync.Mutex
		running  sync.WaitGroup
		failures [byProxy + 1]error
	)
	for _, by := range ways {
		ended := make(chan struct{})
		running.Go(func() {
			defer close(ended)
			conn, err := dial(ctx, by)
			mu.Lock()
			defer mu.Unlock()
			failures[by] = err
			switch tcpFailed := failures[byTCP] != nil && (failures[byProxy] != nil || !slices.Contains(ways, byProxy)); {
			case err != nil && tcpFailed:
				time.AfterFunc(quicGrace, cancel)
			case err != nil:
			case winner != nil:
				conn.Close()
			default:
				if winner, link = conn, LinkTLS; by == byQUIC {
					link = LinkQUIC
				}
				cancel()
			}
		})
		headStart := tcpHeadStart
		if by == byQUIC {
			headStart = quicHeadStart
		}
		select {
		case <-ended:
		case <-ctx.Done():
		case <-time.After(headStart):
		}
		if ctx.Err() != nil {
			break
		}
	}
	if running.Wait(); winner != nil {
		return winner, link, nil
	}
	err = context.Canceled
	for _, failure := range failures {
		if failure != nil && (isWrongServer(failure) || !isWrongServer(err)) {
			err = failure
		}
	}
	return nil, "", err
}

func isProxyError(err error) bool { return errors.As(err, new(*wss.ProxyError)) }

//go:build !linux && !windows

package sockets

import "errors"

func list(bool) ([]Socket, error)            { return nil, errors.ErrUnsupported }
func programsOf([]Socket) map[uint64]Program { return nil }

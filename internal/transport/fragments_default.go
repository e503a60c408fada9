//go:build !linux && !windows

package transport

func (*Socket) allowFragments(bool) {}

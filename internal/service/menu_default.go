//go:build !linux

package service

import "context"

// Admitter returns nil: only Linux has a group of players.
func Admitter() func(context.Context) error { return nil }

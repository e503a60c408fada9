//go:build !linux && !windows

package vnet

func checkDriver(bool) error { return errUnsupported }

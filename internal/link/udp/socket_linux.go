package udp

import (
	"errors"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/internal/sys/fastpath"
)

// The calls are made by hand because x/net's batch API allocates an address
// for every datagram.

type platformSocket struct {
	raw  syscall.RawConn
	ipv6 bool
	// segments says that the kernel can split one message into datagrams.
	segments bool
	// bounces is set by ReportBounces, and errorsQueued by whoever sees a sign of one.
	bounces      bool
	errorsQueued atomic.Bool
}

// interrupt has nothing to do: every wait is in Go's poller.
func (*Socket) interrupt() {}

func (s *Socket) prepare() (err error) {
	if s.raw, err = s.conn.SyscallConn(); err != nil {
		return err
	}
	s.ipv6 = s.Addr().Addr().Is6()
	controlErr := s.raw.Control(func(handle uintptr) {
		fd := int(handle)
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, socketBufferSize)
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, socketBufferSize)
		// A full v5 datagram cannot shrink, so let routers on a narrow path fragment it.
		_ = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_DONT)
		if fastpath.Offloads() {
			// Linux has had the first since 4.18, and the second since 5.0.
			s.segments = !manglesGSO(kernelRelease) && unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_SEGMENT, 0) == nil
			_ = unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_GRO, 1)
		}
		err = unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_PKTINFO, 1)
		if err == nil && s.ipv6 {
			err = unix.SetsockoptInt(fd, unix.IPPROTO_IPV6, unix.IPV6_RECVPKTINFO, 1)
		}
	})
	return errors.Join(controlErr, err)
}

// mmsghdr is the kernel's struct of that name. Go pads it as C does.
type mmsghdr struct {
	header unix.Msghdr
	length uint32
}

// batch is the argument and the result of one recvmmsg or sendmmsg.
type batch struct {
	headers  [BatchSize]mmsghdr
	vectors  [BatchSize]unix.Iovec
	names    [BatchSize]unix.RawSockaddrInet6
	controls [BatchSize]control

	done  int
	errno syscall.Errno
	// call is bound once, so that no closure is made for each batch.
	call func(fd uintptr) bool
}

func (b *batch) init(call func(fd uintptr) bool) {
	b.call = call
	for i := range b.headers {
		b.headers[i].header.Name = (*byte)(unsafe.Pointer(&b.names[i]))
		b.headers[i].header.Control = &b.controls[i].bytes[0]
	}
}

func (b *batch) point(vector int, data []byte) {
	b.vectors[vector].Base = unsafe.SliceData(data)
	b.vectors[vector].SetLen(len(data))
}

// gather makes the i-th message of count vectors.
func (b *batch) gather(i, firstVector, count int) {
	b.headers[i].header.Iov = &b.vectors[firstVector]
	b.headers[i].header.SetIovlen(count)
}

func (b *batch) syscall(trap, fd uintptr, from, to int) {
	b.done, b.errno = fastpath.Call(trap, fd, unsafe.Pointer(&b.headers[from]), to-from)
}

func leaveBy(fd uintptr, adapter int) error {
	return unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_UNICAST_IF, adapter)
}

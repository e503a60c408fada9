//go:build linux

// Command minimal is the least that a tunnel in Go can do: read, AES-GCM, write.
// It shows the floor of the benchmarks' latency. Its key and nonce are zero.
package main

import (
	"crypto/aes"
	"crypto/cipher"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	peer := netip.MustParseAddrPort(os.Args[1])
	fd, request := must(unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK, 0)), must(unix.NewIfreq("tun0"))
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	must(0, unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
	tun, socket := os.NewFile(uintptr(fd), "tun"), must(net.ListenUDP("udp4", &net.UDPAddr{Port: int(peer.Port())}))
	aead := must(cipher.NewGCM(must(aes.NewCipher(make([]byte, 32)))))
	nonce := make([]byte, aead.NonceSize())
	fmt.Println("ready")
	go func() {
		for out := make([]byte, 2048); ; {
			_, _ = socket.WriteToUDPAddrPort(aead.Seal(out[:0], nonce, out[:must(tun.Read(out))], nil), peer)
		}
	}()
	for in := make([]byte, 2048); ; {
		_, _ = tun.Write(must(aead.Open(in[:0], nonce, in[:must(socket.Read(in))], nil)))
	}
}

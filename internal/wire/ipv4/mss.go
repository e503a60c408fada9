package ipv4

import (
	"math/bits"

	"github.com/ghostlan/ghostlan/internal/wire/checksum"
)

const (
	flagSYN = 0x02

	optionEnd = 0
	optionNop = 1
	optionMSS = 2
	mssSize   = 4
)

// ClampMSS lowers the segment size that a TCP SYN offers, in place.
func (p *Packet) ClampMSS(limit uint16) {
	tcp := p.Body
	if p.Protocol != TCP || p.Partial || len(tcp) < TCPHeaderSize || tcp[13]&flagSYN == 0 {
		return
	}
	end := min(int(tcp[12]>>4)*4, len(tcp))
	for i := TCPHeaderSize; i+mssSize <= end && tcp[i] != optionEnd; {
		switch {
		case tcp[i] == optionNop:
			i++
		case tcp[i] != optionMSS || tcp[i+1] != mssSize:
			i += max(int(tcp[i+1]), 2)
		default:
			if offered := be.Uint16(tcp[i+2:]); offered > limit {
				be.PutUint16(tcp[i+2:], limit)
				// RFC 1624. A field at an odd offset counts with its bytes swapped.
				swap := i % 2 * 8
				sum := uint64(^be.Uint16(tcp[16:])) + uint64(bits.RotateLeft16(^offered, swap)) + uint64(bits.RotateLeft16(limit, swap))
				be.PutUint16(tcp[16:], ^checksum.Sum(sum, nil))
			}
			return
		}
	}
}

// IsBareAck reports a TCP packet that holds no data, and neither opens nor closes its connection.
func (p *Packet) IsBareAck() bool {
	const finSYNReset = 0x07
	tcp := p.Body
	return p.Protocol == TCP && !p.Partial && len(tcp) >= TCPHeaderSize && len(tcp) == int(tcp[12]>>4)*4 && tcp[13]&finSYNReset == 0
}

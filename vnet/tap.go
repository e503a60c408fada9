package vnet

import "io"

// tapDevice moves one frame a call, at any offset.
type tapDevice struct{ io.ReadWriteCloser }

func (tapDevice) BatchSize() int { return 1 }

func (d tapDevice) Read(buffers [][]byte, sizes []int, offset int) (int, error) {
	size, err := d.ReadWriteCloser.Read(buffers[0][offset:])
	if err != nil {
		return 0, err
	}
	// Linux reports the whole size of a frame that it had to cut.
	sizes[0] = min(size, len(buffers[0])-offset)
	return 1, nil
}

// Write goes on after a frame that the system refuses, and returns the last error.
func (d tapDevice) Write(buffers [][]byte, offset int) (written int, err error) {
	for _, buffer := range buffers {
		if _, refused := d.ReadWriteCloser.Write(buffer[offset:]); refused != nil {
			err = refused
		} else {
			written++
		}
	}
	return written, err
}

// ipv4In returns the packet in an Ethernet frame, or nil for a frame of another type.
func ipv4In(frame []byte) []byte {
	const headerSize, typeIPv4 = 14, "\x08\x00"
	if len(frame) < headerSize || string(frame[12:headerSize]) != typeIPv4 {
		return nil
	}
	return frame[headerSize:]
}

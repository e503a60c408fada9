package tray

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"image/png"

	"github.com/ghostlan/ghostlan/installers/icon"
)

// badge is the sign in the icon's corner. Each has a shape of its own, for those who cannot tell the colours apart.
type badge int

const (
	badgeNone badge = iota
	badgeDown
	badgeBusy
	badgeConnected
	badgeAttention
)

// A sign has eight rows of eight dots, each of which is one pixel in a tray of 16.
const dots = 8

var signs = map[badge]struct {
	ground color.NRGBA
	rows   [dots]byte
}{
	badgeDown:      {color.NRGBA{0xc6, 0x28, 0x28, 0xff}, [dots]byte{0, 0x42, 0x24, 0x18, 0x18, 0x24, 0x42, 0}}, // a cross
	badgeBusy:      {color.NRGBA{0x37, 0x47, 0x4f, 0xff}, [dots]byte{0, 0, 0, 0x54, 0x54, 0, 0, 0}},             // three dots
	badgeConnected: {color.NRGBA{0x1b, 0x7f, 0x3b, 0xff}, [dots]byte{0, 0x02, 0x06, 0x4c, 0x78, 0x30, 0, 0}},    // a tick
	badgeAttention: {color.NRGBA{0xc7, 0x5b, 0x00, 0xff}, [dots]byte{0, 0x18, 0x18, 0x18, 0x18, 0, 0x18, 0}},    // an exclamation mark
}

// draw returns the icon as a PNG. It is grey outside a room. size is one of icon.ICO's, and a multiple of 16.
func (b badge) draw(size int) []byte {
	ghost, picture := ghostOfSize(size), image.NewNRGBA(image.Rect(0, 0, size, size))
	sign, signed := signs[b]
	for y := range size {
		for x := range size {
			c, _ := color.NRGBAModel.Convert(ghost.At(x, y)).(color.NRGBA)
			if b == badgeNone || b == badgeDown {
				grey := color.GrayModel.Convert(c).(color.Gray).Y
				c.R, c.G, c.B = grey, grey, grey
			}
			if column, line := x*2*dots/size-dots, y*2*dots/size-dots; signed && column >= 0 && line >= 0 {
				if c = sign.ground; sign.rows[line]<<column&0x80 != 0 {
					c = color.NRGBA{0xff, 0xff, 0xff, 0xff}
				}
			}
			// On Linux, systray garbles the colour of a pixel that is partly clear.
			if c.A >= 0x80 {
				c.A = 0xff
				picture.SetNRGBA(x, y, c)
			}
		}
	}
	var encoded bytes.Buffer
	_ = png.Encode(&encoded, picture) // it fails only with its writer
	return encoded.Bytes()
}

// icoEntry follows an ICO file's header of six bytes, once for each picture.
type icoEntry struct {
	Width, Height, Colours, _ byte
	Planes, Depth             uint16
	Size, Offset              uint32
}

const icoHeader = "\x00\x00\x01\x00\x01\x00" // an icon, of one picture

func ghostOfSize(size int) image.Image {
	entries := make([]icoEntry, icon.ICO[4])
	_, _ = binary.Decode(icon.ICO[len(icoHeader):], binary.LittleEndian, entries)
	for _, entry := range entries {
		if int(entry.Width) == size {
			if picture, err := png.Decode(bytes.NewReader(icon.ICO[entry.Offset:])); err == nil {
				return picture
			}
		}
	}
	return image.Transparent
}

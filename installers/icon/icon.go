// Package icon holds Ghostlan's icon, for the page and the menu entries.
package icon

import _ "embed"

// SVG is the original.
//
//go:embed ghostlan.svg
var SVG []byte

// ICO is the same picture for Windows, at 16, 24, 32, 48 and 256 pixels.
//
//go:embed ghostlan.ico
var ICO []byte

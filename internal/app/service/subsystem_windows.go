package service

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// withSubsystem returns a copy of a program for the console or for the desktop. Windows opens a
// console for the first kind before it runs, and no terminal waits for the second, so both are
// installed. The linker's -H windowsgui sets just this field, so either can make the other.
func withSubsystem(program []byte, subsystem uint16) ([]byte, error) {
	// The subsystem's place is after the signature and the file header, in the optional header.
	const signaturePointer, subsystemAt = 0x3c, 4 + 20 + 68
	if len(program) >= signaturePointer+4 {
		program = bytes.Clone(program)
		header := program[min(int(binary.LittleEndian.Uint32(program[signaturePointer:])), len(program)):]
		if len(header) >= subsystemAt+2 && bytes.HasPrefix(header, []byte("PE\x00\x00")) {
			binary.LittleEndian.PutUint16(header[subsystemAt:], subsystem)
			return program, nil
		}
	}
	return nil, errors.New("this program's file is damaged")
}

// Package format checks the file formats that docs/formats.md describes. It has
// only tests.
//
// Each folder in testdata is a golden store: a store exactly as some release
// wrote it. Every later release must open it, so its files never change. When
// the bytes that the code writes change, this command adds two more, one closed
// normally and one left as a killed process would leave it:
//
//	go test ./internal/test/format -add
//
// store001 uses every feature of version 1. v2-closed and v3-ribbon have Ribbon
// filters and a value file, and encrypted-killed has each kind of encrypted file.
package format

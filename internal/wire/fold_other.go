//go:build !amd64 || purego

package wire

var canFold = false

func foldBlocks(*[foldBlock]byte, []byte, *[2]uint64) { panic("wire: no vector code") }

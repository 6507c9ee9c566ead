//go:build unix && (!linux || purego)

package server

import "syscall"

var readDescriptor, writeDescriptor = syscall.Read, syscall.Write

//go:build !windows

package main

import (
	"errors"
	"syscall"
)

func isClosedPipe(err error) bool {
	return errors.Is(err, syscall.EPIPE)
}

package base

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"
)

// These functions sort the operating system's errors by what the store does about
// them. docs/durability.md has the table.

// IsNoSpace reports whether err says that the disk, or the user's quota, is full.
func IsNoSpace(err error) bool {
	return err != nil && (isAny(err, syscall.ENOSPC) || isAny(err, noSpaceErrors...))
}

// IsDiskFull reports whether a store has refused work for lack of space, and may accept it later.
func IsDiskFull(err error) bool { return IsNoSpace(err) && !errors.Is(err, ErrFailed) }

// IsExhausted reports whether err says that the process or the system has run out
// of descriptors or memory. Such an error says nothing about the file.
func IsExhausted(err error) bool {
	return isAny(err, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM) || isAny(err, exhaustedErrors...)
}

// IsBusy reports whether err may come from another program's brief use of the
// file. On Windows, a virus scanner that has a file open causes "access denied".
func IsBusy(err error) bool {
	return isAny(err, fs.ErrPermission, syscall.EBUSY, syscall.EAGAIN, syscall.EINTR) || isAny(err, busyErrors...)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

//go:build !linux

package main

import "errors"

func evictFile(string) error { return errors.ErrUnsupported }

func fileSize(string) (int64, error) { return 0, errors.ErrUnsupported }

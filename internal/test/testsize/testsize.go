// Package testsize lets a long test run at its full size in one place, and quickly everywhere else.
// Tests have their full size if the environment variable SIFTDB_FULL is not empty.
package testsize

import (
	"os"
	"testing"
)

const variable = "SIFTDB_FULL"

// Pick returns the number of seeds, steps or keys that suits this run.
func Pick(quick, full int) int {
	if os.Getenv(variable) == "" {
		return quick
	}
	return full
}

// Sample returns all the cases in a full run, and every seventh in a quick one.
func Sample[Case any](cases []Case) (sample []Case) {
	for i := 0; i < len(cases); i += Pick(7, 1) {
		sample = append(sample, cases[i])
	}
	return sample
}

// SkipUnlessFull is for a long test that would mean nothing at a smaller size.
func SkipUnlessFull(t *testing.T) {
	t.Helper()
	if os.Getenv(variable) == "" {
		t.Skip("it is long; set " + variable + "=1 to run it")
	}
}

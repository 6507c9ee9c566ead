package crypt

import (
	"crypto/fips140"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAKeyThatWasExemptedFromFIPSWorksOnEveryGoroutine(t *testing.T) {
	if !fips140.Enforced() { // the mode is chosen when a process starts
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
		child.Env = append(os.Environ(), "GODEBUG=fips140=only")
		printed, err := child.CombinedOutput()
		require.NoError(t, err, "%s", printed)
		return
	}
	secret := make([]byte, KeyBytes)
	key, err := NewKey(secret)
	require.Error(t, err)
	fips140.WithoutEnforcement(func() { key, err = NewKey(secret) })
	require.NoError(t, err)
	require.NotContains(t, string(key.Seal([]byte("a magic, plain text and a checksum"))), "plain text")
}

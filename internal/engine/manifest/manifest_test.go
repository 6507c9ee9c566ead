package manifest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/crypt"
)

func TestStatesDisagreeOnAFileWithAnotherSalt(t *testing.T) {
	key, err := crypt.NewKey(make([]byte, crypt.KeyBytes))
	require.NoError(t, err)
	with := func(key *crypt.FileKey) *State { return &State{ValueFiles: []ValueFile{{Number: 1, Key: key}}} }
	own := key.NewFileKey()
	require.True(t, with(own).AgreesWith(with(key.FileKey(own.Header()))))
	require.False(t, with(own).AgreesWith(with(key.NewFileKey())))
	require.False(t, with(nil).AgreesWith(with(own)))
}

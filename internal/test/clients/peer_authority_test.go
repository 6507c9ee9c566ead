//go:build unix

package clients

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPeersMayShareNoAuthorityWithClientsThatNeedAPassword(t *testing.T) {
	n := &node{t: t, dir: t.TempDir()}
	var both []byte
	for _, name := range []string{"clients", "peers"} {
		require.NoError(t, os.Mkdir(filepath.Join(n.dir, name), 0o700))
		writeCertificate(t, filepath.Join(n.dir, name))
		text, err := os.ReadFile(filepath.Join(n.dir, name, "cert.pem"))
		require.NoError(t, err)
		both = append(both, text...)
	}
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "both.pem"), both, 0o600))
	t.Setenv(passwordVariable, "secret")
	const serve = "serve --listen 127.0.0.1:0 --node a --tls-cert clients/cert.pem --tls-key clients/key.pem" +
		" --peer-tls-cert peers/cert.pem --peer-tls-key peers/key.pem "
	for flags, want := range map[string]string{
		"--tls-client-ca both.pem --peer-tls-ca peers/cert.pem":         "a client could join",
		"--tls-client-ca clients/cert.pem --peer-tls-ca both.pem":       "a client could join",
		"--tls-client-ca clients/cert.pem --peer-tls-ca peers/cert.pem": "needs --cluster or --join", // the next check
	} {
		assert.Contains(t, n.kvcli(strings.Fields(serve+flags)...), want, flags)
	}
}

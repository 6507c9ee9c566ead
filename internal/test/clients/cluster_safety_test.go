//go:build unix

package clients

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/test/freeport"
)

func TestThePortForPeersIsNoEasierToGetIntoThanThePortForClients(t *testing.T) {
	n := &node{t: t, dir: t.TempDir(), name: "a", address: freeport.Address(t)}
	writeCertificate(t, n.dir)
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "password"), []byte("secret"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(n.dir, "users"), []byte("user default on nopass ~* +@read"), 0o600))
	const (
		clientTLS = " --tls-cert cert.pem --tls-key key.pem"
		peerTLS   = " --peer-tls-cert cert.pem --peer-tls-key key.pem --peer-tls-ca cert.pem"
		refused   = "anyone on this machine could join"
		accepted  = "needs --cluster or --join" // the next check
	)
	serve := func(flags string) string {
		return n.kvcli(strings.Fields("serve --listen 127.0.0.1:0 --node a " + flags)...)
	}
	for flags, want := range map[string]string{
		"--password-file password":             refused,
		"--acl-file users":                     refused,
		"--tls-client-ca cert.pem" + clientTLS: refused,
		"--password-file password --tls-client-ca cert.pem" + clientTLS + peerTLS: "a client could join",
		"--password-file password --allow-insecure-peers":                         accepted,
		"--password-file password" + peerTLS:                                      accepted,
		"--tls-client-ca cert.pem" + clientTLS + peerTLS:                          accepted,
		clientTLS: accepted,
	} {
		assert.Contains(t, serve(flags), want, flags)
	}
	t.Setenv(passwordVariable, "secret")
	assert.Contains(t, serve(""), refused)
}

func TestClusterInitRefusesBadFlagsAndAMembersFolder(t *testing.T) {
	n := &node{t: t, dir: t.TempDir()}
	run := func(flags string) string { return n.kvcli(strings.Fields("cluster init " + flags)...) }
	for flags, cause := range map[string]string{
		"--node a":                             `"peer-listen" not set`,
		"--node a --peer-listen :7381":         "names one host",
		"--node a --peer-listen 127.0.0.1:0":   "one port",
		"--node a/b --peer-listen 127.0.0.1:1": "is not a node's name",
	} {
		assert.Contains(t, run(flags), cause)
		assert.NoDirExists(t, filepath.Join(n.dir, "kvdata"), flags)
	}
	assert.Contains(t, run("--node a --peer-listen 127.0.0.1:1"), "only member")
	assert.Contains(t, run("--node b --peer-listen 127.0.0.1:2"), `already the folder of node "a"`)
}

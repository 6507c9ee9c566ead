package clients

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestServeKeepsEveryAcknowledgedWriteWhenStoppedUnderLoad(t *testing.T) {
	const writers = 8
	ctx, dir := t.Context(), t.TempDir()
	signals := []os.Signal{os.Kill, syscall.SIGTERM, os.Kill, os.Interrupt}
	if runtime.GOOS == "windows" {
		signals = signals[:1]
	}
	var acknowledged [writers][]string
	for round, signal := range signals {
		cmd, address := startServing(t, dir, "--memtable-size", "256KiB")
		var total atomic.Int32
		var writing sync.WaitGroup
		for w := range writers {
			client := connect(t, redis.Options{Addr: address})
			writing.Go(func() {
				for i := 0; ; i++ {
					key, pipe := fmt.Sprint(round, ":", w, ":", i), client.Pipeline()
					pipe.Set(ctx, key, key, 0)
					pipe.BFAdd(ctx, "seen", key)
					if _, err := pipe.Exec(ctx); err != nil {
						return
					}
					acknowledged[w] = append(acknowledged[w], key)
					if total.Add(1) == 1000 {
						assert.NoError(t, cmd.Process.Signal(signal))
					}
				}
			})
		}
		writing.Wait()
		require.GreaterOrEqual(t, total.Load(), int32(1000))
		assert.Equal(t, signal == os.Kill, cmd.Wait() != nil, "the exit status after %v", signal)
	}

	_, address := startServing(t, dir)
	client := connect(t, redis.Options{Addr: address})
	for _, keys := range acknowledged {
		for _, key := range keys {
			require.Equal(t, key, client.Get(ctx, key).Val())
			require.True(t, client.BFExists(ctx, "seen", key).Val(), key)
		}
	}
}

func TestServeSharesStringsWithTheOtherCommands(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	require.NoError(t, kvcliIn(t, dir, "put", "from-shell", "a", "--ttl", "1h").Run())
	cmd, address := startServing(t, dir, "--config", "bf.bloom-capacity=7")
	client := connect(t, redis.Options{Addr: address})
	assert.Equal(t, "a", client.Get(ctx, "from-shell").Val())
	assert.Greater(t, client.TTL(ctx, "from-shell").Val(), 50*time.Minute)
	require.NoError(t, client.Set(ctx, "from-client", "b", 0).Err())
	require.NoError(t, client.BFAdd(ctx, "f", "x").Err())
	assert.EqualValues(t, 7, client.BFInfo(ctx, "f").Val().Capacity)
	require.NoError(t, cmd.Process.Kill())

	value, err := kvcliIn(t, dir, "get", "from-client", "--lock-wait", "1m").Output()
	require.NoError(t, err)
	assert.Equal(t, "b\n", string(value))
}

// writeCertificate writes a self-signed certificate to cert.pem in dir, and its
// key to key.pem.
func writeCertificate(t *testing.T, dir string) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	require.NoError(t, os.WriteFile(filepath.Join(dir, "cert.pem"), certPEM, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "key.pem"), keyPEM, 0o600))
	certificate, err := tls.X509KeyPair(certPEM, keyPEM)
	require.NoError(t, err)
	return certificate
}

func TestServeRequiresThePasswordAndCertificateThatItIsGiven(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	certificate, roots := writeCertificate(t, dir), x509.NewCertPool()
	roots.AddCert(certificate.Leaf)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "password"), []byte("\ufefftwo words\r\n"), 0o600))
	_, address := startServing(t, dir, "--password-file", "password", "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--tls-client-ca", "cert.pem")
	ping := func(password string, config *tls.Config) error {
		return connect(t, redis.Options{Addr: address, Password: password, TLSConfig: config}).Ping(ctx).Err()
	}
	mutual := &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{certificate}}
	assert.NoError(t, ping("two words", mutual))
	assert.ErrorContains(t, ping("", mutual), "NOAUTH")
	assert.Error(t, ping("two words", &tls.Config{RootCAs: roots}))
	assert.Error(t, ping("two words", nil))
}

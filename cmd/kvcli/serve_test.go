package main

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/server"
)

// kvcliIn returns a command that runs in dir, on the default store there.
func kvcliIn(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "kvcli", append([]string{"--db", "kvdata"}, args...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// startServing runs kvcli serve on a free loopback port.
func startServing(t *testing.T, dir string, flags ...string) (cmd *exec.Cmd, address string) {
	cmd = kvcliIn(t, dir, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	log, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // an error is expected: the process was killed, or the test has already waited for it
	line, _ := bufio.NewReader(log).ReadString('\n')
	match := regexp.MustCompile(`msg=serving address=(\S+)`).FindStringSubmatch(line)
	require.NotNil(t, match, line)
	return cmd, match[1]
}

func connect(t *testing.T, options redis.Options) *redis.Client {
	options.MaxRetries, options.DialerRetries, options.ReadTimeout = -1, 1, time.Minute
	client := redis.NewClient(&options)
	t.Cleanup(func() { client.Close() })
	return client
}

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

func TestServeRefusesAnOpenAddressBeforeBindingIt(t *testing.T) {
	for _, c := range []struct {
		listen, password string
		allow, bound     bool
	}{
		{"127.0.0.1:6380", "", false, true},
		{":6380", "", false, false},
		{"", "", false, false},
		{"192.0.2.1:6380", "", false, false},
		{"192.0.2.1:6380", "secret", false, true},
		{"192.0.2.1:6380", "", true, true},
	} {
		users, err := server.LoadUsers(c.password, "")
		require.NoError(t, err)
		flags, bound := serveFlags{listen: c.listen, allowNoPassword: c.allow, config: server.Config{Users: users}}, false
		_, err = flags.openListener(func(string, *net.TCPAddr) (*net.TCPListener, error) {
			bound = true
			return new(net.TCPListener), nil
		})
		assert.Equal(t, c.bound, bound, c)
		if !c.bound {
			assert.ErrorContains(t, err, "--allow-no-password")
		}
	}
}

func TestServeWithBadSettingsNamesTheCauseAndCreatesNothing(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"users": "user a on\nuser b +hget\n", "empty": "\n", "lines": "a\nb\n"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	for flag, want := range map[string]string{
		"--acl-file=users":            `users: line 2: user "b": rule "+hget"`,
		"--acl-file=empty":            "empty is empty",
		"--password-file=empty":       "empty is empty",
		"--password-file=lines":       "just one line",
		"--tls-client-ca=users":       "needs both --tls-cert and --tls-key",
		"--config=bf.bloom-fp-rate=2": "error rate range",
		"--max-clients=0":             "at least 1",
		"--max-client-memory=1KiB":    "at least 1MiB",
		"--listen=6380":               "takes HOST:PORT",
	} {
		output, err := kvcliIn(t, dir, "serve", "--listen", "127.0.0.1:0", flag).CombinedOutput()
		assert.ErrorContains(t, err, "exit status 2")
		assert.Contains(t, string(output), want)
	}
	assert.NoDirExists(t, filepath.Join(dir, "kvdata"))
}

package main

import (
	"context"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/server"
)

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
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"users": "user a on\nuser b +hget\n", "empty": "\n", "lines": "a\nb\n"} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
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
		o := execute("--db", "kvdata", "serve", "--listen", "127.0.0.1:0", flag)
		assert.Equal(t, exitError, o.status)
		assert.Contains(t, o.stderr, want)
	}
	assert.NoDirExists(t, "kvdata")
}

// A stoppingLog stops the server that writes to it.
type stoppingLog struct {
	strings.Builder
	stop context.CancelFunc
}

func (l *stoppingLog) Write(line []byte) (int, error) {
	l.stop()
	return l.Builder.Write(line)
}

func TestServeWarnsOnceOfEachGivenLimitThatMemoryLowers(t *testing.T) {
	for flag, want := range map[string]string{
		"--max-clients=10":           "",
		"--max-clients=2000000000":   `--max-clients is lowered to fit --max-client-memory" wanted=2000000000 max-clients=40`,
		"--max-tracked-keys=1000000": `--max-tracked-keys is lowered to fit --max-client-memory" wanted=1000000 max-tracked-keys=819`,
		"--max-request-size=2MiB":    `--max-request-size is lowered to fit --max-client-memory" wanted=2097152 max-request-size=1118480`,
	} {
		ctx, stop := context.WithCancel(t.Context())
		log, root := &stoppingLog{stop: stop}, newRootCommand()
		root.SetArgs([]string{"--db", t.TempDir(), "serve", "--listen=127.0.0.1:0", "--max-client-memory=4MiB", flag})
		root.SetOut(io.Discard)
		root.SetErr(log)
		require.NoError(t, root.ExecuteContext(ctx))
		_, warning, _ := strings.Cut(log.String(), `WARN msg="`)
		assert.Equal(t, want, strings.TrimSpace(warning), flag)
	}
}

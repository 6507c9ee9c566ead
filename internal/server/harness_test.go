package server

import (
	"bufio"
	"context"
	"io"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/resp"
	"github.com/siftdb/siftdb/vfs"
)

// These are the timeouts that docs/server.md promises.
const (
	authTimeout     = 10 * time.Second // for a client to authenticate
	stallTimeout    = 10 * time.Second // for a client with too many unread replies to read some
	shutdownTimeout = 5 * time.Second  // for a client to read its replies when the server stops
)

// fixture is a running server with an in-memory store.
type fixture struct {
	*Server
	t       *testing.T
	fs      *vfs.Mem // set only by start
	db      *siftdb.DB
	address string
	connect func() (net.Conn, error)
	stop    func() // also closes the store
}

// start serves over net.Pipe connections, which work with testing/synctest and
// have no buffer.
func start(t *testing.T, config Config) *fixture {
	fs := vfs.NewMem()
	f := startOn(t, fs, config)
	f.fs = fs
	return f
}

func startOn(t *testing.T, fs vfs.FS, config Config) *fixture {
	pipes := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	f := serveOn(t, fs, config, pipes)
	f.connect = func() (net.Conn, error) {
		clientEnd, serverEnd := net.Pipe()
		pipes.conns <- serverEnd
		return clientEnd, nil
	}
	return f
}

// startTCP serves on a loopback port.
func startTCP(t *testing.T, config Config) *fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	f := serveOn(t, vfs.NewMem(), config, listener)
	f.address = listener.Addr().String()
	f.connect = func() (net.Conn, error) { return net.Dial("tcp", f.address) }
	return f
}

func serveOn(t *testing.T, fs vfs.FS, config Config, listener net.Listener) *fixture {
	db, err := siftdb.Open("store", &siftdb.Options{FS: fs, MemtableSize: 1 << 20, CacheSize: 1 << 20})
	require.NoError(t, err)
	s, err := New(db, config)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(ctx, listener) })
	f := &fixture{Server: s, t: t, db: db, stop: sync.OnceFunc(func() {
		cancel()
		serving.Wait()
		assert.Zero(t, db.Stats().OpenSnapshots+db.Stats().OpenIterators)
		if failing := db.Err() != nil; db.Close() != nil {
			assert.True(t, failing, "the store did not close")
		}
	})}
	t.Cleanup(f.stop)
	return f
}

// storedKeys counts the keys in the store, including filters' headers and
// pages.
func (f *fixture) storedKeys() (n int) {
	require.NoError(f.t, f.db.Scan(siftdb.Range{}, func(_, _ []byte) error { n++; return nil }))
	return n
}

type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) Addr() net.Addr { return nil }
func (l *pipeListener) Close() error   { close(l.closed); return nil }

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// testClient is a client that returns replies in nearly their wire format.
type testClient struct {
	net.Conn
	t  *testing.T
	in *bufio.Reader
}

func (f *fixture) dial() *testClient {
	conn, err := f.connect()
	require.NoError(f.t, err)
	return newTestClient(f.t, conn)
}

func newTestClient(t *testing.T, conn net.Conn) *testClient {
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(5*time.Minute)))
	return &testClient{conn, t, bufio.NewReader(conn)}
}

// send writes inline commands, as one pipeline.
func (p *testClient) send(lines ...string) {
	_, err := io.WriteString(p, strings.Join(lines, "\r\n")+"\r\n")
	assert.NoError(p.t, err)
}

// do sends an inline command and returns its reply.
func (p *testClient) do(line string) string {
	p.send(line)
	return p.read()
}

// call sends a command as a RESP array, so that its arguments may contain any
// bytes, and returns the reply.
func (p *testClient) call(args ...string) string {
	var w resp.Writer
	w.Strings(args)
	_, err := p.Write(w.Bytes())
	assert.NoError(p.t, err)
	return p.read()
}

// read returns one reply, with line ends replaced by spaces and the lengths of
// strings removed. It returns "closed" if the connection has ended.
func (p *testClient) read() string {
	line, err := p.in.ReadString('\n')
	if err != nil {
		return "closed"
	}
	line = strings.TrimSuffix(line, "\r\n")
	n, _ := strconv.Atoi(line[1:])
	switch line[0] {
	case '$', '=':
		if n < 0 {
			return line
		}
		body := make([]byte, n+2)
		if _, err := io.ReadFull(p.in, body); err != nil {
			return "closed"
		}
		return line[:1] + string(body[:n])
	case '%':
		n *= 2
	case '*', '>':
	default:
		return line
	}
	parts := []string{line}
	for range n {
		parts = append(parts, p.read())
	}
	return strings.Join(parts, " ")
}

// expect runs lines of the form "COMMAND => REPLY". If REPLY ends in "...", the
// actual reply only has to start with the text before that.
func (p *testClient) expect(script string) {
	p.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		command, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		got := p.do(command)
		if prefix, cut := strings.CutSuffix(want, "..."); cut && strings.HasPrefix(got, prefix) {
			continue
		}
		assert.Equal(p.t, want, got, command)
	}
}

// info returns a number from INFO.
func (p *testClient) info(name string) int {
	match := regexp.MustCompile(`\n` + name + `:(\d+)\r`).FindStringSubmatch(p.do("INFO"))
	require.NotNil(p.t, match, name)
	n, _ := strconv.Atoi(match[1])
	return n
}

func mustLoadUsers(t *testing.T, password, rules string) Config {
	users, err := LoadUsers(password, rules)
	require.NoError(t, err)
	return Config{Users: users}
}

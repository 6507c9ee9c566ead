package cluster

import (
	"bufio"
	"io"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A client speaks to one process.
type client struct {
	t       *testing.T
	process *process
	conn    net.Conn
	in      *bufio.Reader
}

// dial returns nil if the node is not running.
func (w *world) dial(name string) *client {
	p := w.process(name)
	if p == nil {
		return nil
	}
	conn, err := p.clients.connect()
	if err != nil {
		return nil
	}
	return &client{w.t, p, conn, bufio.NewReader(conn)}
}

const closed = "closed"

// do sends inline commands as one pipeline, and returns the last reply.
func (c *client) do(lines ...string) (reply string) {
	if _, err := io.WriteString(c.conn, strings.Join(lines, "\r\n")+"\r\n"); err != nil {
		return closed
	}
	for range lines {
		reply = c.read()
	}
	if c.process.dead.Load() {
		return closed
	}
	return reply
}

// read returns one reply, with spaces between its parts and without the lengths of strings.
func (c *client) read() string {
	_ = c.conn.SetReadDeadline(time.Now().Add(time.Minute)) // if the connection is closed, the read reports it
	line, err := c.in.ReadString('\n')
	if err != nil {
		return closed
	}
	line = strings.TrimSuffix(line, "\r\n")
	n, _ := strconv.Atoi(line[1:])
	switch line[0] {
	case '$', '=':
		if n < 0 {
			return "nil"
		}
		body := make([]byte, n+2)
		if _, err := io.ReadFull(c.in, body); err != nil {
			return closed
		}
		return string(body[:n])
	case '%':
		n *= 2
	case '*', '>':
	default:
		return line
	}
	for range n {
		line += " " + c.read()
	}
	return line
}

// expect runs lines of the form "COMMAND => REGULAR EXPRESSION", which must match the whole reply.
func (c *client) expect(script string) {
	c.t.Helper()
	for line := range strings.Lines(strings.TrimSpace(script)) {
		command, want, _ := strings.Cut(strings.TrimSpace(line), " => ")
		require.Regexp(c.t, "(?s)^("+want+")$", c.do(command), "%s on %s", command, c.process.name)
	}
}

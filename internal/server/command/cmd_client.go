package command

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/resp"
)

const (
	maxNameBytes = 1 << 10

	errBadName resp.ReplyError = "ERR Client names cannot contain spaces, newlines or special characters."
)

func clientCommands() []command {
	const admin = acl.Connection | acl.Admin | acl.Dangerous
	return []command{
		{"client|id", 2, acl.Connection, keySpec{}, 0, clientID,
			"", "Returns the connection's ID."},
		{"client|setname", 3, acl.Connection, keySpec{}, 0, clientSetName,
			"name", "Names the connection."},
		{"client|getname", 2, acl.Connection, keySpec{}, 0, clientGetName,
			"", "Returns the connection's name."},
		{"client|setinfo", 4, acl.Connection, keySpec{}, 0, clientSetInfo,
			"(LIB-NAME name|LIB-VER version)", "Records which library the client uses."},
		{"client|info", 2, acl.Connection, keySpec{}, 0, clientInfo,
			"", "Describes the connection."},
		{"client|list", 2, admin, keySpec{}, longRunning, clientList,
			"", "Describes every connection."},
		{"client|kill", 4, admin, keySpec{}, 0, clientKill,
			"(ID id|ADDR address|USER user)", "Closes other connections."},
		// The server never evicts keys or redirects clients, and it spares no client that holds the most memory.
		{"client|no-evict", 3, admin, keySpec{}, 0, acceptOnOrOff,
			"(ON|OFF)", "Has no effect."},
		{"client|no-touch", 3, acl.Connection, keySpec{}, 0, acceptOnOrOff,
			"(ON|OFF)", "Has no effect."},
		{"client|capa", -3, acl.Connection, keySpec{}, 0, replyOK,
			"capability...", "Has no effect."},
	}
}

// identity holds the names that CLIENT LIST shows.
type identity struct {
	name, user, library, libraryVersion string
}

func isValidName(b []byte) bool {
	return len(b) <= maxNameBytes && !slices.ContainsFunc(b, func(c byte) bool { return c < '!' || c > '~' })
}

func (c *Client) updateIdentity(change func(*identity)) {
	c.identityMu.Lock()
	defer c.identityMu.Unlock()
	change(&c.identity)
}

func (c *Client) currentIdentity() identity {
	c.identityMu.Lock()
	defer c.identityMu.Unlock()
	return c.identity
}

// describe returns c's line of CLIENT LIST. Any goroutine may call it.
func (c *Client) describe() string {
	who := c.currentIdentity()
	unsent := c.conn.Unsent()
	return fmt.Sprintf("id=%d addr=%s laddr=%s name=%s age=%d db=0 omem=%d tot-mem=%d user=%s lib-name=%s lib-ver=%s\n",
		c.id, c.conn.RemoteAddr(), c.conn.LocalAddr(), who.name, time.Since(c.connected)/time.Second,
		unsent, c.share.Held(), who.user, who.library, who.libraryVersion)
}

func clientID(c *Client, _ [][]byte) error {
	c.out.Int(c.id)
	return nil
}

func clientSetName(c *Client, args [][]byte) error {
	if !isValidName(args[0]) {
		return errBadName
	}
	c.updateIdentity(func(id *identity) { id.name = string(args[0]) })
	c.out.OK()
	return nil
}

func clientGetName(c *Client, _ [][]byte) error {
	if name := c.currentIdentity().name; name != "" {
		c.out.String(name)
	} else {
		c.out.Null()
	}
	return nil
}

func clientSetInfo(c *Client, args [][]byte) error {
	switch attribute := keyword(args[0]); {
	case attribute != "LIB-NAME" && attribute != "LIB-VER":
		return resp.Errorf("ERR Unrecognized option '%.128s'", args[0])
	case !isValidName(args[1]):
		return resp.Errorf("ERR %s cannot contain spaces, newlines or special characters.", args[0])
	case attribute == "LIB-NAME":
		c.updateIdentity(func(id *identity) { id.library = string(args[1]) })
	default:
		c.updateIdentity(func(id *identity) { id.libraryVersion = string(args[1]) })
	}
	c.out.OK()
	return nil
}

func clientInfo(c *Client, _ [][]byte) error {
	c.out.Text(c.describe())
	return nil
}

func clientList(c *Client, _ [][]byte) error {
	var lines strings.Builder
	for _, other := range c.executor.clients.list() {
		lines.WriteString(other.describe())
	}
	c.out.Text(lines.String())
	return nil
}

func clientKill(c *Client, args [][]byte) error {
	attribute := map[string]func(*Client) string{
		"ID":   func(other *Client) string { return fmt.Sprint(other.id) },
		"ADDR": func(other *Client) string { return other.conn.RemoteAddr().String() },
		"USER": func(other *Client) string { return other.currentIdentity().user },
	}[keyword(args[0])]
	if attribute == nil {
		return resp.ReplyError("ERR CLIENT KILL takes one of ID, ADDR and USER")
	}
	var killed int64
	for _, other := range c.executor.clients.list() {
		if other != c && attribute(other) == string(args[1]) {
			other.conn.Abort()
			killed++
		}
	}
	c.out.Int(killed)
	return nil
}

func replyOK(c *Client, _ [][]byte) error {
	c.out.OK()
	return nil
}

func acceptOnOrOff(c *Client, args [][]byte) error {
	if answer := keyword(args[0]); answer != "ON" && answer != "OFF" {
		return errSyntax
	}
	c.out.OK()
	return nil
}

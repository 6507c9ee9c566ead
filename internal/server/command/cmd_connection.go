package command

import (
	"bytes"
	"log/slog"
	"strconv"
	"time"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/resp"
)

// Clients choose which commands to send by these version numbers, so the server
// reports the versions whose replies it reproduces.
const (
	valkeyVersion = "9.1.0"
	redisVersion  = "7.2.4"
	bloomVersion  = 10000 // 1.0.0
)

func connectionCommands() []command {
	const fast = acl.Connection | acl.Fast
	return []command{
		{"hello", -1, fast, keySpec{}, noAuth | noMulti, hello,
			"[version [AUTH user password] [SETNAME name]]", "Chooses the protocol's version, and describes the server."},
		{"auth", -2, fast, keySpec{}, noAuth | noMulti, auth,
			"[user] password", "Signs in."},
		{"quit", -1, fast, keySpec{}, noAuth | notQueued, quit,
			"", "Closes the connection."},
		{"reset", 1, fast, keySpec{}, noAuth | notQueued, reset,
			"", "Makes the connection like a new one."},
		{"ping", -1, fast, keySpec{}, 0, ping,
			"[message]", "Returns PONG, or the message."},
		{"echo", 2, fast, keySpec{}, 0, echo,
			"message", "Returns the message."},
		{"select", 2, fast, keySpec{}, 0, selectCommand,
			"index", "Accepts only 0, since there is one database."},
		{"readonly", 1, fast, keySpec{}, 0, replyOK,
			"", "Has no effect."},
		{"readwrite", 1, fast, keySpec{}, 0, replyOK,
			"", "Has no effect."},
		{"time", 1, acl.Fast, keySpec{}, 0, timeCommand,
			"", "Returns the server's time."},
		{"acl|whoami", 2, 0, keySpec{}, 0, whoami,
			"", "Returns the connection's user."},
		{"module|list", 2, acl.Admin | acl.Dangerous, keySpec{}, 0, moduleList,
			"", "Lists the Bloom module, which is built in."},
		// Clients send CLUSTER to detect cluster mode, and look for the word
		// "cluster" in the error. They must get this error whatever their
		// permissions are.
		{"cluster", -2, 0, keySpec{}, noAuth, clusterCommand,
			"subcommand", "Fails, since the server does not speak the protocol of Valkey Cluster."},
	}
}

func hello(c *Client, args [][]byte) error {
	resp3 := c.out.RESP3
	if len(args) > 0 {
		version, ok := resp.ParseInt(args[0])
		if !ok {
			return resp.ReplyError("ERR Protocol version is not an integer or out of range")
		} else if version != 2 && version != 3 {
			return resp.ReplyError("NOPROTO unsupported protocol version")
		}
		resp3, args = version == 3, args[1:]
	}
	if c.tracking.on && !resp3 {
		return errTrackingNeedsRESP3
	}
	if err := c.applyHelloOptions(args); err != nil {
		return err
	}
	c.out.RESP3 = resp3
	c.subscriptions.setProtocol(resp3)
	if !resp3 {
		c.conn.DiscardPushes()
	}
	protocol := int64(2)
	if resp3 {
		protocol = 3
	}
	c.out.Map(7)
	c.stringPair("server", "valkey")
	c.stringPair("version", valkeyVersion)
	c.intPair("proto", protocol)
	c.intPair("id", c.id)
	c.stringPair("mode", "standalone")
	c.stringPair("role", map[bool]string{true: "master", false: "replica"}[c.executor.isMaster()])
	c.out.String("modules")
	return moduleList(c, nil)
}

func (c *Client) applyHelloOptions(args [][]byte) error {
	var credentials, name [][]byte
	for len(args) > 0 {
		switch option := keyword(args[0]); {
		case option == "AUTH" && len(args) >= 3:
			credentials, args = args[1:3], args[3:]
		case option == "SETNAME" && len(args) >= 2:
			if name, args = args[1:2], args[2:]; !isValidName(name[0]) {
				return errBadName
			}
		default:
			return resp.Errorf("ERR Syntax error in HELLO option '%.128s'", args[0])
		}
	}
	if credentials != nil {
		if err := c.authenticate(string(credentials[0]), credentials[1]); err != nil {
			return err
		}
	}
	if c.user == nil {
		return resp.ReplyError("NOAUTH HELLO must be called with the client already authenticated, otherwise the " +
			"HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and select the " +
			"RESP protocol version at the same time")
	}
	if name != nil {
		c.updateIdentity(func(id *identity) { id.name = string(name[0]) })
	}
	return nil
}

func auth(c *Client, args [][]byte) error {
	name := acl.DefaultUser
	switch {
	case len(args) > 2:
		return errSyntax
	case len(args) == 2:
		name = string(args[0])
	case c.executor.config.Users.Anonymous() != nil:
		return resp.ReplyError("ERR AUTH <password> called without any password configured for the default user. " +
			"Are you sure your configuration is correct?")
	}
	c.out.OK()
	return c.authenticate(name, args[len(args)-1])
}

func (c *Client) authenticate(name string, password []byte) error {
	user := c.executor.config.Users.Authenticate(name, password)
	if user == nil {
		if c.executor.config.Users[name] == nil {
			name = "(unknown)" // it may be a password in the wrong place
		}
		c.warn(&c.executor.warnings.login, "a login failed", slog.String("user", name))
		return resp.ReplyError("WRONGPASS invalid username-password pair or user is disabled.")
	}
	c.setUser(user)
	if c.tracking.on {
		c.executor.tracker.Enable(c.id, c.conn, c.share, c.user, c.tracking.Mode) // broadcasts must use the new user's permissions
	}
	return nil
}

func quit(c *Client, _ [][]byte) error {
	c.closing = true
	c.out.OK()
	return nil
}

func reset(c *Client, _ [][]byte) error {
	c.endTransaction()
	c.stopTracking()
	c.subscriptions.reset(c.share)
	c.conn.DiscardPushes()
	c.updateIdentity(func(id *identity) { id.name = "" })
	if c.user != nil { // RESET must not restart an unauthenticated client's timeout
		c.setUser(c.executor.config.Users.Anonymous())
	}
	c.out.RESP3 = false
	c.out.Status("RESET")
	return nil
}

func ping(c *Client, args [][]byte) error {
	switch {
	case len(args) > 1:
		return wrongArity("ping")
	case !c.out.RESP3 && c.subscriptions.count() > 0:
		c.out.Array(2)
		c.out.String("pong")
		c.out.Bulk(bytes.Join(args, nil))
	case len(args) == 1:
		return echo(c, args)
	default:
		c.out.Status("PONG")
	}
	return nil
}

func echo(c *Client, args [][]byte) error {
	c.out.Bulk(args[0])
	return nil
}

func selectCommand(c *Client, args [][]byte) error {
	c.out.OK()
	return checkDatabase(args[0])
}

func clusterCommand(*Client, [][]byte) error {
	return resp.ReplyError("ERR This instance has cluster support disabled")
}

func timeCommand(c *Client, _ [][]byte) error {
	now := time.Now()
	c.out.Strings([]string{strconv.FormatInt(now.Unix(), 10), strconv.Itoa(now.Nanosecond() / 1000)})
	return nil
}

func whoami(c *Client, _ [][]byte) error {
	c.out.String(c.user.Name())
	return nil
}

func moduleList(c *Client, _ [][]byte) error {
	c.out.Array(1)
	c.out.Map(4)
	c.stringPair("name", "bf")
	c.intPair("ver", bloomVersion)
	c.stringPair("path", "")
	c.out.String("args")
	c.out.Array(0)
	return nil
}

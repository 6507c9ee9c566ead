package command

import (
	"slices"
	"strings"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/resp"
)

// command is a row of the command table. Dispatch, ACL rules and COMMAND all read this table.
type command struct {
	name       string // in lower case; a subcommand is "client|id"
	arity      int    // the number of arguments, including the name; -n means n or more
	categories acl.Category
	keys       keySpec
	flags      commandFlags
	// run receives the arguments after the name. It writes one reply or returns
	// an error; an error replaces whatever it has written. It must not return a
	// resp.ReplyError after it has changed a key, since EXEC goes on after one. It may use c.tx only if the
	// command is in acl.Write.
	run func(c *Client, args [][]byte) error
	// syntax and summary are for COMMAND DOCS. See parseSyntax.
	syntax, summary string
}

type commandFlags uint8

const (
	noAuth      commandFlags = 1 << iota // it needs no authentication and no permission
	notQueued                            // inside MULTI, it runs at once
	noMulti                              // inside MULTI, it is an error
	longRunning                          // it may take long, so it runs in the committer only as part of EXEC
	inCommitter                          // it runs in the committer if the server takes writes, although it writes nothing
	readsStore                           // it needs a store that is up to date, although it is not in acl.Read
	readsAnyKey                          // it names no key, but may read each
)

// entry is a command with its index in the table, which also indexes a user's
// permissions.
type entry struct {
	command
	index       int
	subcommands map[string]*entry // if run is nil, only these can be run
}

func (e *entry) is(category acl.Category) bool { return e.categories&category != 0 }
func (e *entry) has(flag commandFlags) bool    { return e.flags&flag != 0 }

type table struct {
	list   []*entry // every command that can be run
	byName map[string]*entry
}

// memberCommands returns the commands that a lone server does not know.
func memberCommands(s *Sentinel) []command {
	return slices.Concat(s.commands(), subscribeCommands(), raftAdmin{s.node}.commands())
}

// newTable returns the commands of every server, followed by some more. So each has the same index in a lone server as in a member.
func newTable(more []command) table {
	t := table{byName: map[string]*entry{}}
	for i, cmd := range slices.Concat(
		stringCommands(), substringCommands(), bitCommands(), counterCommands(), keyCommands(), expiryCommands(), scanCommands(),
		bloomCommands(), transactionCommands(), connectionCommands(), clientCommands(),
		trackingCommands(), configCommands(), infoCommands(), commandCommands(), backupCommands(),
		more,
	) {
		e := &entry{command: cmd, index: i}
		t.list = append(t.list, e)
		name, sub, isSub := strings.Cut(cmd.name, "|")
		if !isSub {
			t.byName[name] = e
			continue
		}
		if t.byName[name] == nil {
			t.byName[name] = &entry{command: command{name: name, arity: -2, summary: "Has only subcommands."}}
		}
		if t.byName[name].subcommands == nil {
			t.byName[name].subcommands = map[string]*entry{}
		}
		t.byName[name].subcommands[sub] = e
	}
	return t
}

// request is a command and the arguments after its name.
type request struct {
	cmd  *entry
	args [][]byte
	err  error // why the request cannot be run; cmd may then be nil
}

// find looks up the command that a request names, and checks its number of
// arguments. Its results are the fields of a request.
func (t *table) find(words [][]byte) (cmd *entry, args [][]byte, _ error) {
	cmd, args = findEntry(t.byName, words[0]), words[1:]
	if cmd == nil {
		return nil, nil, unknownCommand(words)
	}
	if cmd.subcommands != nil && len(args) > 0 {
		sub := findEntry(cmd.subcommands, args[0])
		if sub == nil {
			return nil, nil, resp.Errorf("ERR unknown subcommand '%.128s'. Try COMMAND LIST.", args[0])
		}
		cmd, args = sub, args[1:]
	}
	if len(words) != cmd.arity && (cmd.arity > 0 || len(words) < -cmd.arity) {
		return cmd, nil, wrongArity(cmd.name)
	}
	return cmd, args, nil
}

// findEntry looks up a name case-insensitively, without allocating.
func findEntry(entries map[string]*entry, name []byte) *entry {
	var lower [24]byte
	if len(name) > len(lower) {
		return nil
	}
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	return entries[string(lower[:len(name)])]
}

// allCommands returns the entries of a member's table, which are only for looking at.
func allCommands() []*entry { return newTable(memberCommands(new(Sentinel))).list }

// ACLCommands returns every command, in the order that the permission checks
// rely on. Users must be created from this list.
func ACLCommands() []acl.Command {
	var list []acl.Command
	for _, cmd := range allCommands() {
		list = append(list, acl.Command{Name: cmd.name, Categories: cmd.categories})
	}
	return list
}

package command

import (
	"maps"
	"slices"
	"strings"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/resp"
)

func commandCommands() []command {
	return []command{
		{"command", -1, acl.Connection, keySpec{}, 0, commandInfo,
			"", "Describes every command."},
		{"command|info", -2, acl.Connection, keySpec{}, 0, commandInfo,
			"[name...]", "Returns the arity, the flags and the keys of commands."},
		{"command|docs", -2, acl.Connection, keySpec{}, 0, commandDocs,
			"[name...]", "Returns the summary and the arguments of commands."},
		{"command|getkeys", -3, acl.Connection, keySpec{}, 0, commandGetKeys,
			"name [argument...]", "Returns the keys among a command's arguments."},
		{"command|count", 2, acl.Connection, keySpec{}, 0, commandCount,
			"", "Counts the commands."},
		{"command|list", 2, acl.Connection, keySpec{}, 0, commandList,
			"", "Returns the commands' names."},
	}
}

func commandCount(c *Client, _ [][]byte) error {
	c.out.Int(int64(len(c.executor.commands.byName)))
	return nil
}

func commandList(c *Client, _ [][]byte) error {
	c.out.Array(len(c.executor.commands.list))
	for _, cmd := range c.executor.commands.list {
		c.out.String(cmd.name)
	}
	return nil
}

func commandGetKeys(c *Client, words [][]byte) error {
	cmd, args, err := c.executor.commands.find(words)
	switch {
	case cmd == nil:
		return resp.ReplyError("ERR Invalid command specified")
	case cmd.keys.layout == noKeys:
		return resp.ReplyError("ERR The command has no key arguments")
	case err != nil:
		return resp.ReplyError("ERR Invalid number of arguments specified for command")
	}
	var keys []string
	for key := range cmd.keys.in(args) {
		keys = append(keys, string(key))
	}
	if keys == nil {
		return resp.ReplyError("ERR Invalid arguments specified for command")
	}
	c.out.Strings(keys)
	return nil
}

func sortedEntries(entries map[string]*entry) []*entry {
	return slices.SortedFunc(maps.Values(entries), func(a, b *entry) int { return strings.Compare(a.name, b.name) })
}

// named returns the command with each name, such as "get" or "client|id", or nil for an unknown name. Without names, it returns all commands.
func (t *table) named(names [][]byte) (found []*entry) {
	for _, name := range names {
		parent, child, isSub := strings.Cut(keyword(name), "|")
		e := findEntry(t.byName, []byte(parent))
		if isSub && e != nil {
			e = findEntry(e.subcommands, []byte(child))
		}
		found = append(found, e)
	}
	if found == nil {
		return sortedEntries(t.byName)
	}
	return found
}

func commandInfo(c *Client, names [][]byte) error {
	found := c.executor.commands.named(names)
	c.out.Array(len(found))
	for _, e := range found {
		if e == nil {
			c.out.Null()
		} else if c.writeCommandInfo(e); c.replyTooLong() {
			return errLongReply
		}
	}
	return nil
}

func (c *Client) writeCommandInfo(e *entry) {
	c.out.Array(10)
	c.out.String(e.name)
	c.out.Int(int64(e.arity))
	c.statusSet(flagNames(flag{"write", e.is(acl.Write)}, flag{"readonly", e.is(acl.Read)}, flag{"admin", e.is(acl.Admin)},
		flag{"fast", e.is(acl.Fast)}, flag{"no_auth", e.has(noAuth)}, flag{"no_multi", e.has(noMulti)},
		flag{"movablekeys", e.keys.layout == countedPairs}))
	first := int64(1 + strings.Count(e.name, "|"))
	// These are the positions of the first key and the last, and the distance between two keys.
	positions := map[keyLayout][3]int64{
		oneKey: {first, first, 1}, sourceAndTarget: {first, first + 1, 1}, allKeys: {first, -1, 1}, everyOtherKey: {first, -1, 2},
	}[e.keys.layout]
	for _, n := range positions {
		c.out.Int(n)
	}
	c.statusSet(e.categories.Names())
	c.out.Set(0) // tips for clients of a sharded cluster
	switch e.keys.layout {
	case noKeys:
		c.out.Set(0)
	case sourceAndTarget:
		c.out.Set(2)
		c.writeKeySpec(keySpec{oneKey, e.keys.accessTo(0)}, first)
		c.writeKeySpec(keySpec{oneKey, e.keys.accessTo(1)}, first+1)
	default:
		c.out.Set(1)
		c.writeKeySpec(e.keys, first)
	}
	c.out.Array(len(e.subcommands))
	for _, sub := range sortedEntries(e.subcommands) {
		c.writeCommandInfo(sub)
	}
}

// writeKeySpec describes keys that start at a position of the request.
func (c *Client) writeKeySpec(k keySpec, position int64) {
	method := func(field, kind string, specFields int) {
		c.out.String(field)
		c.out.Map(2)
		c.stringPair("type", kind)
		c.out.String("spec")
		c.out.Map(specFields)
	}
	reads, writes := k.access&acl.Reads != 0, k.access&acl.Writes != 0
	c.out.Map(3)
	c.out.String("flags")
	c.statusSet(flagNames(flag{"RO", !writes}, flag{"RW", writes}, flag{"access", reads}, flag{"update", writes}))
	method("begin_search", "index", 1)
	c.intPair("index", position)
	if k.layout == countedPairs {
		method("find_keys", "keynum", 3)
		c.intPair("keynumidx", 0)
		c.intPair("firstkey", 1)
		c.intPair("keystep", 2)
		return
	}
	last, step := int64(-1), int64(1)
	switch k.layout {
	case oneKey:
		last = 0
	case everyOtherKey:
		step = 2
	}
	method("find_keys", "range", 3)
	c.intPair("lastkey", last)
	c.intPair("keystep", step)
	c.intPair("limit", 0)
}

func commandDocs(c *Client, names [][]byte) error {
	found := slices.DeleteFunc(c.executor.commands.named(names), func(e *entry) bool { return e == nil })
	c.out.Map(len(found))
	for _, e := range found {
		if c.writeCommandDocs(e); c.replyTooLong() {
			return errLongReply
		}
	}
	return nil
}

// group returns the name under which valkey-cli's help lists e.
func (e *entry) group() string {
	groups := flagNames(flag{"bloom", e.is(acl.Bloom)}, flag{"string", e.is(acl.String)}, flag{"bitmap", e.is(acl.Bitmap)},
		flag{"generic", e.is(acl.Keyspace)}, flag{"transactions", e.is(acl.Transaction)}, flag{"connection", e.is(acl.Connection)},
		flag{"server", true})
	return groups[0]
}

func (c *Client) writeCommandDocs(e *entry) {
	arguments := parseSyntax(e.syntax)
	c.out.String(e.name)
	c.out.Map(2 + min(len(arguments), 1) + min(len(e.subcommands), 1))
	c.stringPair("summary", e.summary)
	c.stringPair("group", e.group())
	c.writeArguments(arguments)
	if len(e.subcommands) > 0 {
		c.out.String("subcommands")
		c.out.Map(len(e.subcommands))
		for _, sub := range sortedEntries(e.subcommands) {
			c.writeCommandDocs(sub)
		}
	}
}

// writeArguments writes a pair of a map, unless there are no arguments.
func (c *Client) writeArguments(arguments []argument) {
	if len(arguments) == 0 {
		return
	}
	c.out.String("arguments")
	c.out.Array(len(arguments))
	for _, a := range arguments {
		flags := flagNames(flag{"optional", a.optional}, flag{"multiple", a.multiple}, flag{"multiple_token", a.multipleToken})
		c.out.Map(2 + min(len(a.token), 1) + min(len(flags), 1) + min(len(a.parts), 1))
		c.stringPair("name", a.name)
		c.stringPair("type", a.kind)
		if a.token != "" {
			c.stringPair("token", a.token)
		}
		if len(flags) > 0 {
			c.out.String("flags")
			c.statusSet(flags)
		}
		c.writeArguments(a.parts)
	}
}

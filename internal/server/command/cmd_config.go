package command

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/glob"
)

func configCommands() []command {
	const admin = acl.Admin | acl.Dangerous
	return []command{
		{"config|get", -3, admin, keySpec{}, longRunning, configGet,
			"pattern...", "Returns settings."},
		{"config|set", -4, admin, keySpec{}, 0, configSet,
			"(name value)...", "Changes the settings for filters until the server stops."},
	}
}

// fixedSettings returns the read-only settings. They describe this server under
// the names that Valkey's tools ask for.
func (e *Executor) fixedSettings() map[string]string {
	limits, fsync := e.config.Limits, "no"
	if e.config.Durability == siftdb.Synced {
		fsync = "always"
	}
	return map[string]string{
		"appendonly":              "yes",
		"appendfsync":             fsync,
		"save":                    "",
		"databases":               "1",
		"maxmemory":               "0",
		"maxmemory-clients":       strconv.FormatInt(limits.ClientMemory, 10),
		"maxmemory-policy":        "noeviction",
		"timeout":                 "0",
		"maxclients":              strconv.Itoa(limits.Clients),
		"proto-max-bulk-len":      strconv.Itoa(limits.request().ArgumentBytes),
		"tracking-table-max-keys": strconv.Itoa(limits.TrackedKeys),
	}
}

func configGet(c *Client, patterns [][]byte) error {
	values := c.executor.config.Settings.values()
	maps.Copy(values, c.executor.fixedSettings())
	var names []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if slices.ContainsFunc(patterns, func(p []byte) bool { return glob.Match(bytes.ToLower(p), []byte(name)) }) {
			names = append(names, name)
		}
	}
	c.out.Map(len(names))
	for _, name := range names {
		c.out.String(name)
		c.out.String(values[name])
	}
	return nil
}

func configSet(c *Client, pairs [][]byte) error {
	if len(pairs)%2 != 0 {
		return errSyntax
	}
	fixed := c.executor.fixedSettings()
	for pair := range slices.Chunk(pairs, 2) {
		name := strings.ToLower(keyword(pair[0]))
		if _, isFixed := fixed[name]; isFixed {
			return setFailed(name, "can't set immutable config")
		}
	}
	c.out.OK()
	return c.executor.config.Settings.set(pairs)
}

package command

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/glob"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/resp"
)

const (
	// A SCAN reply ends once it has scanPageBytes of keys, whatever its COUNT.
	scanPageBytes = 1 << 20
	// maxPatternBytes bounds the time to match one key.
	maxPatternBytes = 4 << 10
)

// typeNames are the values that SCAN's TYPE option accepts. This server has no
// keys of most of these types.
var typeNames = []keyspace.Type{keyspace.String, keyspace.Filter, "list", "set", "zset", "hash", "stream"}

func scanCommands() []command {
	const read = acl.Keyspace | acl.Read
	return []command{
		{"scan", -2, read, keySpec{}, longRunning, scan,
			"cursor [MATCH pattern] [COUNT count] [TYPE type]", "Returns the next keys in sorted order."},
		{"keys", 2, read | acl.Dangerous, keySpec{}, longRunning | readsAnyKey, keysCommand,
			"pattern", "Returns every key that matches a pattern."},
		{"randomkey", 1, read, keySpec{}, longRunning | readsAnyKey, randomKey,
			"", "Returns any key."},
		{"dbsize", 1, read | acl.Fast, keySpec{}, longRunning | readsAnyKey, dbsize,
			"", "Counts the keys by reading them all."},
	}
}

// keyList collects the keys that match a pattern and that a user may access.
type keyList struct {
	pattern []byte
	keyType keyspace.Type // if not empty, only keys of this type are collected
	user    *acl.User
	keys    resp.Writer
	count   int
}

func (l *keyList) addIfMatching(key keyspace.Entry) {
	if (l.keyType == "" || l.keyType == key.Type) && glob.Match(l.pattern, key.Key) && l.user.MayAccess(key.Key, 0) {
		l.keys.Bulk(key.Key)
		l.count++
	}
}

// newKeyList returns an empty list. The caller must free its keys.
func (c *Client) newKeyList(pattern []byte) *keyList {
	l := &keyList{pattern: pattern, user: c.user}
	l.keys.Meter = c.meter()
	return l
}

func (l *keyList) writeTo(out *resp.Writer) error {
	out.Array(l.count)
	out.Append(l.keys.Bytes())
	return l.keys.Err()
}

func checkPattern(pattern []byte) error {
	if len(pattern) > maxPatternBytes {
		return resp.Errorf("ERR a pattern must not be longer than %d bytes", maxPatternBytes)
	}
	return nil
}

// scan starts its page again if that meets a key which has just expired, once it is known whether a write has saved that key.
func scan(c *Client, args [][]byte) error {
	err := scanPage(c, args, c.isInDoubt)
	if !errors.Is(err, errInDoubt) {
		return err
	}
	if err := c.awaitLeaderTime(); err != nil {
		return err
	}
	return scanPage(c, args, func(time.Time) bool { return false })
}

var errInDoubt = errors.New("a key has expired since the store's time")

// scanPage writes nothing if it returns errInDoubt.
func scanPage(c *Client, args [][]byte, isInDoubt func(expiry time.Time) bool) error {
	cursor, err := strconv.ParseUint(strings.TrimPrefix(string(args[0]), "+"), 10, 64)
	if err != nil {
		return resp.ReplyError("ERR invalid cursor")
	}
	page := c.newKeyList([]byte("*"))
	defer page.keys.Free()
	remaining, err := page.parseOptions(args[1:])
	if err != nil {
		return err
	}
	var next uint64
	var inDoubt bool
	err = c.view().Scan(glob.Prefix(page.pattern), c.executor.cursors.resume(cursor), func(key keyspace.Entry) bool {
		if remaining == 0 || page.keys.Len() >= min(scanPageBytes, c.executor.config.Limits.RequestBytes/2) {
			next = c.executor.cursors.issue(cursor, key.Key)
			return false
		}
		remaining--
		page.addIfMatching(key)
		inDoubt = isInDoubt(key.Expiry)
		return !inDoubt && page.keys.Err() == nil
	})
	if inDoubt && err == nil {
		return errInDoubt
	}
	c.out.Array(2)
	c.out.String(strconv.FormatUint(next, 10))
	return cmp.Or(err, page.writeTo(&c.out))
}

// parseOptions reads SCAN's options, and returns how many keys to look at.
func (l *keyList) parseOptions(args [][]byte) (count int64, err error) {
	for count = 10; len(args) > 0 && err == nil; args = args[2:] {
		if len(args) == 1 {
			return 0, errSyntax
		}
		switch keyword(args[0]) {
		case "MATCH":
			l.pattern, err = args[1], checkPattern(args[1])
		case "COUNT":
			if count, err = parseInt(args[1]); err == nil && count < 1 {
				err = errSyntax
			}
		case "TYPE":
			if l.keyType = keyspace.Type(strings.ToLower(keyword(args[1]))); !slices.Contains(typeNames, l.keyType) {
				err = resp.Errorf("ERR unknown type name '%.128s'", args[1])
			}
		default:
			err = errSyntax
		}
	}
	return count, err
}

func keysCommand(c *Client, args [][]byte) error {
	all := c.newKeyList(args[0])
	defer all.keys.Free()
	if err := checkPattern(all.pattern); err != nil {
		return err
	}
	fits := true
	err := c.view().Scan(glob.Prefix(all.pattern), nil, func(key keyspace.Entry) bool {
		all.addIfMatching(key)
		fits = all.keys.Len() <= c.executor.config.Limits.RequestBytes
		return fits && all.keys.Err() == nil
	})
	if !fits {
		return errLongReply
	}
	return cmp.Or(err, all.writeTo(&c.out))
}

func dbsize(c *Client, _ [][]byte) error {
	count, _, err := c.view().Count(math.MaxInt64)
	c.out.Int(count)
	return err
}

func randomKey(c *Client, _ [][]byte) error {
	key, err := c.randomKey()
	if key == nil {
		c.out.Null()
	} else {
		c.out.Bulk(key)
	}
	return err
}

// randomKey returns a key that c's user may access, or nil. If a few random ones are all denied, it takes the first.
func (c *Client) randomKey() (key []byte, err error) {
	const attempts = 16
	for range attempts {
		if key, err := c.view().RandomKey(); key == nil || err != nil || c.user.MayAccess(key, 0) {
			return key, err
		}
	}
	err = c.view().Scan(nil, nil, func(entry keyspace.Entry) bool {
		if c.user.MayAccess(entry.Key, 0) {
			key = bytes.Clone(entry.Key)
		}
		return key == nil
	})
	return key, err
}

package command

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/resp"
)

func stringCommands() []command {
	const read, write = acl.String | acl.Read, acl.String | acl.Write
	return []command{
		{"get", 2, read | acl.Fast, readsKey, 0, get,
			"key", "Returns a string."},
		{"mget", -2, read | acl.Fast, keySpec{allKeys, acl.Reads}, 0, mget,
			"key...", "Returns several strings."},
		{"strlen", 2, read | acl.Fast, inspectsKey, 0, strlen,
			"key", "Returns a string's length."},
		{"set", -3, write, writesKey, 0, set,
			"key value [NX|XX|IFEQ old] [GET] [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL]",
			"Stores a string in place of whatever the key holds."},
		{"setnx", 3, write | acl.Fast, writesKey, 0, msetnx,
			"key value", "Stores a string unless the key exists."},
		{"setex", 4, write, writesKey, 0, setWithExpiry("setex", inSeconds),
			"key seconds value", "Stores a string that expires after some seconds."},
		{"psetex", 4, write, writesKey, 0, setWithExpiry("psetex", inMillis),
			"key milliseconds value", "Stores a string that expires after some milliseconds."},
		{"mset", -3, write, keySpec{everyOtherKey, acl.Writes}, 0, mset,
			"(key value)...", "Stores several strings."},
		{"msetnx", -3, write, keySpec{everyOtherKey, acl.Writes}, 0, msetnx,
			"(key value)...", "Stores several strings unless any of the keys exists."},
		{"getset", 3, write | acl.Fast, updatesKey, 0, getset,
			"key value", "Stores a string and returns the old one."},
		{"getdel", 2, write | acl.Fast, updatesKey, 0, getdel,
			"key", "Returns a string and deletes it."},
		{"getex", -2, write | acl.Fast, updatesKey, 0, getex,
			"key [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST]",
			"Returns a string and changes its expiry."},
		{"msetex", -4, write, keySpec{countedPairs, acl.Writes}, 0, msetex,
			"numkeys (key value)... [NX|XX] [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL]",
			"Stores several strings with one expiry."},
		{"delifeq", 3, write | acl.Fast, writesKey, 0, delifeq,
			"key value", "Deletes a string if it has this value."},
	}
}

// replyWithString replies with key's string, or with null if there is none.
func (c *Client) replyWithString(key []byte) (found bool, err error) {
	value, length, found, err := c.view().GetShort(key)
	if !found {
		c.out.Null()
		return false, err
	}
	// These fail before a command such as GETDEL deletes the value.
	if resp.BulkBytes(length) > c.executor.config.Limits.RequestBytes {
		return false, errLongReply
	}
	if !c.out.StartBulk(length) {
		return false, c.out.Err()
	}
	if len(value) < length {
		value, err = c.view().Append(c.out.Spare(), key)
	}
	c.out.EndBulk(value)
	return err == nil, err
}

func get(c *Client, args [][]byte) error {
	_, err := c.replyWithString(args[0])
	return err
}

func mget(c *Client, keys [][]byte) error {
	c.out.Array(len(keys))
	for _, key := range keys {
		if _, err := c.replyWithString(key); err != nil && !errors.Is(err, keyspace.ErrWrongType) {
			return err
		}
		if c.replyTooLong() {
			return errLongReply
		}
	}
	return nil
}

func strlen(c *Client, args [][]byte) error {
	length, _, err := c.view().Length(args[0])
	c.out.Int(int64(length))
	return err
}

func set(c *Client, args [][]byte) error {
	tx, key, value := c.tx, args[0], args[1]
	o, err := parseSetOptions("set", args[2:], tx.Now())
	if err != nil {
		return err
	}
	if o.get && !c.user.MayAccess(key, acl.Reads|acl.Writes) {
		return errKeyDenied
	}
	if o.get {
		if _, err := c.replyWithString(key); err != nil {
			return err
		}
	}
	allowed, err := o.allow(tx, key)
	if allowed && err == nil {
		err = o.store(tx, key, value)
	}
	switch {
	case o.get:
	case allowed:
		c.out.OK()
	default:
		c.out.Null()
	}
	return err
}

func setWithExpiry(name string, form timeFormat) func(*Client, [][]byte) error {
	return func(c *Client, args [][]byte) error {
		expiry, err := form.parsePositive(name, args[1], c.view().Now())
		if err != nil {
			return err
		}
		c.out.OK()
		return c.tx.Set(args[0], args[2], expiry)
	}
}

func mset(c *Client, pairs [][]byte) error {
	if len(pairs)%2 != 0 {
		return wrongArity("mset")
	}
	c.out.OK()
	_, err := setPairs(c.tx, pairs, &setOptions{})
	return err
}

func msetnx(c *Client, pairs [][]byte) error {
	if len(pairs)%2 != 0 {
		return wrongArity("msetnx")
	}
	done, err := setPairs(c.tx, pairs, &setOptions{condition: "NX"})
	c.out.Bool(done)
	return err
}

func msetex(c *Client, args [][]byte) error {
	if n, _ := resp.ParseInt(args[0]); n < 1 || n > math.MaxInt32 {
		return resp.ReplyError("ERR invalid numkeys value or out of range")
	}
	pairs, _ := keySpec{layout: countedPairs}.slice(args)
	if pairs == nil {
		return errSyntax
	}
	o, err := parseSetOptions("msetex", args[1+len(pairs):], c.tx.Now())
	if err != nil {
		return err
	}
	done, err := setPairs(c.tx, pairs, &o)
	c.out.Bool(done)
	return err
}

// setPairs sets every key if they all meet the condition, and otherwise none.
func setPairs(tx *keyspace.Tx, pairs [][]byte, o *setOptions) (done bool, _ error) {
	for pair := range slices.Chunk(pairs, 2) {
		if allowed, err := o.allow(tx, pair[0]); !allowed || err != nil {
			return false, err
		}
	}
	for pair := range slices.Chunk(pairs, 2) {
		if err := o.store(tx, pair[0], pair[1]); err != nil {
			return false, err
		}
	}
	return true, nil
}

func getset(c *Client, args [][]byte) error {
	if _, err := c.replyWithString(args[0]); err != nil {
		return err
	}
	return c.tx.Set(args[0], args[1], time.Time{})
}

func getdel(c *Client, args [][]byte) error {
	if found, err := c.replyWithString(args[0]); !found {
		return err
	}
	return c.tx.Delete(args[0])
}

func getex(c *Client, args [][]byte) error {
	tx, key := c.tx, args[0]
	o, err := parseSetOptions("getex", args[1:], tx.Now())
	if err != nil {
		return err
	}
	if found, err := c.replyWithString(key); !found || o.expiryOption == "" {
		return err
	}
	if o.expiryOption == "PERSIST" {
		_, err := tx.Persist(key)
		return err
	}
	return tx.SetExpiry(key, o.expiry)
}

func delifeq(c *Client, args [][]byte) error {
	equal, err := c.tx.Equals(args[0], args[1])
	if c.out.Bool(equal); !equal {
		return err
	}
	return c.tx.Delete(args[0])
}

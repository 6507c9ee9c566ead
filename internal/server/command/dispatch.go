package command

import (
	"bytes"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/keyspace"
	"github.com/siftdb/siftdb/internal/server/resp"
)

// next reports whether a complete request has arrived, and stores it in
// c.pending.
func (c *Client) next() bool {
	c.closing = c.closing || c.share.IsDropped() || c.out.Err() != nil
	if c.closing || c.hasPending {
		return !c.closing
	}
	words, err := c.in.Next()
	if err != nil {
		c.refuseInput(err)
	}
	if words == nil {
		return false
	}
	r := &c.pending
	r.cmd, r.args, r.err = c.executor.commands.find(words)
	if r.cmd == nil && isHTTP(words[0]) {
		c.closing = true
		return false
	}
	c.hasPending = true
	if r.err == nil {
		r.err = c.authorize(r)
	}
	return true
}

// refuseInput replies with the reason why the client's input cannot be read any further.
func (c *Client) refuseInput(err error) {
	c.replaceReply(c.out.Len(), err)
	c.closing = true
}

// isHTTP reports whether word starts a line of an HTTP request. Such a client
// is disconnected, because any web page can make a browser send a request to a
// loopback port, and the body would otherwise run as inline commands.
func isHTTP(word []byte) bool {
	return bytes.EqualFold(word, []byte("POST")) || bytes.EqualFold(word, []byte("Host:"))
}

// authorize returns an error if c may not make the request.
func (c *Client) authorize(r *request) error {
	switch {
	case c.multi.open && r.cmd.has(noMulti):
		return resp.Errorf("ERR Command '%s' not allowed inside a transaction", r.cmd.name)
	case r.cmd.has(noAuth):
		return nil
	case c.user == nil:
		return errNoAuth
	case !c.user.MayRun(r.cmd.index):
		return resp.Errorf("NOPERM User %s has no permissions to run the '%s' command", c.user.Name(), r.cmd.name)
	}
	for key, access := range r.cmd.keys.in(r.args) {
		if !c.user.MayAccess(key, access) {
			return errKeyDenied
		}
		if err := keyspace.CheckKey(key); err != nil {
			return err
		}
	}
	return nil
}

// runPending runs, queues or rejects the pending request, and buffers its
// reply.
func (c *Client) runPending() {
	r := c.pending
	c.pending, c.hasPending = request{}, false
	c.commands++
	c.replyStart = c.out.Len()
	switch {
	case r.err != nil:
		c.reject(r)
	case c.multi.open && !r.cmd.has(notQueued):
		c.enqueue(r)
	default:
		c.track(r)
		if err := c.call(r); err != nil {
			c.replaceReply(c.replyStart, err)
		} else if c.replyTooLong() {
			c.replaceReply(c.replyStart, errLongReply)
		}
		if c.tx != nil && r.cmd.is(acl.Read|acl.Write|acl.Transaction) && r.cmd.name != "multi" {
			c.uncommitted = append(c.uncommitted, replySpan{c.replyStart, c.out.Len()})
		}
	}
	// CLIENT CACHING applies only to the next command or transaction.
	if !c.multi.open && (r.cmd == nil || r.cmd.name != "client|caching") {
		c.tracking.caching = false
	}
}

// call runs a request. If it fails, it has changed no key.
func (c *Client) call(r request) error {
	if c.tx != nil {
		return c.tx.Atomically(c.executor.config.Limits.writeBytes(), func() error { return c.run(r) })
	}
	return c.executor.backend.ReadError(c.run(r))
}

// run calls a request's handler. The request fails if there is no memory for its reply.
func (c *Client) run(r request) error {
	err := r.cmd.run(c, r.args)
	if c.out.Err() != nil {
		return c.out.Err()
	}
	return err
}

// replaceReply discards the output from an offset on, and writes an error instead.
func (c *Client) replaceReply(start int, err error) {
	c.warnOfFailure(err)
	c.out.Truncate(start)
	c.out.Error(errorText(err))
}

// replyTooLong reports whether the current reply exceeds the limit. A command
// whose reply can be much larger than its request checks this as it writes.
func (c *Client) replyTooLong() bool {
	return c.out.Len()-c.replyStart > c.executor.config.Limits.RequestBytes
}

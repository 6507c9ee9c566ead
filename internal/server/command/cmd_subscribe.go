package command

import (
	"slices"
	"sync"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/glob"
	"github.com/siftdb/siftdb/internal/server/memory"
	"github.com/siftdb/siftdb/internal/server/resp"
)

const (
	maxChannelBytes = 64 // more than any channel of Sentinel has
	// subscriptionBytes is the memory that a subscription takes, with its entry in a set.
	subscriptionBytes = maxChannelBytes + 64
)

// A subscriptionKind says whether a subscription names one channel, or is a pattern.
type subscriptionKind int

const (
	toChannel subscriptionKind = iota
	toPattern
)

// verb returns the form that a word of the protocol has for k.
func (k subscriptionKind) verb(word string) string {
	if k == toPattern {
		return "p" + word
	}
	return word
}

func subscribeCommands() []command {
	const flags = longRunning | noMulti
	return []command{
		{"subscribe", -2, acl.Connection, keySpec{}, flags, toChannel.subscribe,
			"channel...", "Accepts only Sentinel's channels, such as +switch-master and +sdown."},
		{"psubscribe", -2, acl.Connection, keySpec{}, flags, toPattern.subscribe,
			"pattern...", "Subscribes to those of Sentinel's channels that match."},
		{"unsubscribe", -1, acl.Connection, keySpec{}, flags, toChannel.unsubscribe,
			"[channel...]", "Undoes SUBSCRIBE."},
		{"punsubscribe", -1, acl.Connection, keySpec{}, flags, toPattern.unsubscribe,
			"[pattern...]", "Undoes PSUBSCRIBE."},
	}
}

// subscriptions holds one client's channels and patterns. Only that client changes them, so it may read them without the lock.
type subscriptions struct {
	mu    sync.Mutex
	names [2]memory.Set[string] // by kind
	resp3 bool
}

func (s *subscriptions) count() int { return s.names[toChannel].Len() + s.names[toPattern].Len() }

func (s *subscriptions) setProtocol(resp3 bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resp3 = resp3
}

func (s *subscriptions) add(k subscriptionKind, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names[k].Add(name)
}

func (s *subscriptions) remove(k subscriptionKind, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.names[k].Remove(name)
}

// reset releases every subscription, and returns to RESP2.
func (s *subscriptions) reset(meter memory.Meter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	meter.Release(s.count() * subscriptionBytes)
	clear(s.names[:])
	s.resp3 = false
}

// deliver pushes what c is due when text is published on channel. It holds the lock
// throughout, so that no message is still on its way once a subscription has ended.
func (c *Client) deliver(channel, text string) {
	s := &c.subscriptions
	s.mu.Lock()
	defer s.mu.Unlock()
	var to resp.Writer
	to.Meter, to.RESP3 = c.share.NoWait(), s.resp3
	write := func(words ...string) {
		to.Push(len(words))
		for _, word := range words {
			to.String(word)
		}
	}
	if s.names[toChannel].Has(channel) {
		write("message", channel, text)
	}
	for pattern := range s.names[toPattern].All() {
		if glob.Match([]byte(pattern), []byte(channel)) {
			write("pmessage", pattern, channel, text)
		}
	}
	c.conn.Push(&to.Buffer)
}

func (e *Executor) publish(channel, text string) {
	for _, c := range e.clients.list() {
		c.deliver(channel, text)
	}
}

// mayBeSentinels reports whether name may stand for a channel of Sentinel, which all start with + or -.
// A client that subscribes to anything else would wait for ever, so it is told that there is no such service.
func (k subscriptionKind) mayBeSentinels(name []byte) bool {
	if len(name) == 0 || len(name) > maxChannelBytes {
		return false
	}
	if k == toPattern {
		name = glob.Prefix(name)
	}
	return len(name) == 0 || name[0] == '+' || name[0] == '-'
}

func (k subscriptionKind) subscribe(c *Client, names [][]byte) error {
	verb := k.verb("subscribe")
	if slices.ContainsFunc(names, func(name []byte) bool { return !k.mayBeSentinels(name) }) {
		return unknownCommand(slices.Concat([][]byte{[]byte(verb)}, names))
	}
	if err := c.meter().Reserve(len(names) * subscriptionBytes); err != nil {
		return err
	}
	for _, name := range names {
		if c.subscriptions.names[k].Has(string(name)) {
			c.share.Release(subscriptionBytes)
		}
		c.subscriptions.add(k, string(name))
		c.confirmSubscription(verb, name)
	}
	return nil
}

func (k subscriptionKind) unsubscribe(c *Client, names [][]byte) error {
	verb := k.verb("unsubscribe")
	if len(names) == 0 {
		for _, name := range slices.Sorted(c.subscriptions.names[k].All()) {
			names = append(names, []byte(name))
		}
	}
	if len(names) == 0 {
		c.confirmSubscription(verb, nil)
	}
	for _, name := range names {
		if c.subscriptions.names[k].Has(string(name)) {
			c.subscriptions.remove(k, string(name))
			c.share.Release(subscriptionBytes)
		}
		c.confirmSubscription(verb, name)
	}
	if !c.out.RESP3 && c.subscriptions.count() == 0 { // the client would now take a message for a reply
		c.conn.DiscardPushes()
	}
	return nil
}

func (c *Client) confirmSubscription(verb string, name []byte) {
	c.out.Push(3)
	c.out.String(verb)
	if name == nil {
		c.out.Null()
	} else {
		c.out.Bulk(name)
	}
	c.out.Int(int64(c.subscriptions.count()))
}

package command

import (
	"bytes"
	"slices"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/resp"
	"github.com/siftdb/siftdb/internal/server/tracking"
)

const (
	maxPrefixes    = 64 // for one client; each write is compared with them all
	maxPrefixBytes = 1 << 10

	errTrackingNeedsRESP3 resp.ReplyError = "ERR client tracking needs RESP3, since REDIRECT is not supported: send HELLO 3 first"
)

func trackingCommands() []command {
	return []command{
		{"client|tracking", -3, acl.Connection, keySpec{}, 0, clientTracking,
			"(ON|OFF) [PREFIX prefix]... [BCAST] [OPTIN] [OPTOUT] [NOLOOP]", "Asks to be told when cached keys change."},
		{"client|caching", 3, acl.Connection, keySpec{}, 0, clientCaching,
			"(YES|NO)", "Says whether the client will cache the next command's keys."},
		{"client|trackinginfo", 2, acl.Connection, keySpec{}, 0, clientTrackingInfo,
			"", "Returns the connection's tracking options."},
	}
}

// trackingState is a client's own copy of its tracking options, which it can
// read without the tracking table's lock.
type trackingState struct {
	tracking.Mode
	on      bool
	caching bool // CLIENT CACHING came just before this command or transaction
}

// track adds the keys that r is about to read to the tracking table, if c is
// going to cache them.
func (c *Client) track(r request) {
	t := &c.tracking
	if !t.on || t.OptIn && !t.caching || t.OptOut && t.caching {
		return
	}
	requests := []request{r}
	// A read-only EXEC runs all its commands on one snapshot, so all their keys
	// must be tracked before that snapshot is taken.
	if r.cmd.name == "exec" && c.tx == nil {
		requests = c.multi.queue
	}
	var keys [][]byte
	for _, r := range requests {
		for key := range r.cmd.keys.in(r.args) {
			// A client in broadcast mode is told about writes anyway. Its keys are
			// tracked only so that it is also told when they expire.
			if r.cmd.is(acl.Read) && t.Matches(key) {
				c.executor.tracker.Track(c.id, key)
				keys = append(keys, key)
			}
		}
	}
	// The read needs a new snapshot. An older one could miss a write that was
	// committed before the keys were tracked, and so was never reported.
	c.snapshot.Close()
	for _, key := range keys {
		// An error is ignored here, because the command will report it.
		if _, expiry, err := c.view().Lookup(key); err == nil && !expiry.IsZero() {
			c.executor.tracker.TrackExpiry(key, expiry)
		}
	}
}

func clientTracking(c *Client, args [][]byte) error {
	mode, err := parseTrackingMode(args[1:])
	if err != nil {
		return err
	}
	switch keyword(args[0]) {
	case "ON":
		if err := c.startTracking(mode); err != nil {
			return err
		}
	case "OFF":
		c.stopTracking()
	default:
		return errSyntax
	}
	c.out.OK()
	return nil
}

func parseTrackingMode(args [][]byte) (mode tracking.Mode, err error) {
	for ; len(args) > 0; args = args[1:] {
		switch option := keyword(args[0]); {
		case option == "OPTIN":
			mode.OptIn = true
		case option == "OPTOUT":
			mode.OptOut = true
		case option == "BCAST":
			mode.Broadcast = true
		case option == "NOLOOP":
			mode.NoLoop = true
		case option == "PREFIX" && len(args) > 1:
			args = args[1:]
			if len(args[0]) > maxPrefixBytes {
				return mode, resp.Errorf("ERR a prefix must not be longer than %d bytes", maxPrefixBytes)
			}
			mode.Prefixes = append(mode.Prefixes, bytes.Clone(args[0]))
		case option == "REDIRECT":
			return mode, resp.ReplyError("ERR REDIRECT is not supported: use RESP3, which needs none")
		default:
			return mode, errSyntax
		}
	}
	return mode, nil
}

func (c *Client) startTracking(mode tracking.Mode) error {
	const switched = "ERR You can't switch %s before disabling tracking for this client, and then re-enabling it with a different mode."
	old := c.tracking
	switch {
	case !c.out.RESP3:
		return errTrackingNeedsRESP3
	case len(mode.Prefixes) > 0 && !mode.Broadcast:
		return resp.ReplyError("ERR PREFIX option requires BCAST mode to be enabled")
	case old.on && old.Broadcast != mode.Broadcast:
		return resp.Errorf(switched, "BCAST mode on/off")
	case mode.Broadcast && (mode.OptIn || mode.OptOut):
		return resp.ReplyError("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case mode.OptIn && mode.OptOut:
		return resp.ReplyError("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case mode.OptIn && old.OptOut || mode.OptOut && old.OptIn:
		return resp.Errorf(switched, "OPTIN/OPTOUT mode")
	}
	if mode.Broadcast && len(mode.Prefixes) == 0 {
		mode.Prefixes = [][]byte{{}}
	}
	if mode.Prefixes = slices.Concat(old.Prefixes, mode.Prefixes); len(mode.Prefixes) > maxPrefixes {
		return resp.Errorf("ERR a client can track at most %d prefixes", maxPrefixes)
	}
	if err := c.meter().Reserve(prefixBytes(mode) - prefixBytes(old.Mode)); err != nil {
		return err
	}
	c.tracking = trackingState{Mode: mode, on: true}
	c.executor.tracker.Enable(c.id, c.conn, c.share, c.user, mode)
	return nil
}

func prefixBytes(mode tracking.Mode) (size int) {
	for _, prefix := range mode.Prefixes {
		size += len(prefix) + argumentOverhead
	}
	return size
}

func (c *Client) stopTracking() {
	if c.tracking.on {
		c.share.Release(prefixBytes(c.tracking.Mode))
		c.tracking = trackingState{}
		c.executor.tracker.Disable(c.id)
	}
}

func clientCaching(c *Client, args [][]byte) error {
	switch answer := keyword(args[0]); {
	case !c.tracking.on:
		return resp.ReplyError("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN or OPTOUT mode enabled")
	case answer == "YES" && !c.tracking.OptIn:
		return resp.ReplyError("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case answer == "NO" && !c.tracking.OptOut:
		return resp.ReplyError("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	case answer != "YES" && answer != "NO":
		return errSyntax
	}
	c.tracking.caching = true
	c.out.OK()
	return nil
}

func clientTrackingInfo(c *Client, _ [][]byte) error {
	t := &c.tracking
	flags := flagNames(flag{"on", t.on}, flag{"off", !t.on}, flag{"bcast", t.Broadcast}, flag{"optin", t.OptIn}, flag{"optout", t.OptOut}, flag{"noloop", t.NoLoop})
	redirect := int64(-1)
	if t.on {
		redirect = 0
	}
	c.out.Map(3)
	c.out.String("flags")
	c.out.Strings(flags)
	c.out.String("redirect")
	c.out.Int(redirect)
	c.out.String("prefixes")
	c.out.Array(len(t.Prefixes))
	for _, prefix := range t.Prefixes {
		c.out.Bulk(prefix)
	}
	return nil
}

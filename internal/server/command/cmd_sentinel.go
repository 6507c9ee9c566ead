package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/server/resp"
)

const (
	masterName = "siftdb"

	errNoSuchMaster resp.ReplyError = "ERR No such master with that name"
)

func (s *Sentinel) commands() []command {
	const flags = longRunning | noMulti
	return []command{
		{"sentinel|get-primary-addr-by-name", 3, acl.Connection, keySpec{}, flags, s.address,
			"name", "Returns the leader's address. The name is siftdb."},
		{"sentinel|get-master-addr-by-name", 3, acl.Connection, keySpec{}, flags, s.address,
			"name", "Is the same as SENTINEL GET-PRIMARY-ADDR-BY-NAME."},
		{"sentinel|primary", 3, acl.Connection, keySpec{}, flags, named(s.master),
			"name", "Describes the leader."},
		{"sentinel|master", 3, acl.Connection, keySpec{}, flags, named(s.master),
			"name", "Is the same as SENTINEL PRIMARY."},
		{"sentinel|primaries", 2, acl.Connection, keySpec{}, flags, s.masters,
			"", "Describes the leader, in a list."},
		{"sentinel|masters", 2, acl.Connection, keySpec{}, flags, s.masters,
			"", "Is the same as SENTINEL PRIMARIES."},
		{"sentinel|replicas", 3, acl.Connection, keySpec{}, flags, named(s.replicas),
			"name", "Describes the members other than the leader."},
		{"sentinel|slaves", 3, acl.Connection, keySpec{}, flags, named(s.replicas),
			"name", "Is the same as SENTINEL REPLICAS."},
		{"sentinel|sentinels", 3, acl.Connection, keySpec{}, flags, named(s.sentinels),
			"name", "Describes the other members."},
		{"sentinel|myid", 2, acl.Connection, keySpec{}, flags, s.myID,
			"", "Returns this member's ID."},
		{"sentinel|ckquorum", 3, acl.Connection, keySpec{}, flags, named(s.checkQuorum),
			"name", "Checks that this member reaches enough voters to elect a leader."},
	}
}

// named returns the handler of a command whose only argument is the master's name.
func named(run func(*Client) error) func(*Client, [][]byte) error {
	return func(c *Client, args [][]byte) error {
		if string(args[0]) != masterName {
			return errNoSuchMaster
		}
		return run(c)
	}
}

func runID(m cluster.Status) string { return fmt.Sprintf("%040x", m.ID) }

// address waits for an election to end, so that a client's first attempt after a failure finds the new leader.
func (s *Sentinel) address(c *Client, args [][]byte) error {
	if string(args[0]) != masterName {
		c.out.NullArray()
		return nil
	}
	leader, err := s.node.ConfirmedLeader()
	host, port := hostAndPort(leader)
	c.out.Strings([]string{host, port})
	return err
}

func (s *Sentinel) describeMaster(c *Client, leader cluster.Status) {
	host, port := hostAndPort(leader)
	members := s.node.Members()
	others := fmt.Sprint(len(members) - 1)
	_, needed := quorum(members)
	c.stringMap("name", masterName, "ip", host, "port", port, "runid", runID(leader), "flags", "master", "role-reported", "master",
		"num-slaves", others, "num-other-sentinels", others, "quorum", fmt.Sprint(needed))
}

func (s *Sentinel) master(c *Client) error {
	leader, err := s.node.ConfirmedLeader()
	s.describeMaster(c, leader)
	return err
}

// masters lists nothing if there is no leader. After an error, redis-py would not ask the next node.
func (s *Sentinel) masters(c *Client, _ [][]byte) error {
	if leader, err := s.node.ConfirmedLeader(); err == nil {
		c.out.Array(1)
		s.describeMaster(c, leader)
	} else {
		c.out.Array(0)
	}
	return nil
}

func (s *Sentinel) replicas(c *Client) error {
	s.describeMembers(c, asReplica, s.executor.otherMembers(func(m cluster.Status) bool { return m.Role == cluster.Leader }))
	return nil
}

func (s *Sentinel) sentinels(c *Client) error {
	s.describeMembers(c, asSentinel, s.executor.otherMembers(func(m cluster.Status) bool { return m.Self }))
	return nil
}

// describeMembers marks a member that is down in two ways, since most clients look at the flags, but valkey-go at s-down-time.
func (s *Sentinel) describeMembers(c *Client, kind instanceKind, members []cluster.Status) {
	c.out.Array(len(members))
	for _, m := range members {
		host, port := hostAndPort(m)
		flags := flagNames(flag{"s_down", isDown(m)}, flag{string(kind), true}, flag{"disconnected", !m.Reachable})
		fields := []string{"name", kind.nameOf(m), "ip", host, "port", port, "runid", runID(m), "flags", strings.Join(flags, ",")}
		if isDown(m) {
			fields = append(fields, "s-down-time", fmt.Sprint(m.DownFor.Milliseconds()))
		}
		c.stringMap(fields...)
	}
}

func (s *Sentinel) myID(c *Client, _ [][]byte) error {
	c.out.String(runID(s.node.Self()))
	return nil
}

// quorum returns how many voters are reachable, and how many an election needs.
func quorum(members []cluster.Status) (usable, needed int) {
	voters := slices.DeleteFunc(slices.Clone(members), func(m cluster.Status) bool { return m.Learner })
	needed = len(voters)/2 + 1
	return len(slices.DeleteFunc(voters, func(m cluster.Status) bool { return !m.Reachable })), needed
}

func (s *Sentinel) checkQuorum(c *Client) error {
	usable, needed := quorum(s.node.Members())
	if usable < needed {
		return resp.Errorf("NOQUORUM %d usable Sentinels. Not enough available Sentinels to reach the specified quorum for this master. "+
			"Not enough available Sentinels to reach the majority and authorize a failover", usable)
	}
	c.out.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", usable))
	return nil
}

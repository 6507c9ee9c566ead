package command

import (
	"fmt"
	"strconv"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/cluster"
)

// raftAdmin has the commands of kvcli cluster. They are not named CLUSTER, since clients take that for Valkey's sharding.
type raftAdmin struct{ node *cluster.Node }

func (a raftAdmin) commands() []command {
	const admin, flags = acl.Admin | acl.Dangerous, longRunning | noMulti
	return []command{
		{"raft|status", 2, admin, keySpec{}, flags, a.status,
			"", "Describes each member of the cluster, as this node knows it."},
		{"raft|remove", 3, admin, keySpec{}, flags, a.remove,
			"name", "Takes a member out of the cluster."},
		{"raft|lead", 3, admin, keySpec{}, flags, a.lead,
			"name", "Makes a member the leader."},
	}
}

func (a raftAdmin) status(c *Client, _ [][]byte) error {
	members := a.node.Members()
	c.out.Array(len(members))
	for _, m := range members {
		c.stringMap("name", m.Name, "role", string(m.Role), "reachable", strconv.FormatBool(m.Reachable),
			"address", m.ClientAddress, "peer-address", m.Address, "applied", fmt.Sprint(m.Applied), "lag", fmt.Sprint(m.Lag),
			"damaged", strconv.FormatBool(m.Damaged), "full", strconv.FormatBool(m.Full))
	}
	return nil
}

func (a raftAdmin) remove(c *Client, args [][]byte) error {
	c.out.OK()
	return a.node.Remove(memberName(args[0]))
}

func (a raftAdmin) lead(c *Client, args [][]byte) error {
	c.out.OK()
	return a.node.Lead(memberName(args[0]))
}

// memberName cuts a long argument to a length that no name has.
func memberName(arg []byte) string { return string(arg[:min(len(arg), 80)]) }

package command

import (
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/siftdb/siftdb/internal/server/cluster"
)

func (e *Executor) isMaster() bool { return e.backend.Self().Role == cluster.Leader }

// otherMembers returns the members whose client address is known, except those that leaveOut selects.
func (e *Executor) otherMembers(leaveOut func(cluster.Status) bool) []cluster.Status {
	return slices.DeleteFunc(e.backend.Members(), func(m cluster.Status) bool { return m.ClientAddress == "" || leaveOut(m) })
}

func (e *Executor) connectedReplicas() []cluster.Status {
	return e.otherMembers(func(m cluster.Status) bool { return m.Self || !m.Reachable })
}

// offset returns the index of the last entry that has been applied, which stands for Valkey's offset in bytes.
func (e *Executor) offset() uint64 { return e.backend.Self().Applied }

func hostAndPort(m cluster.Status) (host, port string) {
	host, port, _ = net.SplitHostPort(m.ClientAddress) // an empty address gives empty parts
	return host, port
}

func roleCommand(c *Client, _ [][]byte) error {
	e := c.executor
	if e.isMaster() {
		replicas := e.connectedReplicas()
		c.out.Array(3)
		c.out.String("master")
		c.out.Int(int64(e.offset()))
		c.out.Array(len(replicas))
		for _, m := range replicas {
			host, port := hostAndPort(m)
			c.out.Strings([]string{host, port, fmt.Sprint(m.Applied)})
		}
		return nil
	}
	leader, known := e.backend.Leader()
	host, port := hostAndPort(leader)
	number, _ := strconv.ParseInt(port, 10, 64) // 0 if there is no leader
	c.out.Array(5)
	c.stringPair("slave", host)
	c.out.Int(number)
	state := "connect"
	if known {
		state = "connected"
	}
	c.intPair(state, int64(e.offset()))
	return nil
}

func infoReplication(c *Client, r *report) error {
	e := c.executor
	if e.isMaster() {
		replicas := e.connectedReplicas()
		field(r, "role", "master")
		field(r, "connected_slaves", len(replicas))
		for i, m := range replicas {
			host, port := hostAndPort(m)
			field(r, fmt.Sprint("slave", i), fmt.Sprintf("ip=%s,port=%s,state=online,offset=%d,lag=0", host, port, m.Applied))
		}
	} else {
		leader, known := e.backend.Leader()
		host, port := hostAndPort(leader)
		field(r, "role", "slave")
		field(r, "master_host", host)
		field(r, "master_port", port)
		if known {
			field(r, "master_link_status", "up")
		} else {
			field(r, "master_link_status", "down")
		}
		field(r, "slave_repl_offset", e.offset())
		field(r, "slave_read_only", 1)
		field(r, "connected_slaves", 0)
	}
	field(r, "master_repl_offset", e.offset())
	for _, f := range e.backend.Info() {
		field(r, f.Name, f.Value)
	}
	return nil
}

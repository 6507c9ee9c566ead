package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	retryInterval = 100 * time.Millisecond
	// foundingDelay gives a cluster that already has a member at this node's address the time to dial it.
	foundingDelay = 5 * redialInterval
)

// The initial members' stores are alike at entry 1. No log holds that entry, so a node that joins needs a checkpoint.
var firstPosition = position{Index: 1, Term: 1}

// Init makes a folder, which may hold a store, that of the only member of a new cluster. The others will dial it at config.PeerListen.
// Open never does this, since a node that has lost its disk would found a second cluster when it is started as before.
func Init(config Config) (err error) {
	n := newNode(config)
	defer func() { err = errors.Join(err, n.closeFiles()) }()
	id, err := n.readIdentity()
	if err != nil {
		return err
	}
	if id.Initial.Cluster != 0 {
		return fmt.Errorf("%s is already the folder of node %q of a cluster; serve --node runs it", config.Dir, id.Self.Name)
	}
	n.self = Member{ID: id.Self.ID, Name: config.Name, Address: config.PeerListen}
	if err := n.openAsNewcomer(id, true); err != nil {
		return err
	}
	n.unused = false
	at := firstPosition
	at.Time = n.replica.clock.Load()
	return n.enrol(at, newCluster([]Member{n.self}))
}

func newCluster(initial []Member) *membership {
	members := &membership{Version: formatVersion, Members: initial}
	members.Cluster = xxhash.Sum64(encode(members)) | 1
	return members
}

// enrol durably makes the folder a member's.
func (n *Node) enrol(at position, members *membership) error {
	if err := n.replica.start(at, members); err != nil {
		return err
	}
	return n.saveIdentity(members)
}

// becomeMember makes the node a member, unless it is one. It tries until it succeeds, is refused or is stopped.
func (n *Node) becomeMember() (err error) {
	if n.state.Load().members.Cluster != 0 {
		return nil
	}
	var members *membership
	at := firstPosition
	if n.config.Join != "" {
		members, err = n.join()
		at = position{}
	} else {
		members, err = n.bootstrap(slices.Clone(n.config.Bootstrap))
	}
	if err == nil {
		err = n.enrol(at, members)
	}
	if err != nil {
		return err
	}
	return n.resume(members)
}

func (n *Node) join() (*membership, error) {
	for {
		a, err := n.askLeader(n.ctx, n.config.Join, hello{Purpose: toJoin})
		if isRefusal(err) {
			return nil, fmt.Errorf("%s has refused this node: %w", n.config.Join, err)
		} else if err == nil && a.Members != nil {
			return a.Members, nil
		}
		n.warn("waiting to join", n.config.Join, cmp.Or[error](err, badFrame("its answer lists no members")))
		if !sleep(n.ctx, retryInterval) {
			return nil, context.Cause(n.ctx)
		}
	}
}

// bootstrap learns the IDs of all the initial members, from which each of them derives the same cluster. A majority would not do:
// two nodes with empty folders, one of them wiped, could then start again without the third, which has the data.
func (n *Node) bootstrap(initial []Member) (*membership, error) {
	var known []uint64 // the clusters of those who have finished
	for lacking := true; lacking; {
		lacking, known = false, nil
		// Each round asks them all, since any of them may refuse, or may have started again with a new ID.
		for i, member := range initial {
			if member.Name == n.self.Name {
				initial[i].ID = n.self.ID
				continue
			}
			a, err := n.ask(n.ctx, member.Address, hello{Purpose: toBootstrap, Name: member.Name, Bootstrap: n.config.Bootstrap})
			switch {
			case isRefusal(err):
				return nil, fmt.Errorf("%s has refused this node: %w", member.Address, err)
			case err != nil:
				lacking = true
				n.warn("waiting for every node in --cluster to start", member.Name, err)
			default:
				initial[i].ID, known = a.ID, append(known, a.Cluster)
			}
		}
		if lacking && !sleep(n.ctx, retryInterval) {
			return nil, context.Cause(n.ctx)
		}
	}
	if !sleep(n.ctx, foundingDelay) {
		return nil, context.Cause(n.ctx)
	}
	members := newCluster(initial)
	if slices.ContainsFunc(known, func(cluster uint64) bool { return cluster != 0 && cluster != members.Cluster }) {
		return nil, refusal("the nodes disagree on who started the cluster; start them all again with empty folders")
	}
	return members, nil
}

// answerBootstrap tells another initial member this node's ID.
func (n *Node) answerBootstrap(h *hello) (answer, error) {
	members := n.state.Load().members
	switch member, listed := members.named(h.From.Name); {
	case h.Name != n.self.Name:
		return answer{}, refusef("the node at this address is %q, not %q", n.self.Name, h.Name)
	case members.Cluster == 0 && !slices.Equal(h.Bootstrap, n.config.Bootstrap):
		return answer{}, refusal("the two nodes were not given the same --cluster")
	case members.Cluster != 0 && !listed:
		return answer{}, refusef("this cluster has no member %q; a new node needs --join", h.From.Name)
	case listed && member.ID != h.From.ID:
		return answer{}, nameTaken(member.Name)
	}
	return answer{ID: n.self.ID, Cluster: members.Cluster}, nil
}

func nameTaken(name string) error {
	return refusef("the name %q belongs to a member with another folder; if that one has lost its disk, run `kvcli cluster remove %s`, and then start it with --join", name, name)
}

// addressTaken stops the founders of a cluster that has grown since, if all of them have lost their disks.
func addressTaken(name string, dialler Member) error {
	return refusef("the cluster of node %q at %s has a member at this node's address, so this node founds no other; if that member has lost its disk, run `kvcli cluster remove %s`, and then start it with --join", dialler.Name, dialler.Address, name)
}

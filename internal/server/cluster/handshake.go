package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"
)

// A purpose says what a link is for.
type purpose string

const (
	forMessages   purpose = "messages"
	forCheckpoint purpose = "checkpoint"
	forRoom       purpose = "room"
	toBootstrap   purpose = "bootstrap"
	toJoin        purpose = "join"
	toRemove      purpose = "remove"
	toLead        purpose = "lead"
	toMend        purpose = "mend" // asks for a checkpoint, which comes on a link of its own
)

// A hello opens a link.
type hello struct {
	Version   int      `json:"version"`
	Purpose   purpose  `json:"purpose"`
	Cluster   uint64   `json:"cluster"`
	KeyID     string   `json:"key,omitempty"` // tells encryption keys apart, and is empty without one
	From      Member   `json:"from"`
	To        uint64   `json:"to,omitempty"`   // the ID of the node that is dialled, if it must be a certain one
	Name      string   `json:"name,omitempty"` // the initial member that is dialled, or the member to remove or to make the leader
	Bootstrap []Member `json:"bootstrap,omitempty"`
	Bytes     uint32   `json:"bytes,omitempty"` // of the batch that needs room
}

// An answer grants a request, unless it has an Error.
type answer struct {
	Error   string `json:"error,omitempty"`
	Final   bool   `json:"final,omitempty"`  // the error is a refusal
	Leader  string `json:"leader,omitempty"` // the address to ask instead
	Removed bool   `json:"removed,omitempty"`
	Full    bool   `json:"full,omitempty"` // there is no room for the batch

	ID      uint64      `json:"id,omitempty"`
	Cluster uint64      `json:"cluster,omitempty"`
	Members *membership `json:"members,omitempty"`
}

const errRemoved refusal = "this node has been removed from the cluster; to come back, it must join with an empty folder"

// protocolVersion is higher with a key, so that a release which compares no keys refuses this node too.
func (n *Node) protocolVersion() int {
	if n.keyID != "" {
		return formatVersion + 1
	}
	return formatVersion
}

// dial opens a link, and returns the answer to its hello. It closes the link if there is an error.
func (n *Node) dial(ctx context.Context, address string, h hello, onReport func(report)) (*link, *answer, error) {
	dialing, cancel := context.WithTimeout(ctx, silenceTimeout)
	defer cancel()
	conn, err := n.config.Network.Dial(dialing, address)
	if err != nil {
		return nil, new(answer), err
	}
	l := newLink(ctx, conn)
	l.trusted, l.onReport = true, onReport
	h.Version, h.KeyID = n.protocolVersion(), n.keyID
	h.Cluster, h.From = n.state.Load().members.Cluster, n.self
	a := new(answer)
	if err = l.send(helloFrame, encode(&h), false); err == nil {
		a, err = n.receiveAnswer(l)
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("it has closed the connection without an answer; do both nodes use TLS, or neither?")
	}
	if err != nil {
		l.close()
	}
	return l, a, err
}

func (n *Node) receiveAnswer(l *link) (*answer, error) {
	a := new(answer)
	switch err := receiveJSON(l, answerFrame, a); {
	case err != nil || a.Error == "":
		return a, err
	case a.Removed:
		n.stop(errRemoved)
		return a, errRemoved
	case a.Final:
		return a, refusal(a.Error)
	}
	return a, errors.New(a.Error)
}

// ask is dial for a link that ends with its answer.
func (n *Node) ask(ctx context.Context, address string, h hello) (*answer, error) {
	l, a, err := n.dial(ctx, address, h, nil)
	if err == nil {
		l.close()
	}
	return a, err
}

// askLeader is ask, and asks again if the answer names another node as the leader.
func (n *Node) askLeader(ctx context.Context, address string, h hello) (*answer, error) {
	a, err := n.ask(ctx, address, h)
	if a.Leader != "" {
		return n.ask(ctx, a.Leader, h)
	}
	return a, err
}

func (n *Node) accept() {
	for {
		conn, err := n.listener.Accept()
		if err == nil {
			n.tasks.Go(func() { n.serveLink(newLink(n.ctx, conn)) })
		} else if errors.Is(err, net.ErrClosed) || !sleep(n.ctx, tickInterval) {
			return
		}
	}
}

// serveLink does what an accepted link asks for, and ends it with an answer.
func (n *Node) serveLink(l *link) {
	defer l.close()
	var h hello
	var a answer
	slow := time.AfterFunc(requestTimeout, l.close)
	err := receiveJSON(l, helloFrame, &h)
	if slow.Stop(); err == nil {
		err = n.admit(&h)
	}
	admitted := err == nil
	if admitted {
		l.trusted = true
		a, err = n.serveRequest(l, &h)
	}
	if err != nil {
		a.Error, a.Final, a.Removed = err.Error(), isRefusal(err), errors.Is(err, errRemoved)
		if isBadFrame(err) || a.Final || !admitted && !errors.Is(err, io.EOF) && !errors.Is(err, errNotMember) {
			host, _, _ := net.SplitHostPort(l.conn.RemoteAddr().String())
			n.warn("refused a peer", host, err)
		}
	}
	_ = l.conn.SetWriteDeadline(time.Now().Add(silenceTimeout))
	if l.send(answerFrame, encode(&a), false) == nil {
		// Closing with unread input would reset the connection, and could destroy the answer.
		defer time.AfterFunc(silenceTimeout, l.close).Stop()
		_, _ = io.Copy(io.Discard, l.in)
	}
}

var errNotMember = errors.New("it is not a member of a cluster yet")

// admit checks a hello, before anything else of its link is read. It admits a member that
// this node has not heard of, since this node may be behind, and that one may be the leader.
func (n *Node) admit(h *hello) error {
	switch members := n.state.Load().members; {
	case h.KeyID != n.keyID:
		return refusal("the two nodes were not given the same encryption key")
	case h.Version != n.protocolVersion():
		return refusef("it speaks version %d of the protocol, not %d", n.protocolVersion(), h.Version)
	case h.From.check() != nil || h.From.ID == 0 || h.From.ID > 1<<63:
		return badFrame("a malformed hello")
	case h.Purpose == toBootstrap:
		return nil
	case h.To != 0 && h.To != n.self.ID && (h.Cluster == members.Cluster || members.Cluster == 0):
		if members.Cluster == 0 && len(n.config.Bootstrap) > 0 {
			n.stop(addressTaken(n.self.Name, h.From))
		}
		return refusef("the node at this address, %q, has another folder than the member that was dialled", n.self.Name)
	case members.Cluster == 0:
		return errNotMember
	case h.Cluster != members.Cluster && (h.Purpose != toJoin || h.Cluster != 0):
		return refusef("nodes %q and %q belong to different clusters", h.From.Name, n.self.Name)
	case slices.Contains(members.Removed, h.From.ID):
		return errRemoved
	}
	return nil
}

func (n *Node) serveRequest(l *link, h *hello) (answer, error) {
	if h.Purpose == toBootstrap {
		return n.answerBootstrap(h)
	}
	n.keepAlive(l)
	switch h.Purpose {
	case forMessages:
		return answer{}, n.receiveMessages(l, h.From)
	case forCheckpoint:
		return answer{}, n.receiveCheckpoint(l, h.From)
	case forRoom:
		return answer{Full: !n.makeRoom(uint64(min(h.Bytes, MaxBatchBytes)))}, nil
	case toMend:
		return answer{}, n.serveMending(h.From)
	case toJoin, toRemove, toLead:
		return n.changeAsLeader(h)
	}
	return answer{}, badFrame(fmt.Sprintf("a link for %.40q, which is unknown", h.Purpose))
}

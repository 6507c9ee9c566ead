package cluster

import "github.com/prometheus/client_golang/prometheus"

var (
	isLeaderMetric  = describe("is_leader", "1 if this node is the leader.")
	hasLeaderMetric = describe("has_leader", "1 if this node knows of a leader.")
	termMetric      = describe("term", "The node's term, which rises with each election.")
	appliedMetric   = describe("applied_index", "The index of the last entry that this node has applied.")
	logMetric       = describe("log_bytes", "Size of the entries in this node's Raft log.")
	damagedMetric   = describe("damaged", "1 if this node has found damage in its store, and has not mended it yet.")
	fullMetric      = describe("disk_full", "1 if this node's disk is too full for writes that add data.")
	roleMetric      = describe("member_role", "1 for each member's role, as this node knows it.", "member", "role")
	reachableMetric = describe("member_reachable", "1 if this node and the member have lately heard each other.", "member")
	lagMetric       = describe("member_lag_entries", "Entries that the member has yet to apply.", "member")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("siftdb_cluster_"+name, help, labels, nil)
}

// Collect sends the node's metrics, as a prometheus.Collector does.
func (n *Node) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value uint64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	oneIf := map[bool]uint64{true: 1}
	s := n.state.Load()
	gauge(isLeaderMetric, oneIf[s.leader == n.self.ID])
	gauge(hasLeaderMetric, oneIf[s.leader != 0])
	gauge(termMetric, s.term)
	gauge(appliedMetric, s.applied.Index)
	gauge(logMetric, n.LogBytes())
	gauge(damagedMetric, oneIf[n.isDamaged()])
	gauge(fullMetric, oneIf[n.room.full.Load()])
	for _, m := range n.Members() {
		gauge(roleMetric, 1, m.Name, string(m.Role))
		gauge(reachableMetric, oneIf[m.Reachable], m.Name)
		gauge(lagMetric, m.Lag, m.Name)
	}
}

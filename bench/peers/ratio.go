package main

import (
	"fmt"
	"math"
	"strings"
)

const (
	subject        = "siftdb" // its other setups, whose names start with its own, are not peers
	unfinishedMark = "†"
	partialMark    = "‡"
)

// A contest is a column of ratios: one setup of siftdb against the best of some peers.
type contest struct {
	title, ours string
	admits      func(peer engine) bool
}

// With Bloom filters, siftdb is compared only with LSM stores that have Bloom filters too.
var contests = []contest{
	{"Against the best LSM", subject, func(e engine) bool { return !e.btree && !strings.HasSuffix(e.name, "-ribbon") }},
	{"With Ribbon", subject + "-ribbon", func(e engine) bool { return !e.btree }},
	{"Against the best B-tree", subject, func(e engine) bool { return e.btree }},
}

// A ratio is siftdb's result on one row, relative to the best peer's.
type ratio struct {
	best  string  // the best peer's name, or empty if there is nothing to compare
	value float64 // above 1 if siftdb is better
	mark  string
}

// ratio holds a contest on one row. Bytes grow with the work that was done, so they are compared only
// among runs that finished. Speeds are compared among all, with a mark.
func (r *results) ratio(t *table, row row, c contest) (least ratio) {
	own, ok := t.median(c.ours, row.name)
	if !ok || row.unit >= note || row.unit == byteCount && t.unfinished(c.ours) {
		return least
	}
	for _, peer := range r.engines {
		theirs, ok := t.median(peer.name, row.name)
		if !ok || strings.HasPrefix(peer.name, subject) || !c.admits(peer) {
			continue
		}
		if row.unit == byteCount && t.unfinished(peer.name) {
			least.mark = partialMark
			continue
		}
		value := theirs / own
		if theirs == own { // this includes 0/0, when neither wastes a read
			value = 1
		} else if row.unit == speedup || row.unit == perSecond {
			value = own / theirs
		}
		if least.best == "" || value < least.value {
			least.best, least.value = peer.name, value
		}
	}
	if t.unfinished(c.ours) || t.unfinished(least.best) {
		least.mark = unfinishedMark
	}
	return least
}

// times formats the ratio. It rounds down, so that it never overstates siftdb's result.
func (r ratio) times() string { return fmt.Sprintf("%.2f×", math.Floor(r.value*100)/100) }

func (r ratio) String() string {
	if r.best == "" {
		return noFigure
	}
	return r.times() + " " + r.best + r.mark
}

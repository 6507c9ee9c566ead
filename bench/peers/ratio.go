package main

import (
	"fmt"
	"math"
	"strings"
)

const (
	subject        = "siftdb" // its other setups, whose names start with its own, are not peers
	unfinishedMark = "†"
)

// A contest is a column of ratios: siftdb against the best peer of one kind.
type contest struct {
	title string
	btree bool
}

var (
	againstLSM    = contest{"Against the best LSM", false}
	againstBTrees = contest{"Against the best B-tree", true}
)

// A ratio is siftdb's result on one row, relative to the best peer's.
type ratio struct {
	best  string  // the best peer's name, or empty if there is nothing to compare
	value float64 // above 1 if siftdb is better
	mark  string
}

// ratio holds a contest on one row. Bytes grow with the work that was done, so they are compared only
// if every run finished. Speeds are compared anyway, with a mark.
func (r *results) ratio(t *table, row row, c contest) (least ratio) {
	own, ok := t.median(subject, row.name)
	if !ok || row.unit >= note {
		return ratio{}
	}
	for _, peer := range r.engines {
		if row.unit == byteCount && t.unfinished(peer.name) {
			return ratio{}
		}
		theirs, ok := t.median(peer.name, row.name)
		if !ok || strings.HasPrefix(peer.name, subject) || peer.btree != c.btree {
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
	if t.unfinished(subject) || t.unfinished(least.best) {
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

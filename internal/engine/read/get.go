package read

import (
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/cpu"
	"github.com/siftdb/siftdb/internal/engine/tree"
	"github.com/siftdb/siftdb/sstable"
)

// A Lookup holds the parameters and the result of one Get.
type Lookup struct {
	State
	WantValue bool
	InPlace   bool    // a value for which Value has no room is not read, and WantValue is then cleared
	Trace     *[]Step // if not nil, gains a step for each memtable and run visited

	Outcome Outcome
	// These are set only if the Outcome is Found.
	Value     []byte // if WantValue, the value is appended to it
	Size      int
	Expires   bool
	Expiry    int64
	Separated SeparatedValue

	foundSeq uint64 // of the newest version, live or not, or 0 if there is none
	stripe   cpu.Stripe
}

// A Step is what a lookup did in one memtable or run.
type Step struct {
	Level      int         // -1 for a memtable
	Table      *tree.Table // nil for a memtable, and may be for a run that does not span the key
	OutOfRange bool
	Searched   bool // no filter ruled the key out
	Cached     bool // the block came from the cache
	Present    bool // the key is there
}

func (l *Lookup) trace(s Step) {
	if l.Trace != nil {
		*l.Trace = append(*l.Trace, s)
	}
}

func (l *Lookup) traceMiss(run *tree.Run) {
	if l.Trace != nil {
		step := Step{Level: run.Level, OutOfRange: true}
		if run.Level == 0 && len(run.Tables) == 1 {
			step.Table = run.Tables[0]
		}
		l.trace(step)
	}
}

// Get looks key up. It pins nothing: while it is in the tree's Lookups, nothing that it finds is freed.
func Get(t *tree.Tree, key []byte, l *Lookup) error {
	l.stripe = cpu.CurrentStripe()
	reader := t.Lookups.Enter(l.stripe)
	defer reader.Leave()
	hash := keys.Hash(key)
	if l.ownVersion() != nil {
		return getPinned(t, key, hash, l)
	}
	for {
		v := t.Current()
		if v == nil {
			return base.ErrClosed
		}
		l.loadSeq(v)
		hadTime := !l.Time.IsZero()
		err := version{v}.get(key, hash, l)
		// A Get reads the clock late, since most values have no expiry. So if it finds
		// an expired one, it must have seen every write that came before that reading.
		mayHaveMissedWrite := err == nil && l.Outcome == Expired && !hadTime && (l.Seq != v.Committed.Load() || t.Current() != v)
		if !mayHaveMissedWrite {
			return err
		}
		l.clearResult()
	}
}

func (l *Lookup) clearResult() {
	l.Outcome, l.foundSeq, l.Separated.File = Absent, 0, nil
	if l.Trace != nil {
		*l.Trace = nil
	}
}

// getPinned is Get for a follower's snapshot, which has a version of its own.
func getPinned(t *tree.Tree, key []byte, hash uint64, l *Lookup) error {
	v, err := pinForRead(t, &l.State)
	if err != nil {
		return err
	}
	defer v.Unpin()
	return version{v}.get(key, hash, l)
}

// runsAtOnce is how many runs' filters a lookup prefetches together.
const runsAtOnce = 8

func (v version) get(key []byte, hash uint64, l *Lookup) error {
	err := v.search(key, hash, l)
	if err == nil && v.LostEntries() != nil {
		err = v.checkLookup(key, l)
	}
	if err != nil {
		l.Outcome = Absent
		return v.NoteDamage(err)
	}
	return nil
}

func (v version) search(key []byte, hash uint64, l *Lookup) error {
	if done, err := v.searchMemory(key, hash, l); done {
		return err
	}
	for first := 0; first < len(v.Runs); first += runsAtOnce {
		var candidates [runsAtOnce]*tree.Table
		runs := v.Runs[first:min(first+runsAtOnce, len(v.Runs))]
		for i := len(runs) - 1; i >= 0; i-- { // the largest filter first: it is least likely to be in a CPU cache
			if t := runs[i].Find(key); t != nil {
				candidates[i] = t
				t.Sections.PrefetchFilter(hash)
			}
		}
		for i, t := range candidates[:len(runs)] {
			if t == nil {
				l.traceMiss(&runs[i])
				continue
			}
			maybe, err := v.mayContain(t, hash)
			if err != nil {
				return err
			}
			if !maybe {
				v.Tree.Counters[l.stripe].FilterSkips[runs[i].Level].Add(1)
				l.trace(Step{Level: runs[i].Level, Table: t})
			} else if done, err := v.searchTable(runs[i].Level, t, key, l); done || err != nil {
				if err == nil && l.WantValue && l.Separated.File != nil {
					l.Value, _, err = v.appendSeparated(l.Value, key, &l.Separated, l)
				}
				return err
			}
		}
	}
	return nil
}

// searchMemory looks in a transaction's own writes and in the memtables, newest
// first. It reports whether that ends the lookup.
func (v version) searchMemory(key []byte, hash uint64, l *Lookup) (done bool, err error) {
	var newest entry.Version
	if l.TxWrites != nil && l.TxWrites.MayContain(hash) && l.TxWrites.GetAt(key, l.TxSeq, &newest) {
		return true, v.setResult(key, &newest, l)
	}
	for _, m := range slices.Backward(v.Memtables) {
		searched := m.BaseSeq() < l.Seq && m.MayContain(hash)
		present := searched && m.GetAt(key, l.Seq, &newest)
		l.trace(Step{Level: -1, Searched: searched, Present: present})
		if present {
			return true, v.setResult(key, &newest, l)
		}
	}
	return false, nil
}

// mayContain asks t's filter, unless filters are off.
func (v version) mayContain(t *tree.Table, hash uint64) (bool, error) {
	if v.Tree.NoFilters {
		return t.Keys > 0, nil
	}
	return t.Sections.MayContain(hash)
}

func (v version) searchTable(level int, t *tree.Table, key []byte, l *Lookup) (done bool, err error) {
	number, err := t.Sections.Locate(key)
	if err != nil {
		return false, err
	}
	var handle sstable.BlockHandle
	if err := v.getBlock(t, number, &handle, l); err != nil {
		return false, v.checkBlockError(err, key, l)
	}
	defer handle.Release()
	return v.searchBlock(level, t, &handle, key, l)
}

func (v version) getBlock(t *tree.Table, number int, handle *sstable.BlockHandle, l *Lookup) error {
	if err := handle.Open(t.Reader, number, l.stripe); err != nil {
		return err
	}
	if c := &v.Tree.Counters[l.stripe]; handle.Cached() {
		c.CacheHits.Add(1)
	} else {
		c.BlockReads.Add(1)
	}
	return nil
}

func (v version) searchBlock(level int, t *tree.Table, handle *sstable.BlockHandle, key []byte, l *Lookup) (done bool, err error) {
	var newest entry.Version
	hasKey, visible, err := handle.Get(key, l.Seq, &newest)
	l.trace(Step{Level: level, Table: t, Searched: true, Cached: handle.Cached(), Present: hasKey})
	if !hasKey && v.Tree.Filtered(t) {
		v.Tree.Counters[l.stripe].FalsePositives[level].Add(1)
	}
	if !visible {
		return false, err
	}
	err = v.describeResult(key, &newest, l)
	switch s := &l.Separated; {
	case l.Outcome != Found:
	case newest.Separated: // it is read once the block has been released
		s.table, s.block = t, handle.Number()
		s.File, err = v.ValueFileOf(&newest, &s.handle)
	case !l.WantValue:
	case l.Value == nil && handle.MayKeep(newest.Value): // nothing else will use the memory of this large value
		l.Value = newest.Value
	default:
		l.Value = append(l.Value, newest.Value...)
	}
	return true, err
}

// setResult fills in l's result from the newest version of key that l can see.
func (v version) setResult(key []byte, newest *entry.Version, l *Lookup) error {
	err := v.describeResult(key, newest, l)
	if l.Outcome == Found && l.WantValue {
		l.Value = append(l.Value, newest.Value...)
	}
	return err
}

// describeResult is setResult without the value.
func (v version) describeResult(key []byte, newest *entry.Version, l *Lookup) (err error) {
	l.foundSeq = newest.Seq
	if l.Outcome, err = v.outcome(key, newest, &l.State); l.Outcome == Found {
		l.Size, l.Expires, l.Expiry = newest.Len(), newest.Kind == entry.Expiring, newest.Expiry
		l.WantValue = l.WantValue && (!l.InPlace || l.Size <= cap(l.Value)-len(l.Value))
	}
	return err
}

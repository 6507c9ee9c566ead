package harness

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/siftdb/siftdb"
)

// A Feature is something that a random workload is meant to reach.
type Feature int

// The features.
const (
	Eviction Feature = iota
	BloomSkip
	RibbonTable
	PrefixSkip
	RangeSkip
	Ingestion
	Encryption // of a plain store
	KeyChange
	LargeValueRead
	Expiry
	Transaction
	SnapshotRead
	FollowerRead
	WatchedCommit
	BackupUpdate
	RefusedWrite
	ReserveLoan
	features
)

var featureNames = [features]string{
	Eviction: "evictions", BloomSkip: "Bloom skips", RibbonTable: "Ribbon tables", PrefixSkip: "prefix skips", RangeSkip: "range skips",
	Ingestion: "ingestions", Encryption: "stores encrypted", KeyChange: "keys changed", LargeValueRead: "large values read",
	Expiry: "expiries", Transaction: "transactions", SnapshotRead: "snapshot reads", FollowerRead: "follower reads",
	WatchedCommit: "commits watched", BackupUpdate: "backups updated", RefusedWrite: "writes refused", ReserveLoan: "loans of the reserve",
}

// Coverage counts how often workloads have reached each feature. It is safe for concurrent use.
type Coverage struct{ counts [features]atomic.Uint64 }

// Reach counts f once.
func (c *Coverage) Reach(f Feature) { c.counts[f].Add(1) }

// Rekeyed counts a Rekey of a store that had the EncryptionKey with this number.
func (c *Coverage) Rekeyed(from int) {
	if from == 0 {
		c.Reach(Encryption)
	} else {
		c.Reach(KeyChange)
	}
}

// AddStats counts what the last Stats of a store show.
func (c *Coverage) AddStats(s siftdb.Stats) {
	c.counts[PrefixSkip].Add(s.PrefixSkips)
	c.counts[RangeSkip].Add(s.RangeSkips)
	c.counts[LargeValueRead].Add(s.ValueReads)
	if s.FilterKind == siftdb.Bloom {
		c.counts[BloomSkip].Add(s.FilterSkips)
	}
	for _, level := range s.Levels {
		c.counts[RibbonTable].Add(uint64(level.RibbonTables))
	}
}

// LookForEviction calls read a few times, and counts an eviction if the indexes of db shrink although its tables stay,
// or if none is left of those that it has just used. It must run in fake time.
func (c *Coverage) LookForEviction(db *siftdb.DB, read func()) {
	synctest.Wait()
	before := db.Stats()
	for range 10 {
		read()
		synctest.Wait()
		after := db.Stats()
		dropped := after.Memory.Indexes < before.Memory.Indexes || after.Memory.Indexes == 0 && after.BlockReads > before.BlockReads
		if dropped && after.Memory.Limit > 0 && after.Compactions == before.Compactions {
			c.Reach(Eviction)
		}
		before = after
	}
}

// Logger returns a logger from which c learns of the loans of a store's reserve.
func (c *Coverage) Logger() *slog.Logger { return slog.New(loanCounter{slog.DiscardHandler, c}) }

type loanCounter struct {
	slog.Handler
	coverage *Coverage
}

func (loanCounter) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelWarn }

func (l loanCounter) Handle(_ context.Context, record slog.Record) error {
	if strings.Contains(record.Message, "using its reserve") {
		l.coverage.Reach(ReserveLoan)
	}
	return nil
}

// String lists the counts.
func (c *Coverage) String() string {
	var parts []string
	for f, name := range featureNames {
		parts = append(parts, fmt.Sprint(c.counts[f].Load(), " ", name))
	}
	return strings.Join(parts, ", ")
}

// complete reports whether every feature has been reached.
func (c *Coverage) complete() bool {
	for f := range features {
		if c.counts[f].Load() == 0 {
			return false
		}
	}
	return true
}

// RunSeeds runs test with the seeds from 1 to count, and with later ones until every feature has been reached. What
// a seed reaches depends on the order of goroutines, so the test fails for a missed feature only after many more.
func (c *Coverage) RunSeeds(t *testing.T, count int, test func(t *testing.T, seed uint64)) {
	const extraSeeds = 100
	started, ran := 0, 0
	for !t.Failed() && (started < count || started < count+extraSeeds && !c.complete()) {
		started++
		t.Run(fmt.Sprint("seed=", started), func(t *testing.T) {
			ran++
			test(t, uint64(started))
		})
	}
	t.Log(c)
	if ran == started && !t.Failed() { // the flag -run may select some seeds
		assert.True(t, c.complete(), "a feature was never reached")
	}
}

package siftdb

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"slices"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/memory"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/internal/engine/recovery"
	"github.com/siftdb/siftdb/vfs"
)

// Options configures Open. The zero value is safe, and has filters on.
type Options struct {
	Durability Durability
	// ReadOnly changes nothing in the folder, and shares it with other
	// readers, though not with a writer.
	ReadOnly bool
	// Follow is ReadOnly beside a writer, which may be in another process. It takes no lock on the store, and
	// needs only read permission. The store catches up by itself; see DB.Refresh. A follower keeps
	// every table and value file open, and fails with syscall.EMFILE if they are too many.
	Follow bool
	// KeepChanges is how many bytes of past commits to keep for Watch, at least. Zero
	// is what the store last used, or else none. Negative is none.
	KeepChanges int64
	// MustExist fails with ErrNotStore rather than create a store.
	MustExist bool
	// MemoryLimit, unless zero, bounds the bytes of memtables, the cache, filters, indexes and background work together, as
	// the system counts them. It is 16 MiB at least. A store that runs short is slower, and never fails for that. The limit leaves
	// out a shared Cache, batches, results, a transaction's reads and writes, what open iterators pin, a write or a value above
	// a quarter of it, values of megabytes that LargeValueSize keeps in tables, and the logs that a store replays if it may not write.
	MemoryLimit int64
	// MemtableSize is the bytes of writes that make one flush to level 0; up
	// to 1 GiB. The default is 16 MiB, or a 16th of MemoryLimit if that is less. Table and level sizes follow it.
	MemtableSize int64
	// CacheSize is the most bytes of data blocks to keep in memory. The default is
	// 64 MiB, or with a MemoryLimit whatever the other parts leave. A negative size means no cache.
	CacheSize int64
	// Cache, unless nil, is shared by the stores that are given it, in place of CacheSize.
	Cache *Cache
	// Filter, if nil, is what the store last used, or else the defaults.
	// Otherwise all of its fields replace what the store last used.
	Filter *FilterOptions
	// Compression is for new tables. Zero is what the store last used, or else Snappy.
	Compression Compression
	// LargeValueSize is the length from which values stay out of tables, in value files that
	// compaction need not copy. Zero is what the store last used, or else 4 KiB. Negative is never.
	LargeValueSize int
	// MaxOpenFiles bounds the tables and value files that are open for reading at once. The stores
	// that leave it zero share a quarter of the process's limit, but a follower may take three quarters.
	MaxOpenFiles int
	// EncryptionKey, unless nil, is 32 random bytes, which are copied. A new store is encrypted if it is
	// given one, and then opens only with it. See DB.Rekey. JSON leaves it out, and so does package fmt,
	// unless the Options are in an unexported field. So clear the slice after Open.
	EncryptionKey []byte `json:"-"`
	// FS, if nil, is the operating system's. With vfs.NewMem the store is in memory.
	FS vfs.FS
	// Logger receives messages about flushes, compactions, recovery and errors. Nil is silent.
	Logger *slog.Logger
}

// FilterOptions configures the tables' filters.
type FilterOptions struct {
	// Disabled makes lookups and scans ask no filter, and new tables get none, for this Open only.
	Disabled bool
	// BitsPerKey is the mean over the whole store, up to 64. The default is 10.
	BitsPerKey float64
	// Uniform gives every table the same bits a key, instead of more where
	// they save more reads.
	Uniform bool
	// Prefix also filters the scans that lie within one prefix.
	Prefix PrefixRule
	// RangeBitsPerKey, up to 64 and beside BitsPerKey, also filters the scans and seeks of any narrow
	// range. With 16 and keys such as ids or times, about 0.2% of empty ranges pass. Zero means no range filters.
	RangeBitsPerKey float64
	// Kind is for new tables. The others keep their filters until they are compacted.
	// A very small table gets a Bloom filter in any case, which is better at that size.
	Kind FilterKind
}

// FilterKind is a design of filter. A store may hold tables of each.
type FilterKind int

// The kinds of filter.
const (
	Bloom  FilterKind = iota // the default
	Ribbon                   // fewer false positives from the same bits; costs more to build
)

func filterKind(isRibbon bool) FilterKind {
	if isRibbon {
		return Ribbon
	}
	return Bloom
}

// Durability says what a write survives once it has returned.
type Durability int

// The levels of durability. At each, a crash leaves a prefix of the writes.
const (
	Synced   Durability = iota // survives a power cut
	Written                    // survives the death of the process
	Buffered                   // survives the death of the process, except for about the last 10 ms of writes
)

// Compression is a way to compress tables. A store may hold tables of each.
type Compression int

// The kinds of compression.
const (
	Snappy        = Compression(page.Snappy) // fast
	Zstd          = Compression(page.Zstd)   // smaller
	NoCompression = Compression(page.NoCompression)
)

var (
	filterKindNames  = []string{Bloom: "bloom", Ribbon: "ribbon"}
	durabilityNames  = []string{Synced: "synced", Written: "written", Buffered: "buffered"}
	compressionNames = []string{0: "default", Snappy: "snappy", Zstd: "zstd", NoCompression: "none"}
)

// String returns "bloom" or "ribbon".
func (k FilterKind) String() string { return nameOf(k, filterKindNames) }

// MarshalText returns what String does.
func (k FilterKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads what String returns.
func (k *FilterKind) UnmarshalText(text []byte) error { return parseName(k, text, filterKindNames) }

// String returns "synced", "written" or "buffered".
func (d Durability) String() string { return nameOf(d, durabilityNames) }

// MarshalText returns what String does.
func (d Durability) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what String returns.
func (d *Durability) UnmarshalText(text []byte) error { return parseName(d, text, durabilityNames) }

func (d Durability) valid() bool { return Synced <= d && d <= Buffered }

// String returns "snappy", "zstd", "none" or, for zero, "default".
func (c Compression) String() string { return nameOf(c, compressionNames) }

// MarshalText returns what String does.
func (c Compression) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText reads what String returns.
func (c *Compression) UnmarshalText(text []byte) error { return parseName(c, text, compressionNames) }

func nameOf[T FilterKind | Durability | Compression](value T, names []string) string {
	if value < 0 || int(value) >= len(names) {
		return fmt.Sprint(int(value))
	}
	return names[value]
}

func parseName[T FilterKind | Durability | Compression](value *T, text []byte, names []string) error {
	i := slices.Index(names, string(text))
	if i < 0 {
		return fmt.Errorf("%q is none of %q", text, names)
	}
	*value = T(i)
	return nil
}

// complete returns a checked copy of o, which may be nil, with the defaults filled in.
func (o *Options) complete() (Options, error) {
	c := *cmp.Or(o, &Options{})
	filter := cmp.Or(c.Filter, &FilterOptions{})
	var problem string
	switch {
	case !c.Durability.valid():
		problem = "Durability is unknown"
	case c.Compression < 0 || c.Compression > NoCompression:
		problem = "Compression is unknown"
	case c.MemtableSize < 0 || c.MemtableSize > MaxBatchSize:
		problem = "MemtableSize must be between 0 and 1 GiB"
	case c.Cache == nil && c.CacheSize > math.MaxInt:
		problem = "CacheSize is more than this machine can address"
	case c.MemoryLimit != 0 && !c.fits(c.MemoryLimit):
		problem = fmt.Sprintf("MemoryLimit is %d, and must be at least %d MiB with these options", c.MemoryLimit, memory.LeastMebibytes(c.fits))
	case c.MaxOpenFiles < 0:
		problem = "MaxOpenFiles is negative"
	case !(filter.BitsPerKey >= 0 && filter.BitsPerKey <= base.MaxBitsPerKey):
		problem = "BitsPerKey must be between 0 and 64"
	case !(filter.RangeBitsPerKey >= 0 && filter.RangeBitsPerKey <= base.MaxBitsPerKey):
		problem = "RangeBitsPerKey must be between 0 and 64"
	case filter.Kind < Bloom || filter.Kind > Ribbon:
		problem = "the filter's Kind is unknown"
	case !filter.Prefix.rule.Valid():
		problem = "a prefix rule's count must be between 1 and 65536"
	}
	if problem != "" {
		return c, fmt.Errorf("siftdb: bad options: %s", problem)
	}
	c.MemtableSize = max(memory.MemtableBytes(c.MemtableSize, c.MemoryLimit), 1<<10)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.FS == nil {
		c.FS = vfs.OS()
	}
	return c, nil
}

func (o *Options) filtersOff() bool { return o.Filter != nil && o.Filter.Disabled }

// settings returns the settings to store in the manifest, given those that are there.
func (o *Options) settings(s manifest.Settings) manifest.Settings {
	s.Compression = cmp.Or(page.Compression(o.Compression), s.Compression)
	if s.LargeValueSize = min(cmp.Or(o.LargeValueSize, s.LargeValueSize), manifest.NeverLarge); s.LargeValueSize < 0 {
		s.LargeValueSize = manifest.NeverLarge
	}
	if f := o.Filter; f != nil && !f.Disabled {
		s.BitsPerKey, s.Uniform, s.PrefixRule = cmp.Or(f.BitsPerKey, base.DefaultBitsPerKey), f.Uniform, f.Prefix.rule
		s.Ribbon = f.Kind == Ribbon
		s.RangeBitsPerKey = math.Abs(f.RangeBitsPerKey) // a manifest cannot hold -0
	}
	return s
}

func (o *Options) access() recovery.Access {
	switch {
	case o.Follow:
		return recovery.Follow
	case o.ReadOnly:
		return recovery.Read
	case o.MustExist:
		return recovery.Write
	}
	return recovery.Create
}

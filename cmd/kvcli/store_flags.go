package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/cli/memlimit"
	"github.com/siftdb/siftdb/internal/engine/folder"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/vfs"
)

// storeFlags holds the flags that become the store's Options.
type storeFlags struct {
	set      *pflag.FlagSet
	options  siftdb.Options
	filter   siftdb.FilterOptions
	keyFile  string
	lockWait time.Duration
	verbose  bool

	keyLoaded bool // keyFile has been read, so a nil key in options is meant
}

func (s *storeFlags) define() *pflag.FlagSet {
	s.options.MemtableSize, s.options.CacheSize = 16<<20, 64<<20
	s.filter.BitsPerKey = 10
	s.set = pflag.NewFlagSet("store", pflag.ContinueOnError)
	s.set.SortFlags = false
	s.set.Var(textFlag{&s.options.Durability}, "durability", "`LEVEL`: synced (the default), written or buffered")
	s.set.Var(textFlag{&s.options.Compression}, "compression", "`CODEC` for new tables: snappy, zstd or none")
	s.set.Var(textFlag{&s.filter.Kind}, "filter-kind", "`KIND` of filter for new tables: bloom or ribbon")
	s.set.Var((*bitsFlag)(&s.filter.BitsPerKey), "bits-per-key", "the filters' budget, in `BITS` per key")
	s.set.BoolVar(&s.filter.Uniform, "uniform", false, "give every table's filter the same bits per key")
	s.set.Var(textFlag{&s.filter.Prefix}, "prefix-rule", "`RULE` to filter prefix scans: fixed:8, through:/:2")
	s.set.Var(optionalBitsFlag{(*bitsFlag)(&s.filter.RangeBitsPerKey)}, "range-bits-per-key", "`BITS` per key to filter scans: try 16; 0 is none")
	s.set.BoolVar(&s.filter.Disabled, "no-filter", false, "neither read nor write filters, for this command only")
	s.set.Var((*largeValueFlag)(&s.options.LargeValueSize), "large-value-size", "`SIZE` from which values stay out of tables, or never")
	s.set.Var((*sizeFlag)(&s.options.KeepChanges), "keep-changes", "`SIZE` of past changes to keep for watch, or 0")
	s.set.Lookup("keep-changes").DefValue = "" // it is as last used
	s.set.Var((*sizeFlag)(&s.options.MemoryLimit), "memory-limit", "`SIZE` of all the store's memory, from 16MiB; it also lowers the default of GOGC to 50")
	s.set.Lookup("memory-limit").DefValue = "" // there is none
	s.set.Var((*sizeFlag)(&s.options.MemtableSize), "memtable-size", "`SIZE` of the memtable")
	s.set.Var((*sizeFlag)(&s.options.CacheSize), "cache-size", "`SIZE` of the block cache, or 0")
	s.set.IntVar(&s.options.MaxOpenFiles, "max-open-files", 0, "keep at most `N` files open")
	s.set.StringVar(&s.keyFile, keyFileFlag, "", "`FILE` with the key; also $KVCLI_ENCRYPTION_KEY_FILE")
	s.set.DurationVar(&s.lockWait, "lock-wait", 2*time.Second, "`TIME` to wait for a store in use")
	s.set.BoolVar(&s.verbose, "verbose", false, "log recovery, flushes and compactions")
	return s.set
}

// ignoreIn makes each of the commands call warnOfIgnored.
func (s *storeFlags) ignoreIn(commands []*cobra.Command) {
	for _, cmd := range commands {
		cmd.PreRun = func(*cobra.Command, []string) { s.warnOfIgnored(cmd) }
	}
}

// warnOfIgnored warns of each store flag that was given, except those named. It is
// for commands that do not open the user's store.
func (s *storeFlags) warnOfIgnored(cmd *cobra.Command, except ...string) {
	s.set.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && !slices.Contains(except, flag.Name) {
			fmt.Fprintf(cmd.ErrOrStderr(), "kvcli: --%s has no effect on %s\n", flag.Name, cmd.Name())
		}
	})
}

// optionsFor returns the options with which to open the store in dir. With a memory
// limit it also lowers GOGC for the whole process, unless the environment sets that.
func (s *storeFlags) optionsFor(cmd *cobra.Command, dir string, mode access) (*siftdb.Options, error) {
	if err := s.loadKey(cmd); err != nil {
		return nil, err
	}
	options := s.options
	if options.MemoryLimit > 0 && os.Getenv("GOGC") == "" {
		// docs/operations.md tells users to leave 24 MiB beyond the limit for Go's runtime.
		// kvcli's own code takes half of that, so its heap must grow less between collections.
		debug.SetGCPercent(50)
	}
	options.ReadOnly, options.Follow, options.MustExist = mode <= followOnly, mode <= followOnly, mode != changeOrCreate
	if s.set.Changed("keep-changes") && options.KeepChanges == 0 {
		options.KeepChanges = -1
	}
	options.MemtableSize, options.CacheSize = s.givenSizes()
	if slices.ContainsFunc([]string{"filter-kind", "bits-per-key", "uniform", "prefix-rule", "range-bits-per-key", "no-filter"}, s.set.Changed) {
		options.Filter = s.filterFor(dir)
	}
	if s.verbose {
		options.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	return &options, nil
}

// givenSizes returns the sizes for the store's options. Those that no flag has set are 0, so that they follow --memory-limit.
func (s *storeFlags) givenSizes() (memtable, cache int64) {
	if s.set.Changed("memtable-size") {
		memtable = s.options.MemtableSize
	}
	if s.set.Changed("cache-size") {
		cache = cmp.Or(s.options.CacheSize, -1)
	}
	return memtable, cache
}

// memoryForData returns how much memory is left for a command's input once the
// store has its limit, or else its block cache and two memtables. It leaves at least
// half, because the store takes that memory only as it needs it.
func (s *storeFlags) memoryForData(memory memlimit.Limit) int64 {
	store := cmp.Or(s.options.MemoryLimit, s.options.CacheSize+2*s.options.MemtableSize)
	return max(memory.Available-store, memory.Available/2)
}

// filterFor returns the filter settings saved in the store in dir, with the given
// flags applied on top. Options.Filter replaces all the saved settings at once,
// but each flag should change only its own.
func (s *storeFlags) filterFor(dir string) *siftdb.FilterOptions {
	filter := s.filter
	if found, err := folder.Abs(dir); err == nil {
		dir = found
	}
	state, _, err := manifest.Load(layout.Folder{FS: vfs.OS(), Dir: dir}.WithKey(s.key()))
	if err != nil {
		return &filter // The store is new, or Open will report what is wrong with it.
	}
	if !s.set.Changed("filter-kind") && state.Settings.Ribbon {
		filter.Kind = siftdb.Ribbon
	}
	if !s.set.Changed("bits-per-key") {
		filter.BitsPerKey = state.Settings.BitsPerKey
	}
	if !s.set.Changed("range-bits-per-key") {
		filter.RangeBitsPerKey = state.Settings.RangeBitsPerKey
	}
	if !s.set.Changed("uniform") {
		filter.Uniform = state.Settings.Uniform
	}
	if !s.set.Changed("prefix-rule") {
		switch rule := state.Settings.PrefixRule; rule.Kind {
		case keys.Fixed:
			filter.Prefix = siftdb.FixedPrefix(rule.N)
		case keys.Through:
			filter.Prefix = siftdb.PrefixThrough(rule.Separator, rule.N)
		}
	}
	return &filter
}

// Package siftdb is an embedded, ordered key-value store.
//
// A write goes to a log and a memtable, and later into sorted tables that are
// merged in the background. Each table has a Bloom or Ribbon filter, so a Get skips
// the tables that lack its key without reading them. [FilterOptions] can do the same for scans.
//
// Start with [Open], [DB.Put], [DB.Get] and [DB.Scan]. By default each write
// waits for the disk, so load many keys through a [Batch], a [Loader] or [DB.Ingest].
// [DB.Snapshot] gives a fixed state to read, [DB.Update] a serializable transaction, and [DB.Bucket]
// keys of their own. Beside a running store, [Options.Follow] reads, [DB.Watch] follows the changes,
// and [DB.Backup] keeps a copy.
//
// After any crash the store opens and holds a prefix of its commits, each batch
// whole, including every write that [Durability] or [DB.Sync] promised to keep.
// Damage to a file gives [ErrCorrupt], never a wrong answer.
package siftdb

package store

import (
	"github.com/siftdb/siftdb/internal/test/harness"
)

// These are short names for what the tests use of the harness.
const (
	backupDir = harness.BackupDir
	dir       = harness.Dir
	syncTime  = harness.SyncTime
)

type (
	countingFS = harness.CountingFS
	site       = harness.Site
)

var (
	absent            = harness.Absent
	ascending         = harness.Ascending
	backUp            = harness.BackUp
	catchUp           = harness.CatchUp
	filesOf           = harness.FilesOf
	flipByte          = harness.FlipByte
	folderBytes       = harness.FolderBytes
	heapInUse         = harness.HeapInUse
	idle              = harness.Idle
	key               = harness.Key
	load              = harness.Load
	named             = harness.Named
	open              = harness.Open
	openAt            = harness.OpenAt
	openWithSlowSyncs = harness.OpenWithSlowSyncs
	put               = harness.Put
	refresh           = harness.Refresh
	requireAbsent     = harness.RequireAbsent
	requireValue      = harness.RequireValue
	scanKeys          = harness.ScanKeys
	settle            = harness.Settle
	shuffled          = harness.Shuffled
	span              = harness.Span
	start             = harness.Start
	tableCount        = harness.TableCount
	value             = harness.Value
	within            = harness.Within
)

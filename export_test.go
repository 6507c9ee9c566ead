package siftdb

// MemoryStats is Stats().Memory, for a test that runs while the log is locked.
func (db *DB) MemoryStats() MemoryStats { return db.memoryStats() }

// FilterRoom returns how much of the memory limit the filters may take.
func (db *DB) FilterRoom() uint64 { return db.tree.Memory.FilterRoom() }

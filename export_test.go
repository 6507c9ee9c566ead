package siftdb

// MemoryStats is Stats().Memory, for a test that runs while the log is locked.
func (db *DB) MemoryStats() MemoryStats { return db.memoryStats() }

package main

import (
	"fmt"

	"github.com/siftdb/siftdb/internal/base/memory"
)

// memoryShares divides a server's --memory-limit.
type memoryShares struct{ clients, raftLog, store int64 }

// sharesOf gives clients a quarter of limit, unless they have a limit of their own, and a member's Raft log an eighth.
func (f *serveFlags) sharesOf(limit int64, clientsAreSet bool) memoryShares {
	s := memoryShares{clients: limit / 4}
	if clientsAreSet {
		s.clients = f.config.Limits.ClientMemory
	}
	if f.node.config.Name != "" {
		s.raftLog = max(limit/8, memory.LeastLimit)
	}
	s.store = limit - s.clients - s.raftLog
	return s
}

// shareMemory takes the clients' memory and the Raft log's out of --memory-limit, and leaves the rest for the store.
func (f *serveFlags) shareMemory(store *storeFlags, clientsAreSet bool) error {
	limit := store.options.MemoryLimit
	if limit == 0 {
		return nil
	}
	memtable, cache := store.givenSizes()
	fits := func(limit int64) bool { return memory.Fits(f.sharesOf(limit, clientsAreSet).store, memtable, cache) }
	if !fits(limit) {
		return fmt.Errorf("--memory-limit must be at least %dMiB for a server with these flags", memory.LeastMebibytes(fits))
	}
	s := f.sharesOf(limit, clientsAreSet)
	f.config.Limits.ClientMemory, f.node.config.LogMemoryLimit, store.options.MemoryLimit = s.clients, s.raftLog, s.store
	return nil
}

package read

import "time"

const (
	// deviceReadTime is the time from which a read is taken to have reached the device.
	// Only then is it worth a further system call for each read to ask for the rest ahead.
	deviceReadTime = 20 * time.Microsecond
	// readaheadCount bounds how many reads are asked for at once.
	readaheadCount = 1024
)

// A readahead watches a list of reads that are made one by one. Once one is slow, it has the
// following ones started, which the device then does side by side. Goroutines would hardly
// overlap them, since a short read keeps its goroutine's processor.
type readahead struct {
	began   time.Time
	last    time.Duration // when the last read ended
	started int           // the reads before this one have been made or started
}

func newReadahead() readahead { return readahead{began: time.Now()} }

// due is for after a read from a file. Of count reads, those before next have been made.
// It returns the end of the reads, from next on, that the caller should start now.
func (r *readahead) due(next, count int) (end int) {
	now := time.Since(r.began)
	slow := now-r.last >= deviceReadTime
	r.last = now
	if !slow || next < r.started {
		return next
	}
	r.started = min(next+readaheadCount, count)
	return r.started
}

package logformat

import "time"

// A Sync is what a log's writer reports of one request to sync.
type Sync struct {
	Length  int64 // of the log that is now synced, unless the request has failed
	Made    bool  // a call to the file system was needed
	Took    time.Duration
	Padding int64 // how many zeros were first written ahead of the records
}

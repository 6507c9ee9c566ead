package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// childVariable names, in the environment of a child process, the kind of store that it is to read.
const childVariable = "MIGRATE_CHILD_READS"

// A message is what a child tells its parent: a record, an omission, or the end.
type message struct {
	Bucket     string
	Key, Value []byte
	Expiry     time.Time

	Omitted string

	IsLast bool
	Error  string // only in the last message
}

// inChild returns a source that reads this kind of store in a process of its own. On a damaged store the
// other libraries may panic in any goroutine, fault on a mapped file or exit, and no caller can recover from that.
func inChild(kind string) source {
	return func(path string, put func(record) error, omit func(string)) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		var stderr bytes.Buffer
		child := exec.Command(self, path)
		child.Env, child.Stderr = append(os.Environ(), childVariable+"="+kind), &stderr
		messages, err := child.StdoutPipe()
		if err == nil {
			err = child.Start()
		}
		if err != nil {
			return err
		}
		err = receive(messages, put, omit)
		_ = messages.Close() // a child that is still writing ends
		exitErr := child.Wait()
		if errors.Is(err, errNoEnd) {
			cause, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n")
			return fmt.Errorf("%s stopped while reading %s, which may be damaged: %s", kind, path, cmp.Or(cause, fmt.Sprint(exitErr)))
		}
		return err
	}
}

var errNoEnd = errors.New("the messages have no end")

func receive(messages io.Reader, put func(record) error, omit func(string)) error {
	decoder := gob.NewDecoder(messages)
	for {
		var m message
		switch {
		case decoder.Decode(&m) != nil:
			return errNoEnd
		case m.IsLast && m.Error != "":
			return errors.New(m.Error)
		case m.IsLast:
			return nil
		case m.Omitted != "":
			omit(m.Omitted)
		default:
			if err := put(record{m.Bucket, m.Key, m.Value, m.Expiry}); err != nil {
				return err
			}
		}
	}
}

// exitIfChild does a child's work and exits, if inChild has started this process.
func exitIfChild() {
	read := sources[os.Getenv(childVariable)]
	if read == nil {
		return
	}
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	encoder := gob.NewEncoder(out)
	put := func(r record) error {
		if why := r.obstacle(); why != "" {
			return encoder.Encode(message{Omitted: fmt.Sprintf("%s, because %s", r, why)})
		}
		return encoder.Encode(message{Bucket: r.bucket, Key: r.key, Value: r.value, Expiry: r.expiry})
	}
	omit := func(what string) { _ = encoder.Encode(message{Omitted: what}) } // out remembers an error
	last := message{IsLast: true}
	if err := read(os.Args[1], put, omit); err != nil {
		last.Error = err.Error()
	}
	if encoder.Encode(last) != nil || out.Flush() != nil {
		os.Exit(2)
	}
	os.Exit(0)
}

package resident

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"

	"github.com/siftdb/siftdb"
)

type shape struct {
	name                 string
	keyBytes, valueBytes int
	deletesRanges        bool // that lie between the keys
}

var shapes = []shape{
	{"short keys", 16, 100, false},
	{"long keys", 4000, 100, false},
	{"large values", 16, 256 << 10, false},
	{"range deletions", 16, 4000, true},
}

var steps = []struct {
	name string
	run  func(store) error
}{
	{"load", store.loadAndCrash},
	{"recovery and mixed work", store.mix},
	{"lookups", store.lookUp},
	{"Verify and Backup", store.verifyAndBackUp},
	{"follower", store.follow},
	{"Compact", store.compact},
	{"Ingest", store.ingest},
}

const goroutines = 8

// A store has the even-numbered keys up to twice its count.
type store struct {
	shape
	dir   string
	count uint64
}

func (s store) open(opts siftdb.Options) (*siftdb.DB, error) {
	opts.MemoryLimit, opts.Durability = int64(*limit)<<20, siftdb.Buffered
	return siftdb.Open(filepath.Join(s.dir, "store"), &opts)
}

func (s store) use(opts siftdb.Options, work func(*siftdb.DB) error) error {
	db, err := s.open(opts)
	if err != nil {
		return err
	}
	return errors.Join(work(db), db.Close())
}

// A client makes keys and values in buffers that it reuses, so that nearly all memory is the store's.
type client struct {
	store
	key, value, got []byte
}

func (s store) client() *client {
	return &client{store: s, key: make([]byte, s.keyBytes), value: make([]byte, s.valueBytes)}
}

// pair returns key i, which lies anywhere among the others, and a value that compresses by half.
func (c *client) pair(i uint64) (key, value []byte) {
	random := rand.NewPCG(i, 1)
	for _, b := range [][]byte{c.key, c.value[:len(c.value)/2]} {
		for ; len(b) >= 8; b = b[8:] {
			binary.BigEndian.PutUint64(b, random.Uint64())
		}
	}
	return c.key, c.value
}

func (c *client) put(db *siftdb.DB, i uint64) error {
	if c.deletesRanges {
		absent, _ := c.pair(2*i + 1)
		if err := db.DeleteRange(siftdb.Prefix(absent)); err != nil {
			return err
		}
	}
	return db.Put(c.pair(2 * i))
}

func (c *client) get(db *siftdb.DB, i uint64) (err error) {
	key, want := c.pair(2 * i)
	if c.got, err = db.AppendValue(c.got[:0], key); err == nil && !bytes.Equal(c.got, want) {
		return fmt.Errorf("key %d has a wrong value", i)
	}
	return err
}

// together shares the numbers below count among several goroutines.
func (s store) together(count uint64, do func(c *client, i uint64) error) error {
	var all sync.WaitGroup
	errs := make([]error, goroutines)
	for g := range errs {
		all.Go(func() {
			c := s.client()
			for i := uint64(g); i < count && errs[g] == nil; i += goroutines {
				errs[g] = do(c, i)
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

func (s store) loadAndCrash() error {
	db, err := s.open(siftdb.Options{})
	if err != nil {
		return err
	}
	return errors.Join(s.together(s.count, func(c *client, i uint64) error { return c.put(db, i) }), db.Sync())
}

func (s store) mix() error {
	return s.use(siftdb.Options{}, func(db *siftdb.DB) error {
		err := s.together(min(s.count/8, 500_000), func(c *client, _ uint64) error {
			return errors.Join(c.put(db, rand.N(s.count)), c.get(db, rand.N(s.count)))
		})
		return errors.Join(err, db.Settle(context.Background()))
	})
}

func (s store) lookUp() error {
	return s.use(siftdb.Options{}, func(db *siftdb.DB) error {
		count, before := min(s.count/64, 200_000), procNumber("io", "syscr")
		err := s.together(count, func(c *client, _ uint64) error {
			key, _ := c.pair(2*rand.N(s.count) + 1)
			if has, err := db.Has(key); has || err != nil {
				return errors.Join(errors.New("an absent key is not reported as absent"), err)
			}
			return nil
		})
		fmt.Fprintf(os.Stderr, "%.3f reads for each absent key, of %d keys\n", float64(procNumber("io", "syscr")-before)/float64(count), s.count)
		return errors.Join(err, s.together(count, func(c *client, _ uint64) error { return c.get(db, rand.N(s.count)) }))
	})
}

func (s store) verifyAndBackUp() error {
	return s.use(siftdb.Options{}, func(db *siftdb.DB) error {
		backup := filepath.Join(s.dir, "backup")
		_, err := db.Backup(context.Background(), backup)
		return errors.Join(err, db.Verify(context.Background()), os.RemoveAll(backup))
	})
}

func (s store) follow() error {
	return s.use(siftdb.Options{Follow: true}, func(db *siftdb.DB) error {
		var found uint64
		err := db.Scan(siftdb.Range{}, func(_, _ []byte) error { found++; return nil })
		if err == nil && found != s.count {
			return fmt.Errorf("a scan finds %d of %d keys", found, s.count)
		}
		return errors.Join(err, s.together(min(s.count/64, 200_000), func(c *client, _ uint64) error { return c.get(db, rand.N(s.count)) }))
	})
}

func (s store) compact() error {
	return s.use(siftdb.Options{}, func(db *siftdb.DB) error { return db.Compact(context.Background(), siftdb.Range{}) })
}

func (s store) ingest() error {
	return s.use(siftdb.Options{}, func(db *siftdb.DB) error {
		return db.Ingest(context.Background(), func(in *siftdb.Ingestion) (err error) {
			c, bucket := s.client(), in.Bucket("ingested")
			for i := uint64(0); i < s.count && err == nil; i++ {
				err = bucket.Put(c.pair(i))
			}
			return err
		})
	})
}

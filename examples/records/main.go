// Records stores articles by id, with a secondary index by author and year, and
// pages through that index in both directions. Package ordered encodes the keys,
// so that they sort as their fields do: year 9 is before year 10, and no
// author's keys start with another's.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"rsc.io/ordered"

	"github.com/siftdb/siftdb"
)

// The bucket byID holds the articles as JSON. The values in byAuthor are keys of byID.
const byID, byAuthor = "articles", "articles by author"

type article struct {
	ID     int64
	Author string
	Year   int
	Title  string
}

// indexKey ends with the id, so that an author can have two articles in one year.
func (a article) indexKey() []byte { return ordered.Encode(a.Author, a.Year, a.ID) }

// load reads from the store's articles, a snapshot's or a transaction's.
func load(articles siftdb.Reader, key []byte) (a article, err error) {
	text, err := articles.Get(key)
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	return a, err
}

// remove deletes an article and its index entry. It is no error if there is none.
func remove(tx *siftdb.Tx, id int64) error {
	key := ordered.Encode(id)
	old, err := load(tx.Bucket(byID), key)
	if errors.Is(err, siftdb.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(tx.Bucket(byID).Delete(key), tx.Bucket(byAuthor).Delete(old.indexKey()))
}

// save adds or replaces an article. The transaction keeps the index in step with it.
func save(ctx context.Context, db *siftdb.DB, a article) error {
	text, err := json.Marshal(a)
	if err != nil {
		return err
	}
	key := ordered.Encode(a.ID)
	return db.Update(ctx, func(tx *siftdb.Tx) error {
		if err := remove(tx, a.ID); err != nil {
			return err
		}
		return errors.Join(tx.Bucket(byID).Put(key, text), tx.Bucket(byAuthor).Put(a.indexKey(), key))
	})
}

type direction int

const (
	forward direction = iota
	backward
)

// A page's articles are oldest first. Its cursors are index keys, so they stay
// valid whatever is saved or removed before the next request.
type page struct {
	articles    []article
	first, last []byte
	more        bool // Another page lies in the direction of the request.
}

// list returns up to size of an author's articles that follow or precede cursor.
// With no cursor it returns the first page, or the last if it goes backward.
func list(db *siftdb.DB, author string, cursor []byte, d direction, size int) (p page, err error) {
	snapshot := db.Snapshot() // The index and the articles must be read at the same moment.
	defer snapshot.Close()
	index, all := snapshot.Bucket(byAuthor), siftdb.Prefix(ordered.Encode(author))
	scan, span := index.Scan, all.After(cursor)
	if d == backward {
		scan, span = index.ScanBackward, all.Before(cursor)
	}
	err = scan(span, func(indexKey, key []byte) error {
		p.more = len(p.articles) == size
		if p.more {
			return siftdb.SkipAll
		}
		p.last = bytes.Clone(indexKey)
		if p.first == nil {
			p.first = p.last
		}
		a, err := load(snapshot.Bucket(byID), key)
		p.articles = append(p.articles, a)
		return err
	})
	if d == backward {
		slices.Reverse(p.articles)
		p.first, p.last = p.last, p.first
	}
	return p, err
}

func run(ctx context.Context, dir string) (err error) {
	db, err := siftdb.Open(dir, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	for i, title := range []string{"Logs", "Tables", "Filters", "Levels", "Caches"} {
		if err := save(ctx, db, article{int64(i + 1), "ada", 2020 - i, title}); err != nil {
			return err
		}
	}
	p := page{more: true}
	for p.more {
		if p, err = list(db, "ada", p.last, forward, 2); err != nil {
			return err
		}
		fmt.Println("next:", p.articles)
	}
	if p, err = list(db, "ada", p.first, backward, 2); err != nil {
		return err
	}
	fmt.Println("previous:", p.articles)
	return nil
}

func main() {
	dir, err := os.MkdirTemp("", "records")
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(run(context.Background(), dir), os.RemoveAll(dir)); err != nil {
		log.Fatal(err)
	}
}

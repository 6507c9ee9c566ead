package format

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"
)

// A pair is the value and the expiry that a key should have.
type pair struct {
	value  string
	expiry int64 // in Unix milliseconds, or 0 for none
}

// contents describes what a golden store should hold.
type contents struct {
	pairs    map[string]pair
	keys     []string // the keys to look up, both present and absent
	prefixes []string // the prefixes to scan, which together cover every key
}

const encryptedStore = "encrypted-killed"

// keyOf returns the encryption key of the store in dir, or nil.
func keyOf(dir string) []byte {
	if filepath.Base(dir) == encryptedStore {
		return []byte("the golden store's 32 byte key..")
	}
	return nil
}

// contentsOf returns what the golden store with the given name should hold.
func contentsOf(name string) contents {
	if strings.HasPrefix(name, "v1-") {
		return letterContents()
	}
	if name == "v2-closed" || name == ribbonStore {
		return ribbonContents()
	}
	return fruitContents()
}

// fruitContents returns what writeStores leaves in a store.
func fruitContents() contents {
	c := contents{
		pairs:    map[string]pair{longestKey: {}},
		keys:     []string{longestKey},
		prefixes: []string{"fruit/", "fruit/0", "fruit/1", "fruit/2"},
	}
	for i := range 300 {
		c.keys = append(c.keys, string(fruit(i)))
	}
	for step, codec := range []string{"zstd", "snappy", "plain"} {
		for i := 0; i < 290; i += step + 1 {
			c.pairs[string(fruit(i))] = pair{value: text(codec)}
		}
	}
	for _, from := range []int{0, 100} {
		c.pairs[string(fruit(from))] = pair{}
		c.pairs[string(fruit(from+3))] = pair{"expires", future.UnixMilli()}
		delete(c.pairs, string(fruit(from+6)))
		for i := from + 9; i < from+20; i++ {
			delete(c.pairs, string(fruit(i)))
		}
	}
	return c
}

// letterContents returns what v1-closed and v1-killed hold. Their keys run from
// "a/00" to "f/15". They have a table of each codec, one of them without
// filters, and a log of six commits.
func letterContents() contents {
	c := contents{pairs: map[string]pair{}, prefixes: []string{"a/", "b/", "c/", "d/", "e/", "f/"}}
	for i := range 96 {
		c.keys = append(c.keys, fmt.Sprintf("%s%02d", c.prefixes[i/16], i%16))
	}
	for i := 0; i < len(c.keys); i += 3 {
		c.pairs[c.keys[i]] = pair{value: strings.Repeat(fmt.Sprint("base ", i, " "), 20)}
	}
	for _, deleted := range []int{3, 6, 9, 15, 30, 36, 39, 63, 66, 69} {
		delete(c.pairs, c.keys[deleted])
	}
	for _, expired := range []int{21, 93} {
		delete(c.pairs, c.keys[expired])
	}
	for i, value := range map[int]string{0: "logged", 4: "", 12: "back again", 33: "last", 60: "third"} {
		c.pairs[c.keys[i]] = pair{value: value}
	}
	for _, i := range []int{18, 90} {
		c.pairs[c.keys[i]] = pair{"until 2999", time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()}
	}
	return c
}

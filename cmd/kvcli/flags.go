package main

import (
	"encoding"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/cli/textfile"
	"github.com/siftdb/siftdb/internal/text/escape"
)

// A textFlag is a flag whose value parses itself with UnmarshalText.
type textFlag struct{ value encoding.TextUnmarshaler }

func (f textFlag) Set(text string) error { return f.value.UnmarshalText([]byte(text)) }
func (f textFlag) String() string        { return "" }
func (f textFlag) Type() string          { return "text" }

// inputFlags holds the flags of the commands that read a user's text files.
type inputFlags struct {
	encoding textfile.Encoding
	trim     bool
}

// define adds the flags to cmd. The unit is what --trim applies to.
func (f *inputFlags) define(cmd *cobra.Command, unit string) {
	cmd.Flags().Var(textFlag{&f.encoding}, "encoding", "the input's encoding, `NAME`, such as windows-1252 (default: UTF-8)")
	cmd.Flags().BoolVar(&f.trim, "trim", false, "ignore white space around each "+unit)
	completeWith(cmd, "encoding", "utf-8", "utf-16le", "windows-1250", "windows-1251", "windows-1252", "macintosh", "shift_jis", "gbk", "big5", "euc-kr")
}

// A sizeFlag is a number of bytes, such as 4096, 64MiB or 1GB.
type sizeFlag int64

func (f *sizeFlag) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 || strings.Contains(text, ",") { // ParseBytes would read 1,5GB as 15GB.
		return errors.New("want a size such as 4096, 64MiB or 1.5GB")
	}
	*f = sizeFlag(size)
	return nil
}

func (f *sizeFlag) String() string { return humanize.IBytes(uint64(*f)) }
func (f *sizeFlag) Type() string   { return "size" }

// A largeValueFlag is Options.LargeValueSize. It refuses zero, which the store reads as "as last used".
type largeValueFlag int

func (f *largeValueFlag) Set(text string) error {
	var size sizeFlag
	switch {
	case text == "never":
		*f = -1
	case size.Set(text) != nil || size == 0:
		return errors.New("want a size above 0, such as 4096 or 64KiB, or never")
	default:
		*f = largeValueFlag(min(size, math.MaxInt32))
	}
	return nil
}

func (f *largeValueFlag) String() string { return "" }
func (f *largeValueFlag) Type() string   { return "size" }

// A bitsFlag is a filter budget in bits per key. It refuses zero, because the
// store reads zero as "use the default".
type bitsFlag float64

func (f *bitsFlag) Set(text string) error {
	bits, err := strconv.ParseFloat(text, 64)
	if err != nil || !(bits > 0 && bits <= base.MaxBitsPerKey) {
		return fmt.Errorf("want a number above 0 and up to %d; for no filters use --no-filter", base.MaxBitsPerKey)
	}
	*f = bitsFlag(bits)
	return nil
}

func (f *bitsFlag) String() string { return fmt.Sprint(float64(*f)) }
func (f *bitsFlag) Type() string   { return "bits" }

// An optionalBitsFlag is a bitsFlag that may also be 0.
type optionalBitsFlag struct{ *bitsFlag }

func (f optionalBitsFlag) Set(text string) error {
	if text == "0" {
		*f.bitsFlag = 0
	} else if f.bitsFlag.Set(text) != nil {
		return fmt.Errorf("want a number from 0 to %d", base.MaxBitsPerKey)
	}
	return nil
}

// A ttlFlag is a positive duration. Unlike time.ParseDuration, it accepts days, as in 7d.
type ttlFlag time.Duration

func (f *ttlFlag) Set(text string) error {
	const day = 24 * time.Hour
	if count, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseFloat(count, 64); err == nil {
			text = fmt.Sprintf("%fh", days*day.Hours())
		}
	}
	ttl, err := time.ParseDuration(text)
	if err != nil || ttl <= 0 {
		return errors.New("want a positive time with a unit, such as 90s, 1h30m or 7d")
	}
	*f = ttlFlag(ttl)
	return nil
}

func (f *ttlFlag) String() string { return "" }
func (f *ttlFlag) Type() string   { return "time" }

// parseBytes returns the bytes of a key or value from the command line.
func (g *globals) parseBytes(text string) ([]byte, error) {
	if !g.hex {
		return []byte(text), nil
	}
	data, err := hex.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("%.40q is not pairs of hexadecimal digits, as --hex needs", text)
	}
	return data, nil
}

// parseKeyBytes is like parseBytes, but also applies --escaped. It is for keys and
// the bounds of ranges.
func (g *globals) parseKeyBytes(text string) ([]byte, error) {
	if g.hex {
		return g.parseBytes(text)
	}
	return g.unescape(text)
}

// parseKey calls parseKeyBytes and checks the store's limits on keys, so that a bad
// key is refused before a store is created.
func (g *globals) parseKey(text string) ([]byte, error) {
	key, err := g.parseKeyBytes(text)
	limit := siftdb.MaxKeySize - len(g.storedKey(nil))
	switch {
	case err != nil:
		return nil, err
	case len(key) == 0:
		return nil, errors.New("the key is empty")
	case len(key) > limit:
		return nil, fmt.Errorf("the key is too large: %d bytes, and the limit is %d", len(key), limit)
	}
	return key, nil
}

// appendPrintable appends a key or value, escaped or in hexadecimal, so that it
// contains no tab, newline or terminal control character.
func (g *globals) appendPrintable(dst, data []byte) []byte {
	if g.hex {
		return hex.AppendEncode(dst, data)
	}
	return escape.Append(dst, data)
}

package manifest

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/keys"
	"github.com/siftdb/siftdb/internal/base/page"
	"github.com/siftdb/siftdb/internal/cpu/probe"
	"github.com/siftdb/siftdb/internal/cpu/ribbon"
	"github.com/siftdb/siftdb/internal/engine/tablefile"
)

// everyField returns a state that uses each tag.
func everyField() *State {
	s := &State{
		Settings:   Settings{page.Zstd, 10, true, keys.Rule{Kind: keys.Fixed, N: 4}, true, 16, 100},
		NextNumber: 9, FlushedSeq: 70, Logs: []Log{{Number: 7, Synced: 48}, {Number: 8, Synced: 48}},
		ValueFiles: []ValueFile{{6, 900, nil, 300, page.Zstd, 100, keys.WithPrefix([]byte("a"))}},
		Clock:      []Reading{{3, 5000}, {60, 4000}},
	}
	for number, prefix := range []string{"a", "b", "c"} {
		s.Tables[number&2] = append(s.Tables[number&2], &Table{uint64(number), 100, nil, tablefile.Properties{
			Bounds: keys.WithPrefix([]byte(prefix)), Keys: 3, ExpiringKeys: uint64(number), RangeBitsPerKey: 12.5, RangeFilterBytes: 40,
			Filter:       bloom.TableShape{Lines: 1, Bloom: probe.ShapeFor(10)},
			PrefixFilter: bloom.TableShape{Lines: 4, Ribbon: ribbon.Shape{Blocks: 3}},
		}})
	}
	return s
}

func bodyOf(s *State) []byte {
	sealed := s.Encode()
	return sealed[headerBytes : len(sealed)-base.ChecksumBytes]
}

func decodeBody(v uint32, body []byte) (*State, error) {
	header := binary.LittleEndian.AppendUint32([]byte(magic), v)
	return Decode("MANIFEST", base.AppendChecksum(slices.Concat(header, body)))
}

func TestAnUnknownFieldIsSkippedOnlyIfItIsOptional(t *testing.T) {
	withField := func(unknown tag) (*State, error) {
		field := base.AppendBytes(base.AppendUints(nil, uint64(unknown)), []byte("from a later release"))
		return decodeBody(version, slices.Concat(field, bodyOf(everyField())))
	}
	s, err := withField(firstOptionalTag)
	require.NoError(t, err)
	require.Equal(t, everyField(), s)

	_, err = withField(firstOptionalTag - 1)
	require.ErrorIs(t, err, base.ErrVersion)
	require.NotErrorIs(t, err, base.ErrCorrupt)
}

// The input is given a valid header and checksum, so that it reaches the decoder.
func FuzzDecode(f *testing.F) {
	f.Add(uint8(version-1), bodyOf(everyField()))
	f.Add(uint8(1), slices.Concat(Defaults.append(nil), []byte{9, 70, 1, 7, 48, 0}))
	f.Fuzz(func(t *testing.T, v uint8, body []byte) {
		s, err := decodeBody(uint32(v%version)+1, body)
		if err != nil {
			if !errors.Is(err, base.ErrVersion) {
				require.ErrorIs(t, err, base.ErrCorrupt)
			}
			return
		}
		require.Less(t, len(s.Logs)+len(slices.Concat(s.Tables[:]...)), len(body))
		again, err := Decode("MANIFEST", s.Encode())
		require.NoError(t, err)
		s.StaleHistory = false
		require.Equal(t, s, again)
	})
}

package mark

import (
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base"
	"github.com/siftdb/siftdb/internal/base/entry"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/engine/manifest"
	"github.com/siftdb/siftdb/vfs"
)

var sample = Mark{Epoch: 1, Count: 2, Log: manifest.Log{Number: 3, Synced: 300}, Durable: 5, Acknowledged: 6, Failed: true, Clock: []manifest.Reading{{Seq: 7, Time: 8}}}

func TestASlotHasTheseBytes(t *testing.T) {
	slot := sample.encode(nil)
	require.Len(t, slot, 512)
	require.Equal(t, hex.EncodeToString([]byte("siftmrk\n"))+"01000000"+"0a"+"010203ac020506010708"+"00", hex.EncodeToString(slot[:24]))
	got, err := decode("MARK", slot, nil)
	require.NoError(t, err)
	require.Equal(t, &sample, got)
}

func TestTheLargestMarkFitsItsSlot(t *testing.T) {
	m := Mark{
		Epoch: math.MaxUint64, Count: math.MaxUint64, Log: manifest.Log{Number: math.MaxUint64, Synced: math.MaxInt64},
		Durable: entry.MaxSeq, Acknowledged: entry.MaxSeq, Clock: slices.Repeat([]manifest.Reading{{Seq: entry.MaxSeq, Time: -1}}, 100),
	}
	got, err := decode("MARK", m.encode(nil), nil)
	require.NoError(t, err)
	m.Clock = m.Clock[:maxReadings]
	require.Equal(t, &m, got)
}

func TestAPowerCutNeverTakesBackAMarkThatWasSynced(t *testing.T) {
	disk := vfs.NewMem()
	folder := layout.Folder{FS: disk, Dir: "/"}
	require.NoError(t, errors.Join(Create(folder, Mark{}), folder.Sync()))
	w, err := OpenWriter(folder, func(int) {})
	require.NoError(t, err)
	defer w.Close()

	var written, synced uint64
	next := func() Mark {
		written++
		return Mark{Durable: written}
	}
	for step := range 60 {
		switch step % 6 {
		case 2:
			require.NoError(t, w.WriteSynced(next))
			synced = written
		case 4:
			disk.Intercept(func(call vfs.Call) error {
				if call.Op == vfs.OpSync {
					return syscall.EIO
				}
				return nil
			})
			require.ErrorIs(t, w.WriteSynced(next), syscall.EIO)
			disk.Intercept(nil)
		default:
			require.NoError(t, w.Write(next))
		}
		for seed := range uint64(20) {
			m, err := Load(layout.Folder{FS: disk.AfterPowerCut(seed), Dir: "/"})
			require.NoError(t, err)
			require.GreaterOrEqual(t, m.Durable, synced)
		}
	}
}

// The input is given a valid header and checksum, so that it reaches the decoder.
func FuzzDecode(f *testing.F) {
	f.Add(sample.encode(nil)[headerBytes:24])
	f.Fuzz(func(t *testing.T, body []byte) {
		slot := make([]byte, slotBytes-base.ChecksumBytes)
		copy(slot, slices.Concat(sample.encode(nil)[:headerBytes], body))
		m, err := decode("MARK", base.AppendChecksum(slot), nil)
		if err != nil {
			require.ErrorIs(t, err, base.ErrCorrupt)
			return
		}
		again, err := decode("MARK", m.encode(nil), nil)
		require.NoError(t, err)
		m.Clock = m.Clock[:min(len(m.Clock), maxReadings)]
		require.Equal(t, m, again)
	})
}

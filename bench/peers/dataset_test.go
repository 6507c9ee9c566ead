package main

import (
	"bytes"
	"slices"
	"testing"

	"github.com/golang/snappy"
	"github.com/stretchr/testify/require"
)

func TestAbsentKeysLieBetweenPresentOnes(t *testing.T) {
	for shape, size := range map[string]int{shapeShort: 16, shapePrefixed: 64} {
		d := newDataset(dataSpec{Keys: 5000, ValueSize: 100, Shape: shape})
		var previous []byte
		start, end := d.newKey(), d.newKey()
		for i := range d.Keys {
			present, absent := d.newKey(), d.newKey()
			d.setKey(present, i)
			d.setAbsentKey(absent, i)
			require.Len(t, present, size)
			require.Negative(t, bytes.Compare(previous, present))
			require.Negative(t, bytes.Compare(present, absent))
			require.True(t, d.isKey(present, d.newKey(), i))
			require.False(t, d.isKey(absent, d.newKey(), i))
			d.setEmptyRange(start, end, i)
			require.True(t, slices.IsSortedFunc([][]byte{present, start, absent, end}, bytes.Compare))
			require.NotEqual(t, present, start)
			previous = end
		}
	}
}

func TestRandomLoadVisitsEachKeyOnceInNoOrder(t *testing.T) {
	for _, keys := range []uint64{1000, 4096, 4097} {
		d := newDataset(dataSpec{Keys: keys, ValueSize: 100, Order: orderRandom})
		var order []uint64
		rises := 0
		for n := range keys {
			order = append(order, d.loaded(n))
			if n > 0 && order[n] > order[n-1] {
				rises++
			}
		}
		require.InEpsilon(t, keys/2, rises, 0.1)
		slices.Sort(order)
		for n := range keys {
			require.Equal(t, n, order[n])
		}
	}
}

func TestValuesCompressByHalfWithinABlock(t *testing.T) {
	for _, size := range []int{100, 1 << 10, 64 << 10} {
		d := newDataset(dataSpec{Keys: 1000, ValueSize: size})
		var values []byte
		for i := range uint64(200) {
			value := d.newValue()
			d.setValue(value, i, 0)
			values = append(values, value...)
		}
		for _, block := range []int{4 << 10, 16 << 10} {
			ratio := float64(len(snappy.Encode(nil, values[:block]))) / float64(block)
			require.InDelta(t, 0.53, ratio, 0.05, "values of %d bytes, blocks of %d", size, block)
		}
	}
}

// BenchmarkHarness times what the harness adds to each operation.
func BenchmarkHarness(b *testing.B) {
	d := newDataset(dataSpec{Keys: 3_000_000, ValueSize: 100})
	s := &idleStore{}
	c := newClient(d, s, 0)
	key, value := d.newKey(), d.newValue()
	d.setKey(key, 7)
	d.setValue(value, 7, 0)
	run := func(name string, op operation) {
		b.Run(name, func(b *testing.B) { require.NoError(b, repeat(uint64(b.N), op)) })
	}
	run("absent", c.getAnyAbsent)
	run("put", func() error { c.draws++; return c.put(d.loaded(c.draws%(1<<21)), 0) })
	run("scanned", func() error { c.index = 7; c.checkPair(key, value); return nil })
	s.value = value
	run("present", func() error { c.draw(d.Keys); return c.getPresent(7, 0) })
}

// An idleStore does no work. It gives one answer to every lookup.
type idleStore struct {
	store
	value []byte
}

func (s *idleStore) put(_, _ []byte) error { return nil }

func (s *idleStore) getter() getFunc {
	return func(_ []byte, visit func([]byte)) error {
		if s.value != nil {
			visit(s.value)
		}
		return nil
	}
}

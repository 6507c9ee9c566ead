package memory

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARegionStaysWhileAnEarlierReaderDoes(t *testing.T) {
	for _, size := range []int{100, 1 << 20} {
		a := NewAccount(16<<20, 1<<20)
		r := a.NewRegion(Filters)
		data := r.Alloc(size)
		copy(data, bytes.Repeat([]byte{7}, size))
		reader := a.Enter()
		r.FreeLater()
		assert.Equal(t, size, bytes.Count(data, []byte{7}))
		assert.EqualValues(t, size, a.Bytes(Filters))
		reader.Leave()
		assert.Zero(t, a.Bytes(Filters))
		assert.EqualValues(t, 16<<20, a.CacheRoom())
	}
}

func TestARegionThatIsDroppedIsFreed(t *testing.T) {
	a := NewAccount(0, 0)
	a.NewRegion(Memtables).Alloc(1 << 20)
	for range 10_000 {
		if a.Bytes(Memtables) == 0 {
			return
		}
		runtime.GC()
	}
	t.Fatal("it is still counted")
}

func TestWhatIsInUseOutlastsWhatIsLoadedOnce(t *testing.T) {
	const limit, each = 1 << 20, 10_000
	owner, dropped := &Owner{Account: NewAccount(limit, 0)}, 0
	var hot Evictable[int]
	hot.Store(owner, new(1), each, func() { dropped++ })
	cold := make([]Evictable[int], 500)
	for i := range cold {
		require.NotNil(t, hot.Load())
		cold[i].Store(owner, new(i), each, func() { dropped++ })
		require.LessOrEqual(t, float64(owner.Account.Bytes(Indexes)), limit/HeapCost)
	}
	assert.Nil(t, cold[0].Load())
	assert.NotNil(t, cold[len(cold)-1].Load())

	owner.DropAll()
	assert.Equal(t, 1+len(cold), dropped)
	assert.Nil(t, hot.Load())
	assert.Zero(t, owner.Account.Bytes(Indexes))
}

func TestPartitionsGiveWayToRootsButKeepAFifthOfTheRoom(t *testing.T) {
	const each = 1000
	for roots, wanted := range map[int]int{200: 200, 1000: 280} { // 350 values fit
		owner, kept := &Owner{Account: NewAccount(1<<20, 0)}, 0
		for range roots {
			kept++
			new(Evictable[int]).Store(owner, new(1), each, func() { kept-- })
		}
		for range 1000 {
			(&Evictable[int]{IsPartition: true}).Store(owner, new(1), each, func() {})
		}
		require.InDelta(t, wanted, kept, 2)
	}
}

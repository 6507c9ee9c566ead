package grace

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/cpu"
)

func TestWithNoReaderAFunctionRunsAtOnce(t *testing.T) {
	var d Domain
	calls := 0
	for i := range 5 {
		d.Enter(0).Leave()
		d.Defer(func() { calls++ })
		require.Equal(t, i+1, calls)
		require.EqualValues(t, i+1, d.Reads())
	}
}

func TestAFunctionWaitsForEarlierReadersAndNotForLaterOnes(t *testing.T) {
	var d Domain
	for stripe := range cpu.Stripe(cpu.Stripes) {
		var freed []int
		first := d.Enter(stripe)
		d.Defer(func() { freed = append(freed, 1) })
		second := d.Enter(stripe)
		d.Defer(func() { freed = append(freed, 2) })
		d.Defer(func() { freed = append(freed, 3) })
		require.Empty(t, freed)
		require.False(t, d.Empty())

		first.Leave()
		require.Equal(t, []int{1}, freed)
		third := d.Enter(stripe)
		second.Leave()
		require.Equal(t, []int{1, 2, 3}, freed)
		require.False(t, d.Empty())
		third.Leave()
		require.True(t, d.Empty())
	}
}

func TestWaitReturnsWhenTheReaderLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d Domain
		var returned atomic.Bool
		r := d.Enter(0)
		go func() {
			d.Wait()
			returned.Store(true)
		}()
		synctest.Wait()
		require.False(t, returned.Load())
		r.Leave()
		synctest.Wait()
		require.True(t, returned.Load())
	})
}

func TestNothingIsFreedUnderAReaderAndEverythingInTheEnd(t *testing.T) {
	const writers, replacements = 2, 3000
	var d Domain
	var current atomic.Pointer[bool] // whether it is freed; the race detector also checks that
	current.Store(new(bool))
	var stop atomic.Bool
	var readers, writing sync.WaitGroup
	for stripe := range cpu.Stripe(4) {
		readers.Go(func() {
			for ok := true; ok && !stop.Load(); {
				r := d.Enter(stripe / 2)
				freed := current.Load()
				runtime.Gosched()
				ok = assert.False(t, *freed)
				r.Leave()
			}
		})
	}
	total := 0 // deferred functions run one at a time
	for range writers {
		writing.Go(func() {
			for range replacements {
				old := current.Swap(new(bool))
				d.Defer(func() {
					*old = true
					total++
				})
				runtime.Gosched()
			}
		})
	}
	writing.Wait()
	stop.Store(true)
	readers.Wait()
	assert.Equal(t, writers*replacements, total)
}

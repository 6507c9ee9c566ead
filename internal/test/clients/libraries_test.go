package clients

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/valkey-io/valkey-go"
)

const fixedSeed = "--config=bf.bloom-use-random-seed=no"

func TestGoRedis(t *testing.T) {
	for _, protocol := range []int{0, 2} { // its default, and RESP2
		ctx := t.Context()
		_, address := startServing(t, t.TempDir(), fixedSeed)
		client := redis.NewClient(&redis.Options{Addr: address, Protocol: protocol, ReadTimeout: time.Minute})
		defer client.Close()

		require.NoError(t, client.Set(ctx, "k", "1", time.Hour).Err())
		assert.InDelta(t, time.Hour, client.TTL(ctx, "k").Val(), float64(time.Minute))
		assert.ErrorIs(t, client.Get(ctx, "none").Err(), redis.Nil)

		require.NoError(t, client.BFReserveNonScaling(ctx, "small", 0.001, 2).Err())
		added, err := client.BFMAdd(ctx, "small", "a", "b", "c").Result()
		assert.Equal(t, []bool{true, true}, added[:2])
		assert.ErrorContains(t, err, "non scaling filter is full")
		assert.Equal(t, []bool{true}, client.BFInsert(ctx, "f", &redis.BFInsertOptions{Capacity: 1000, Expansion: 4}, "a").Val())
		assert.Equal(t, []bool{true, false}, client.BFMExists(ctx, "f", "a", "b").Val())
		assert.Equal(t, redis.BFInfo{Capacity: 1000, Size: 1347, Filters: 1, ItemsInserted: 1, ExpansionRate: 4}, client.BFInfo(ctx, "f").Val())

		require.NoError(t, client.Watch(ctx, func(tx *redis.Tx) error {
			_, err := tx.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
				for i := range 100 {
					pipe.Incr(ctx, fmt.Sprint("n", i))
				}
				return nil
			})
			return err
		}, "k"))
		scanned := 0
		for range client.Scan(ctx, 0, "n*", 0).Iterator().Vals(ctx) {
			scanned++
		}
		assert.Equal(t, 100, scanned)
		assert.Contains(t, client.InfoMap(ctx).Val()["Store"], "store_reads_saved")
	}
}

func TestValkeyGoCachesUntilAKeyChanges(t *testing.T) {
	ctx := t.Context()
	_, address := startServing(t, t.TempDir(), fixedSeed)
	client, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{address}})
	require.NoError(t, err)
	defer client.Close()
	exists := func() (found, cached bool) {
		result := client.DoCache(ctx, client.B().BfExists().Key("f").Item("a").Cache(), time.Hour)
		found, err := result.AsBool()
		assert.NoError(t, err)
		return found, result.IsCacheHit()
	}

	exists()
	found, cached := exists()
	assert.True(t, !found && cached)
	require.True(t, connect(t, redis.Options{Addr: address}).BFAdd(ctx, "f", "a").Val())
	assert.Eventually(t, func() bool { found, _ := exists(); return found }, time.Minute, time.Millisecond)

	require.NoError(t, client.Do(ctx, client.B().Set().Key("k").Value("v").Nx().Build()).Error())
	value, err := client.DoCache(ctx, client.B().Get().Key("k").Cache(), time.Hour).ToString()
	require.NoError(t, err)
	assert.Equal(t, "v", value)
}

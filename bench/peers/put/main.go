// Command put puts keys into an etcd or a Valkey server, and prints how many it has put in a second.
// The script bench/cluster/run starts the servers and compares their rates.
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	clients    = 50
	keys       = 100_000
	valueBytes = 100
)

// A putFunc writes one key, and waits for the server's acknowledgement.
type putFunc func(ctx context.Context, key, value []byte) error

func main() {
	etcd := flag.String("etcd", "", "`HOST:PORT` of etcd's leader")
	valkey := flag.String("valkey", "", "`HOST:PORT` of a server that speaks Valkey's protocol")
	duration := flag.Duration("for", 5*time.Second, "how long to write")
	flag.Parse()
	if (*etcd == "") == (*valkey == "") {
		log.Fatal("give either -etcd or -valkey")
	}
	var put putFunc
	if *etcd != "" {
		put = etcdPut(*etcd)
	} else {
		client := redis.NewClient(&redis.Options{Addr: *valkey, PoolSize: clients, MaxRetries: -1})
		put = func(ctx context.Context, key, value []byte) error {
			return client.Set(ctx, string(key), value, 0).Err()
		}
	}
	rate, err := measure(put, *duration)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.0f\n", rate)
}

// measure returns the puts per second of clients that each wait for one put before they send the next.
func measure(put putFunc, duration time.Duration) (float64, error) {
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	var puts atomic.Int64
	var running sync.WaitGroup
	began := time.Now()
	for range clients {
		running.Go(func() {
			for value := make([]byte, valueBytes); time.Since(began) < duration; puts.Add(1) {
				if err := put(ctx, fmt.Appendf(nil, "key:%012d", rand.IntN(keys)), value); err != nil {
					fail(err)
					return
				}
			}
		})
	}
	running.Wait()
	return float64(puts.Load()) / time.Since(began).Seconds(), context.Cause(ctx)
}

// etcdPut makes the gRPC call that etcd's own client makes. Like that one, it shares a connection among all callers.
func etcdPut(address string) putFunc {
	const keyField, valueField, prefixBytes = 1, 2, 5
	transport := &http.Transport{Protocols: new(http.Protocols), MaxConnsPerHost: 1}
	transport.Protocols.SetUnencryptedHTTP2(true)
	return func(ctx context.Context, key, value []byte) error {
		body := make([]byte, prefixBytes, 2*valueBytes)
		body = protowire.AppendBytes(protowire.AppendTag(body, keyField, protowire.BytesType), key)
		body = protowire.AppendBytes(protowire.AppendTag(body, valueField, protowire.BytesType), value)
		binary.BigEndian.PutUint32(body[1:], uint32(len(body)-prefixBytes))
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/etcdserverpb.KV/Put", bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/grpc")
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if _, err := io.Copy(io.Discard, response.Body); err != nil || response.Trailer.Get("Grpc-Status") == "0" {
			return err
		}
		return errors.New("etcd has refused a put: " + response.Header.Get("Grpc-Message") + response.Trailer.Get("Grpc-Message"))
	}
}

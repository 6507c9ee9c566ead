module github.com/siftdb/siftdb/internal/test/clients

go 1.26.0

require (
	github.com/anishathalye/porcupine v1.0.0
	github.com/redis/go-redis/v9 v9.24.1
	github.com/siftdb/siftdb v0.0.0
	github.com/stretchr/testify v1.12.1
	github.com/valkey-io/valkey-go v1.0.80
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/gofrs/flock v0.12.1 // indirect
	github.com/golang/snappy v1.0.0 // indirect
	github.com/klauspost/compress v1.20.3 // indirect
	go.uber.org/atomic v1.12.0 // indirect
	go.yaml.in/yaml/v3 v3.0.6 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

replace github.com/siftdb/siftdb => ../../..

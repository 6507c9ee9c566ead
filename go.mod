module github.com/siftdb/siftdb

go 1.26.0

// Go raises a user's versions to these, so each is the oldest that serves. See docs/contributing.md.
require (
	github.com/KimMachineGun/automemlimit v0.7.5 // sees the limits of parent cgroups
	github.com/anishathalye/porcupine v1.0.0
	github.com/cespare/xxhash/v2 v2.3.0
	github.com/dustin/go-humanize v1.1.0
	github.com/go-json-experiment/json v1.27.0
	github.com/gofrs/flock v0.12.1
	github.com/golang/snappy v1.0.0 // corrects its stack frames on arm64
	github.com/klauspost/compress v1.20.3 // zstd is a tenth faster than in 1.20.0
	github.com/prometheus/client_golang v1.15.0
	github.com/rogpeppe/go-internal v1.14.1
	github.com/spf13/cobra v1.6.1
	github.com/spf13/pflag v1.0.9 // its help shows no zero time as a default
	github.com/stretchr/testify v1.11.1
	go.etcd.io/raft/v3 v3.7.0 // 3.6 can give a stale read when a request for one is sent again
	golang.org/x/net v0.30.0
	golang.org/x/sys v0.26.0
	golang.org/x/term v0.25.0
	golang.org/x/text v0.19.0
	google.golang.org/protobuf v1.36.11
	rsc.io/ordered v1.1.1
)

require (
	github.com/beorn7/perks v1.0.1 // indirect
	github.com/davecgh/go-spew v1.1.1 // indirect
	github.com/golang/protobuf v1.5.4 // indirect; 1.5.3 does not all compile with the protobuf above
	github.com/inconshreveable/mousetrap v1.0.1 // indirect
	github.com/kr/text v0.2.0 // indirect
	github.com/matttproud/golang_protobuf_extensions v1.0.4 // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	github.com/pmezard/go-difflib v1.0.0 // indirect
	github.com/prometheus/client_model v0.3.0 // indirect
	github.com/prometheus/common v0.42.0 // indirect
	github.com/prometheus/procfs v0.9.0 // indirect
	golang.org/x/tools v0.26.0 // indirect
	gopkg.in/yaml.v3 v3.0.1 // indirect
)

package bench_test

import (
	"context"
	"fmt"
	"log"

	"github.com/siftdb/siftdb/bench"
)

func ExampleRun() {
	result, err := bench.Run(context.Background(), bench.Config{Generate: 2000, Lookups: 1000})
	if err != nil {
		log.Fatal(err)
	}
	for _, setup := range result.Lookups {
		absent := setup.Costs[0]
		fmt.Println(setup.Filter, "saves over 97% of reads:", absent.Saved > 0.97)
	}
	// Output:
	// none saves over 97% of reads: false
	// uniform saves over 97% of reads: true
	// default saves over 97% of reads: true
}

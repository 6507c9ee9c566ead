package compaction_test

import (
	"fmt"
	"log"

	"github.com/siftdb/siftdb/compaction"
)

func ExamplePlanner_Next() {
	planner, err := compaction.New(compaction.Config{})
	if err != nil {
		log.Fatal(err)
	}
	table := func(level int, first, last string) compaction.Table {
		return compaction.Table{Level: level, First: []byte(first), Last: []byte(last), Keys: 100_000, Bytes: 8 << 20}
	}
	job, err := planner.Next([]compaction.Table{
		table(0, "b", "k"), table(0, "a", "f"), table(0, "c", "j"), table(0, "a", "k"),
		table(compaction.LastLevel, "a", "m"), table(compaction.LastLevel, "n", "z"),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s: merge tables %v into level %d\n", job.Reason, job.Inputs, job.Level)
	// Output: level 0 is full: merge tables [0 1 2 3 4] into level 6
}

// A run that is ten times smaller gets 4.8 more bits a key, and the mean stays 10.
func ExamplePlanner_FilterBits() {
	planner, err := compaction.New(compaction.Config{BitsPerKey: 10})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f\n", planner.FilterBits(100_000, 1_000_000, 10_000_000))
	// Output: [19.1 14.3 9.5]
}

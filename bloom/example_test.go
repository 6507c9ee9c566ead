package bloom_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/siftdb/siftdb/bloom"
)

func Example() {
	seen, err := bloom.New(1_000_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	seen.AddString("alice")
	fmt.Println(seen.ContainsString("alice"), seen.ContainsString("bob"))
	// Output: true false
}

func ExampleScalable() {
	seen, err := bloom.NewScalable(100, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	for i := range 100_000 {
		seen.AddString(fmt.Sprint("visitor ", i))
	}
	fmt.Println(seen.ContainsString("visitor 7"), seen.Rate() < 0.01)
	// Output: true true
}

func ExampleCuckoo() {
	online, err := bloom.NewCuckoo(1000, 0.001)
	if err != nil {
		log.Fatal(err)
	}
	if err := online.AddString("alice"); err != nil {
		log.Fatal(err) // bloom.ErrFull
	}
	fmt.Println(online.ContainsString("alice"))
	online.RemoveString("alice")
	fmt.Println(online.ContainsString("alice"))
	// Output:
	// true
	// false
}

func ExampleDecode() {
	sent, err := bloom.New(1_000_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	sent.AddString("alice")
	var wire bytes.Buffer
	if _, err := sent.WriteTo(&wire); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sent.Bits()/8, "bytes in memory,", wire.Len(), "on the wire")

	received, err := bloom.Decode(&wire, 2<<20)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(received.ContainsString("alice"))
	// Output:
	// 1239808 bytes in memory, 54 on the wire
	// true
}

func ExampleCalculate() {
	textbook, filter, err := bloom.Calculate(bloom.Sizing{Keys: 1_000_000, Rate: 0.01})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(textbook.Bits, textbook.Probes)
	fmt.Println(filter.Bits, filter.Probes)
	// Output:
	// 9585059 7
	// 9918464 6
}

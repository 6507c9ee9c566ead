package sizing

import (
	"fmt"
	"math"
	"strings"

	"github.com/siftdb/siftdb/bloom"
	"github.com/siftdb/siftdb/internal/cpu/ribbon"
)

// maxFilterBytes is the size of the largest filter that package bloom makes.
const maxFilterBytes = min(64<<30, math.MaxInt/2+1)

// An Answer is the calculator's result, for kvcli and for the playground.
type Answer struct {
	Textbook, Filter bloom.Sizing
	// Ribbon is the size of a bloom.Ribbon with the keys and the rate of Filter. It has no
	// probes. It is zero if no Ribbon can have that rate.
	Ribbon bloom.Sizing
	// Warning says that a given value was not used, or that the filter is too large
	// to make. Otherwise it is empty.
	Warning string
}

// Calculate works out the quantities that were not given.
func (g Given) Calculate() (Answer, error) {
	known, err := g.Parse()
	if err != nil {
		return Answer{}, err
	}
	var a Answer
	if a.Textbook, a.Filter, err = bloom.Calculate(known); err != nil {
		return Answer{}, inTableUnits(err, known)
	}
	a.Ribbon = ribbonLike(a.Filter)
	var warnings []string
	if known.Keys != 0 && known.Rate != 0 && known.Bits != 0 {
		warnings = append(warnings, fmt.Sprintf("the given rate of %s was not used, because the keys and bits determine the rate; "+
			"leave out the bits to get the size for that rate", FormatRate(known.Rate)))
	}
	if a.Filter.Bits > 8*maxFilterBytes {
		warnings = append(warnings, fmt.Sprintf("this size is over the limit of %d GiB for one siftdb filter; "+
			"split the keys among several filters", maxFilterBytes>>30))
	}
	a.Warning = strings.Join(warnings, "; also, ")
	return a, nil
}

// inTableUnits restates a contradiction among the known quantities as the table prints them. It returns any other error as it is.
func inTableUnits(err error, known bloom.Sizing) error {
	if !strings.HasPrefix(err.Error(), "bloom: contradictory") {
		return err
	}
	bits, asked := countOf(known.Bits, "bit"), FormatRate(known.Rate)
	if known.Keys == 0 {
		return fmt.Errorf("contradictory: %s cannot hold even one key at a rate of %s", bits, asked)
	}
	known.Rate = 0
	reached, _, err := bloom.Calculate(known)
	if err != nil {
		return err
	}
	how := "at best"
	if known.Probes != 0 {
		how = "with " + countOf(uint64(known.Probes), "probe")
	}
	return fmt.Errorf("contradictory: the rate of %s in %s (%s) is %s %s, not %s; leave out the one to be worked out",
		countOf(known.Keys, "key"), bits, FormatMemory(known.Bits), formatPredictedRate(reached), how, asked)
}

// collisionRate returns the chance that an absent key has the 64-bit hash of one of the keys.
func collisionRate(keys uint64) float64 { return float64(keys) / (1 << 64) }

func ribbonLike(s bloom.Sizing) bloom.Sizing {
	// As in bloom.NewRibbon, collisions of 64-bit hashes must be a small part of the rate.
	collisions := collisionRate(s.Keys)
	if s.Rate >= 1 || s.Rate < 16*max(collisions, 0x1p-54) || s.Keys > 1<<50 {
		return bloom.Sizing{}
	}
	blocks, size := ribbon.Size(s.Keys, s.Rate-collisions)
	return bloom.Sizing{Keys: s.Keys, Bits: 8 * size, Rate: ribbon.Shape{Blocks: blocks}.Rate(size) + collisions}
}

package sizing

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/siftdb/siftdb/bloom"
)

// FormatCount formats n with commas between the thousands.
func FormatCount(n uint64) string { return humanize.Comma(int64(min(n, math.MaxInt64))) }

// countOf returns n and a regular noun, as in "1 bit" or "2,000 bits".
func countOf(n uint64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return FormatCount(n) + " " + noun + "s"
}

// FormatMemory formats a number of bits as B, KiB, MiB or a larger unit.
func FormatMemory(bits uint64) string {
	bytes := (bits + 7) / 8
	if bytes < humanize.KiByte {
		return fmt.Sprintf("%d B", bytes)
	}
	return humanize.IBytesN(bytes, 3)
}

// FormatRate formats a rate as a percentage, or as a plain number if the
// percentage would need an exponent. For rates from 1e-12 to 10% it adds the
// odds, as in "1 in 100".
func FormatRate(rate float64) string {
	text := fmt.Sprintf("%.4g%%", 100*rate)
	if strings.Contains(text, "e") {
		text = fmt.Sprintf("%.3g", rate)
	}
	if rate < 1e-12 || rate > 0.1 {
		return text
	}
	return fmt.Sprintf("%s (1 in %s)", text, FormatCount(uint64(math.Round(1/rate))))
}

// Table lays out the answer: a heading, then a row for each quantity.
func (a Answer) Table() [][3]string {
	row := func(name string, format func(bloom.Sizing) string) [3]string {
		return [3]string{name, format(a.Textbook), format(a.Filter)}
	}
	return [][3]string{
		{"", "textbook", "siftdb"},
		row("keys (n)", func(s bloom.Sizing) string { return FormatCount(s.Keys) }),
		row("rate (p)", formatPredictedRate),
		row("bits (m)", func(s bloom.Sizing) string { return FormatCount(s.Bits) }),
		row("probes (k)", func(s bloom.Sizing) string { return fmt.Sprint(s.Probes) }),
		row("memory", func(s bloom.Sizing) string { return FormatMemory(s.Bits) }),
		row("bits a key", formatBitsPerKey),
	}
}

// Reasons returns a sentence for each difference between the columns that their sizes do not explain.
func (a Answer) Reasons() (reasons []string) {
	if collisions := collisionRate(a.Filter.Keys); collisions > a.Filter.Rate/10 {
		reasons = append(reasons, fmt.Sprintf("The textbook assumes a perfect hash. A siftdb filter hashes keys to 64 bits, "+
			"so with %s equal hashes alone give a rate of %s, whatever its size.", countOf(a.Filter.Keys, "key"), FormatRate(collisions)))
	}
	if a.Filter.Probes != a.Textbook.Probes {
		reasons = append(reasons, "The probes differ because a siftdb filter sets at most 64 bits for a key, in a few cache lines that fill unevenly.")
	}
	return reasons
}

// RibbonNote returns a sentence that gives the size of a Ribbon, or "" if there can be none.
func (a Answer) RibbonNote() string {
	if a.Ribbon.Bits == 0 {
		return ""
	}
	return fmt.Sprintf("A Ribbon filter of the same keys and rate takes %s, or %s bits a key.", FormatMemory(a.Ribbon.Bits), formatBitsPerKey(a.Ribbon))
}

// formatPredictedRate never shows 0%. A filter that holds a key has some false
// positives, even if their rate is too small for a float64.
func formatPredictedRate(s bloom.Sizing) string {
	if s.Rate < 1e-300 {
		return "under 1e-300"
	}
	return FormatRate(s.Rate)
}

func formatBitsPerKey(s bloom.Sizing) string {
	bits := float64(s.Bits) / float64(s.Keys)
	if bits < 0.01 {
		return fmt.Sprintf("%.2g", bits)
	}
	return fmt.Sprintf("%.2f", bits)
}

package tablefile

import "github.com/siftdb/siftdb/internal/base/page"

// The sections that tests replace or read.
const (
	IndexSection, RangeTombstoneSection, CountSection = indexSection, rangeTombstoneSection, countSection
	RangeFilterSection, SectionKinds                  = rangeFilterSection, sectionKinds
)

var Footer = footer

func (r *Sections) ExtentOf(kind sectionKind) page.Extent { return r.extentOf(kind) }

// DropLiveness makes the loaded directory that of a table without the sections on liveness.
func (r *Sections) DropLiveness() {
	clear(r.directory.Load().sections[tableLivenessSection:rangeFilterSection])
}

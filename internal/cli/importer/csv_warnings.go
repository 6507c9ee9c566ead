package importer

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/siftdb/siftdb/internal/text/plaintext"
)

// warnOfDoubtfulRow warns if the current row is valid, but may really be a header
// or several rows.
func (p *csvParser) warnOfDoubtfulRow() {
	if p.header == nil && (!p.started || p.title != "") {
		p.warnOfHeaderAsData()
	}
	if p.source.textErr == nil && p.source.lines.Number() == p.source.rowLine && len(p.cells) >= p.width {
		return // A clean row of full width on one line needs no further checks.
	}
	for column, cell := range p.cells {
		if p.quoted(column) && p.mayHoldOtherCells(cell) {
			p.source.warn(warnJoinedRows, func() error {
				return hintNoQuotes.errorf("a quote opens here and closes on line %d, so %s is read as one cell",
					p.source.lines.Number(), plaintext.Excerpt(bytes.ReplaceAll(cell[:min(len(cell), plaintext.MaxExcerpt+1)], []byte("\n"), []byte(`\n`))))
			})
		} else if !p.quoted(column) && bytes.IndexByte(cell, '\r') >= 0 {
			p.source.warn(warnStrayCR, func() error {
				return fmt.Errorf("column %d, which is not stored, has %w", column+1, plaintext.ErrStrayCR)
			})
		}
	}
}

// warnOfHeaderAsData checks the first two rows of a file that is read with no header.
func (p *csvParser) warnOfHeaderAsData() {
	title := p.title
	p.title = ""
	switch first := p.cells[p.key]; {
	case sameName(first, "key") || sameName(first, "id") || sameName(first, "value"):
		p.source.warn(warnHeader, func() error {
			return hintHeader.errorf("%s looks like a header, but is stored as data", p.rowExcerpt())
		})
	case !p.started && p.usedWidth() == 1:
		p.title = p.rowExcerpt()
	case p.started && p.usedWidth() > 1:
		p.source.warn(warnHeader, func() error {
			return fmt.Errorf("the first row, %s, is stored as data, though unlike this row it has only one cell; remove it if it is a title", title)
		})
	}
}

// mayHoldOtherCells reports whether the quotes around a cell could be two ordinary
// characters, such as ditto or inch marks, with other cells between them.
func (p *csvParser) mayHoldOtherCells(cell []byte) bool {
	breaks := bytes.Count(cell, []byte("\n"))
	if breaks == 0 && len(p.cells) >= p.width {
		return false
	}
	separators := bytes.Count(cell, p.separator)
	if string(p.separator) == "\t" {
		return separators > 0 // Real cells seldom contain tabs.
	}
	// Real cells often contain commas and line breaks, so the cell must have exactly
	// the separators of whole rows. An address of two lines can have that by chance,
	// so a cell of two lines must also start like a quote that stood alone.
	alone := bytes.HasPrefix(cell, []byte("\n")) || bytes.HasPrefix(cell, p.separator)
	perRow := len(p.cells) - 1
	if separators == 0 || separators != breaks*perRow {
		return false
	}
	_, rest, _ := bytes.Cut(cell, []byte("\n"))
	secondLine, _, hasThird := bytes.Cut(rest, []byte("\n"))
	return alone || hasThird && bytes.Count(secondLine, p.separator) == perRow
}

// checkIsNotHeader warns of a row that has the header's names but does not repeat
// it exactly, as when files with their columns in different orders are concatenated.
// If the row also has more columns than the header names, it is refused: the row
// that was taken for the header was probably a title.
func (p *csvParser) checkIsNotHeader() error {
	has := func(column int) bool {
		return slices.ContainsFunc(p.cells, func(cell []byte) bool { return sameName(cell, p.header[column]) })
	}
	if !has(p.key) {
		return nil
	}
	names := 0
	for column := range min(p.width, maxNamesCompared) {
		if p.header[column] != "" && has(column) {
			names++
		}
	}
	if p.usedWidth() > p.width && (names > 1 || p.value == wholeRow) {
		return fmt.Errorf("%s has %d columns but the header has %d; if this row is the header, remove the rows above it",
			p.rowExcerpt(), p.usedWidth(), p.width)
	}
	if names > 1 {
		p.source.warn(warnHeader, func() error {
			return fmt.Errorf("%s looks like a second header, but is stored as data; if the columns change here, import each part separately", p.rowExcerpt())
		})
	}
	return nil
}

// maxNamesCompared keeps checkIsNotHeader from taking quadratic time on a wide row.
const maxNamesCompared = 64

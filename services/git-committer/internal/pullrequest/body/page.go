package body

import (
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
)

// page builds a body of at most capacity bytes.
type page struct {
	builder  strings.Builder
	capacity int
}

func (p *page) String() string { return p.builder.String() }

func (p *page) remaining() int { return p.capacity - p.builder.Len() }

// add appends part if it fits, and reports whether it did.
func (p *page) add(part string) bool {
	if len(part) > p.remaining() {
		return false
	}
	p.builder.WriteString(part)
	return true
}

// addRows appends the header and as many rows as fit in the capacity divided by divisor, and then a line that counts
// the remaining rows. The header is left out if no row is added.
func (p *page) addRows(header string, rows []string, divisor int) {
	const closingLineSize = 100
	end := min(p.builder.Len()+p.capacity/divisor, p.capacity-closingLineSize)
	for i, row := range rows {
		if i == 0 {
			row = header + row
		}
		if p.builder.Len()+len(row) > end {
			p.add("\n" + text.Count(len(rows)-i, "more line") + " did not fit.\n")
			return
		}
		p.add(row)
	}
}

// addDetails appends a section of at most limit bytes, and drops lines from the end of its content to make it fit.
// It reports whether any of the content was added.
func (p *page) addDetails(section details, limit int) bool {
	const cutNotice = "\n... the rest did not fit"
	limit = min(limit, p.remaining())
	content := section.content
	for content != "" {
		rendered := section.render()
		if len(rendered) <= limit {
			return p.add(rendered)
		}
		// Escaping changes the size, so estimate how much content fits, and try again. Each attempt is shorter.
		estimate := len(content) * limit / len(rendered)
		keep := max(min(estimate, len(content)-len(cutNotice)), 0)
		lastLineEnd := max(strings.LastIndex(content[:keep], "\n"), 0)
		content = content[:lastLineEnd]
		section.content = content + cutNotice
	}
	return false
}

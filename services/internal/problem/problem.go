// Package problem builds and orders reports of input that could not be used.
package problem

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

const maxMessage = 600

// At returns a location.
func At(file string, line int) *pawlv1.Location {
	return &pawlv1.Location{File: file, Line: int32(max(line, 1))}
}

// Where spells a location as file:line.
func Where(at *pawlv1.Location) string { return fmt.Sprintf("%s:%d", at.GetFile(), at.GetLine()) }

// String spells a problem as file:line: message.
func String(p *pawlv1.Problem) string { return Where(p.GetLocation()) + ": " + p.GetMessage() }

// Error returns a problem that costs something.
func Error(at *pawlv1.Location, message string) *pawlv1.Problem {
	message = text.Cut(text.Line(redact.Text(message)), maxMessage)
	return &pawlv1.Problem{Location: at, Severity: pawlv1.Severity_SEVERITY_ERROR, Message: message}
}

// Loss returns an error that may keep managed pins from being seen at all.
func Loss(at *pawlv1.Location, message string) *pawlv1.Problem {
	p := Error(at, message)
	p.HidesPins = true
	return p
}

// Warning returns a problem that is only worth knowing.
func Warning(at *pawlv1.Location, message string) *pawlv1.Problem {
	p := Error(at, message)
	p.Severity = pawlv1.Severity_SEVERITY_WARNING
	return p
}

// CompareLocations orders by file, then line.
func CompareLocations(a, b *pawlv1.Location) int {
	return cmp.Or(cmp.Compare(a.GetFile(), b.GetFile()), cmp.Compare(a.GetLine(), b.GetLine()))
}

// Sorted returns the distinct problems by location.
func Sorted(problems []*pawlv1.Problem) []*pawlv1.Problem {
	compare := func(a, b *pawlv1.Problem) int {
		return cmp.Or(CompareLocations(a.GetLocation(), b.GetLocation()), cmp.Compare(a.GetMessage(), b.GetMessage()))
	}
	return slices.CompactFunc(slices.SortedFunc(slices.Values(problems), compare),
		func(a, b *pawlv1.Problem) bool { return compare(a, b) == 0 })
}

// Package problem builds, formats and sorts problems: the errors and warnings about files that are shown to users.
package problem

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/redact"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// maxMessage is the length, in characters, at which a message is cut.
const maxMessage = 600

// At returns the location of a line in a file. An unknown line, 0, becomes line 1.
func At(file string, line int) *pawlv1.Location {
	return &pawlv1.Location{File: file, Line: int32(max(line, 1))}
}

// Where formats a location as "file:line".
func Where(at *pawlv1.Location) string { return fmt.Sprintf("%s:%d", at.GetFile(), at.GetLine()) }

// String formats a problem as "file:line: message".
func String(p *pawlv1.Problem) string { return Where(p.GetLocation()) + ": " + p.GetMessage() }

// Error returns a problem with the severity error. The message is redacted, put on one line, and cut if it is long.
func Error(at *pawlv1.Location, message string) *pawlv1.Problem {
	message = text.Cut(text.Line(redact.Text(message)), maxMessage)
	return &pawlv1.Problem{Location: at, Severity: pawlv1.Severity_SEVERITY_ERROR, Message: message}
}

// ErrorHidingPins is like Error, for a problem that may hide managed pins from Pawl altogether, such as a file that
// cannot be parsed.
func ErrorHidingPins(at *pawlv1.Location, message string) *pawlv1.Problem {
	p := Error(at, message)
	p.HidesPins = true
	return p
}

// Warning is like Error, but returns a problem with the severity warning.
func Warning(at *pawlv1.Location, message string) *pawlv1.Problem {
	p := Error(at, message)
	p.Severity = pawlv1.Severity_SEVERITY_WARNING
	return p
}

// CompareLocations orders locations by file, and then by line.
func CompareLocations(a, b *pawlv1.Location) int {
	return cmp.Or(cmp.Compare(a.GetFile(), b.GetFile()), cmp.Compare(a.GetLine(), b.GetLine()))
}

// Sorted returns the problems in order of location and message, without duplicates.
func Sorted(problems []*pawlv1.Problem) []*pawlv1.Problem {
	sorted := slices.SortedFunc(slices.Values(problems), compare)
	return slices.CompactFunc(sorted, func(a, b *pawlv1.Problem) bool { return compare(a, b) == 0 })
}

func compare(a, b *pawlv1.Problem) int {
	return cmp.Or(CompareLocations(a.GetLocation(), b.GetLocation()), cmp.Compare(a.GetMessage(), b.GetMessage()))
}

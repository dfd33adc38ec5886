package policy

import (
	"fmt"
	"slices"
	"time"

	"github.com/pawl-dev/pawl/internal/schedule"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/strictyaml"
)

// dayEndsEverywhere is how long after its midnight in UTC a day is over in every time zone.
const dayEndsEverywhere = 36 * time.Hour

// Freeze is a period of whole days during which the updates that it matches must wait.
type Freeze struct {
	// First and Last are the first and the last day of the freeze, as midnight in UTC. Each cluster applies those
	// days in its own time zone.
	First, Last time.Time
	Reason      string
	At          *pawlv1.Location

	match Match
}

// freezeSyntax is a Freeze as it is written in pawl.yaml.
type freezeSyntax struct {
	From     strictyaml.At[string] `yaml:"from"`
	Until    strictyaml.At[string] `yaml:"until"`
	Match    matchSyntax           `yaml:"match"`
	Optional bool                  `yaml:"optional"`
	Reason   string                `yaml:"reason"`
}

func (r *fileReader) readFreeze(entry strictyaml.At[freezeSyntax]) *Freeze {
	written := entry.Value
	guard := r.addGuard("freeze", entry.Line, written.Match, written.Optional)
	freeze := &Freeze{
		First:  r.readFreezeDate("from", written.From, entry.Line),
		Last:   r.readFreezeDate("until", written.Until, entry.Line),
		Reason: text.Line(written.Reason),
		At:     r.at(entry.Line),
		match:  guard.Match,
	}
	guard.Ends = freeze.Last.Add(dayEndsEverywhere)
	if !freeze.Last.IsZero() && freeze.Last.Before(freeze.First) {
		r.fail(written.Until.Line,
			fmt.Sprintf("the freeze ends on %s, before it starts on %s", written.Until.Value, written.From.Value))
	}
	return freeze
}

// readFreezeDate returns the date under one key of a freeze, or the zero time if the date is missing or invalid.
func (r *fileReader) readFreezeDate(key string, written strictyaml.At[string], freezeLine int) time.Time {
	if written.Line == 0 {
		r.fail(freezeLine, fmt.Sprintf("a freeze needs %s, a date such as 2027-11-22", key))
		return time.Time{}
	}
	date, err := schedule.ParseDate(written.Value)
	if err != nil {
		r.fail(written.Line, key+": "+err.Error())
	}
	return date
}

// Freezes returns the freezes that match an update, including past and future freezes.
func (f *File) Freezes(subject Subject) []*Freeze {
	matching := slices.DeleteFunc(slices.Clone(f.freezes), func(freeze *Freeze) bool {
		return !freeze.match.Matches(subject)
	})
	if member := f.members[subject.Member()]; member != nil {
		matching = append(matching, member.Freezes(subject.InMember())...)
	}
	return matching
}

package report

import (
	"time"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Warning is a call that is failing, and that no update depends on.
type Warning struct {
	// Subject names what the call is for, as in "the tracking issue".
	Subject string    `json:"subject"`
	Error   string    `json:"error"`
	Since   time.Time `json:"since,omitzero"`
}

// SetOptionalCalls records the address of the repository's tracking issue, and the optional calls that are failing.
func (r *Repository) SetOptionalCalls(issueURL string, failures []*pawlv1.OptionalFailure) {
	r.Issue = issueURL
	r.Warnings = lists.Map(failures, func(failure *pawlv1.OptionalFailure) Warning {
		return Warning{Subject: failure.GetSubject(), Error: failure.GetError(), Since: toTime(failure.GetSince())}
	})
}

// showOptionalCalls prints the tracking issues and the warnings.
func (s *repositorySet) showOptionalCalls(p *ui.Printer) {
	for _, repository := range s.Repositories {
		prefix := ""
		if len(s.Repositories) > 1 {
			prefix = repository.Name + ": "
		}
		if repository.Issue != "" {
			p.Line(ui.Plain, prefix+"Tracking issue: "+repository.Issue)
		}
		for _, warning := range repository.Warnings {
			p.Line(ui.Yellow, "warning: "+prefix+warning.Subject+": "+warning.Error)
		}
	}
}

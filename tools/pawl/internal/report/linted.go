package report

import (
	"errors"
	"fmt"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Linted is the result of pawl lint.
type Linted struct {
	common
	isStrict bool
	errors   int
}

// NewLinted returns a result with no problems yet.
func NewLinted(isStrict bool) *Linted { return &Linted{common: newCommon(), isStrict: isStrict} }

// Add adds a problem of the current repository.
func (l *Linted) Add(response *pawlv1.LintResponse) {
	l.addProblems([]*pawlv1.Problem{response.GetProblem()})
	if response.GetProblem().GetSeverity() == pawlv1.Severity_SEVERITY_ERROR {
		l.errors++
	}
}

func (l *Linted) summary() string {
	return fmt.Sprintf("%s, %s", text.Count(l.errors, "error"), text.Count(len(l.Problems)-l.errors, "warning"))
}

// Failure says what failed, or is nil.
func (l *Linted) Failure() error {
	if l.errors > 0 || l.isStrict && len(l.Problems) > 0 {
		return errors.Join(l.common.Failure(), errors.New("lint found "+l.summary()))
	}
	return l.common.Failure()
}

// Show implements ui.Result.
func (l *Linted) Show(p *ui.Printer) {
	isAnnotated := false
	for _, problem := range l.Problems {
		isAnnotated = p.Annotation(problem.Severity, problem.File, problem.Line, problem.Message)
	}
	if !isAnnotated {
		l.showProblems(p)
	}
	switch {
	case l.Failure() != nil:
	case len(l.Problems) == 0:
		p.Line(ui.Green, "No mistakes were found.")
	default:
		p.Gap()
		p.Line(ui.Bold, l.summary())
	}
}

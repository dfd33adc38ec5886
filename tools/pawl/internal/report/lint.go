package report

import (
	"errors"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Linted is the result of pawl lint.
type Linted struct {
	repositorySet

	// isStrict makes a warning a failure.
	isStrict   bool
	errorCount int
}

// NewLinted returns an empty result. If isStrict is true, a warning is a failure.
func NewLinted(isStrict bool) *Linted {
	return &Linted{repositorySet: newRepositorySet(), isStrict: isStrict}
}

// Add adds a problem of the current repository.
func (l *Linted) Add(response *pawlv1.LintResponse) {
	l.addProblems(response.GetProblem())
	if response.GetProblem().GetSeverity() == pawlv1.Severity_SEVERITY_ERROR {
		l.errorCount++
	}
}

func (l *Linted) summary() string {
	return text.Count(l.errorCount, "error") + ", " + text.Count(len(l.Problems)-l.errorCount, "warning")
}

// Failure returns an error if a repository could not be read, or if lint found a problem that counts as a failure.
func (l *Linted) Failure() error {
	failsStrictCheck := l.isStrict && len(l.Problems) > 0
	if l.errorCount > 0 || failsStrictCheck {
		return errors.Join(l.repositorySet.Failure(), errors.New("lint found "+l.summary()))
	}
	return l.repositorySet.Failure()
}

// Show implements ui.Result.
func (l *Linted) Show(p *ui.Printer) {
	if p.IsGitHub() {
		for _, problem := range l.Problems {
			p.Annotation(problem.Severity, problem.fleetPath(), problem.Line, problem.Message)
		}
	} else {
		l.showProblems(p)
	}
	if l.Failure() != nil {
		return // the error takes the place of the summary
	}
	if len(l.Problems) == 0 {
		p.Line(ui.Green, "No mistakes were found.")
		return
	}
	p.Gap()
	p.Line(ui.Bold, l.summary())
}

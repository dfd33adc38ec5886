package report

import (
	"fmt"

	"github.com/pawl-dev/pawl/internal/repopath"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// Location is a line of a file.
type Location struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Member names the repository that has the file, if that is not the root of its fleet.
	Member string `json:"repository,omitempty"`
}

func newLocation(location *pawlv1.Location) Location {
	member, file := repopath.Split(location.GetFile())
	return Location{File: file, Line: int(location.GetLine()), Member: member}
}

// fleetPath returns the path of the file, with repo:NAME/ in front if the file is in a member.
func (l Location) fleetPath() string { return repopath.Join(l.Member, l.File) }

// fileAndLine formats the location as FILE:LINE.
func (l Location) fileAndLine() string { return fmt.Sprintf("%s:%d", l.fleetPath(), l.Line) }

// Problem is something in a repository that could not be read or understood.
type Problem struct {
	Location
	Severity   string `json:"severity"`
	Message    string `json:"message"`
	Repository string `json:"repository,omitempty"`

	// hidesPins is true if pins may have been missed because of the problem.
	hidesPins bool
	// explainsNoReleases is true if the problem says why no release was found.
	explainsNoReleases bool
}

func newProblem(problem *pawlv1.Problem) Problem {
	return Problem{
		Repository: repopath.Member(problem.GetLocation().GetFile()),
		Location:   newLocation(problem.GetLocation()),
		Severity:   text.Word(problem.GetSeverity(), "SEVERITY_"),
		Message:    problem.GetMessage(),
		hidesPins:  problem.GetHidesPins(),

		explainsNoReleases: problem.GetExplainsNoReleases(),
	}
}

func (p Problem) isError() bool { return p.Severity == "error" }

// describe formats the problem as FILE:LINE: SEVERITY: MESSAGE.
func (p Problem) describe() string {
	return fmt.Sprintf("%s: %s: %s", p.fileAndLine(), p.Severity, p.Message)
}

// showProblems prints a paragraph with a line for each problem.
func showProblems(p *ui.Printer, problems []Problem, describe func(Problem) string) {
	if len(problems) > 0 {
		p.Gap()
	}
	for _, problem := range problems {
		style := ui.Yellow
		if problem.isError() {
			style = ui.Red
		}
		p.Line(style, describe(problem))
	}
}

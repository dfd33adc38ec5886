package report

import (
	"fmt"
	"regexp"

	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

// minAlike is how many different warnings of one form it takes for them to be printed as one.
const minAlike = 3

// subjectPattern matches what a warning is about: a quoted text, the path of a value, or a word that is not prose.
var subjectPattern = regexp.MustCompile(`"[^"]*"|\b(value of|variable) \S+|\S*[\d/_]\S*|\S+[.-]\w\S*`)

// formOf blanks what a message is about, so that messages which say the same of different things are equal.
func formOf(message string) string { return subjectPattern.ReplaceAllString(message, "_") }

// problemGroup is a problem, and how many more are like it.
type problemGroup struct {
	first Problem
	more  int
}

// groupProblems groups the problems that differ only in their place or their cluster. It also groups warnings that
// differ only in their subject, if there are many. Errors come first.
func groupProblems(problems []Problem, clusters map[string]bool) []*problemGroup {
	messages := make([]string, len(problems))
	messagesByForm := map[string]map[string]bool{}
	for i, problem := range problems {
		messages[i] = withoutPlaces(problem.Message, clusters)
		form := formOf(messages[i])
		if messagesByForm[form] == nil {
			messagesByForm[form] = map[string]bool{}
		}
		messagesByForm[form][messages[i]] = true
	}

	var errors, warnings []*problemGroup
	byKey := map[string]*problemGroup{}
	for i, problem := range problems {
		key := messages[i]
		if problem.isError() {
			// Each file that has an error needs an edit of its own.
			key = problem.Repository + " " + problem.fileAndLine() + " " + key
		} else if form := formOf(key); len(messagesByForm[form]) >= minAlike {
			key = form
		}
		if byKey[key] != nil {
			byKey[key].more++
			continue
		}
		byKey[key] = &problemGroup{first: problem}
		if problem.isError() {
			errors = append(errors, byKey[key])
		} else {
			warnings = append(warnings, byKey[key])
		}
	}
	return append(errors, warnings...)
}

// showFoldedProblems prints a line for each group of problems.
func (p *Plan) showFoldedProblems(printer *ui.Printer) {
	var problems []Problem
	for _, group := range groupProblems(p.Problems, p.clusterNames()) {
		problem := group.first
		if group.more > 0 {
			problem.Message += fmt.Sprintf(" (and %d more like it)", group.more)
		}
		problems = append(problems, problem)
	}
	folded := p.repositorySet
	folded.Problems = problems
	folded.showProblems(printer)
}

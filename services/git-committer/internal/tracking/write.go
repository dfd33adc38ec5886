package tracking

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/text"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/internal/git/claim"
	"github.com/pawl-dev/pawl/services/internal/sanitize"
)

// maxTitleLength is below the 255 characters that every forge accepts.
const maxTitleLength = 200

var errNoIssues = errors.New("the repository has issues turned off; turn them on, or set issue.enabled to false")

// place is where one fleet's issue is.
type place struct {
	issues forge.Issues
	// branch is empty for the repository's default branch. folder is empty or ends in a slash.
	branch, folder string
}

// content is what the issue should be.
type content struct {
	text string
	// isNeeded is false if an issue that exists is to be edited, but none is to be opened.
	isNeeded bool
	// store is the writer's store id, as in the Pawl-Store trailer.
	store string
	// takesOver is true if the writer is known to own the branch, even if an installation last wrote the issue.
	takesOver bool
}

// marker returns the start of the issue's body. The writer's store id follows it.
func (p *place) marker() string { return "<!-- pawl-issue:1 " + text.HashID(p.branch, p.folder) + " " }

func (p *place) body(wanted content) string {
	return p.marker() + cmp.Or(wanted.store, claim.NoStore) + " -->\n\n" + wanted.text
}

func (p *place) title() string {
	scope := p.branch
	if p.folder != "" {
		scope += " in " + p.folder
	}
	return text.Cut("Pawl: updates held back on "+sanitize.Line(scope), maxTitleLength)
}

// write makes the issue have the content, and returns the issue if there is one. It always looks for the issue first,
// so an attempt that was cut short never leads to a second issue.
func (p *place) write(ctx context.Context, wanted content, lastKnown int) (forge.Issue, error) {
	found, err := p.find(ctx, lastKnown)
	// Whoever has nothing to list need not hear that no issue could be kept.
	isUnavailable := forge.IsRefusal(err) || errors.Is(err, errNoIssues)
	if isUnavailable && !wanted.isNeeded && lastKnown == 0 {
		return forge.Issue{}, nil
	}
	if err != nil || (len(found) == 0 && !wanted.isNeeded) {
		return forge.Issue{}, err
	}
	if len(found) == 0 {
		opened, err := p.issues.Open(ctx, p.title(), p.body(wanted))
		if err != nil {
			return forge.Issue{}, err
		}
		// Another run may have opened an issue at the same time.
		found, err = p.issues.Find(ctx, p.marker(), opened.Number)
		if err != nil || len(found) == 0 {
			return opened, err
		}
	}
	slices.SortFunc(found, func(a, b forge.Issue) int { return cmp.Compare(a.Number, b.Number) })
	return found[0], p.edit(ctx, found[0], found[1:], wanted)
}

// find returns the fleet's issues. It completes p with the name of the default branch.
func (p *place) find(ctx context.Context, lastKnown int) ([]forge.Issue, error) {
	settings, err := p.issues.Settings(ctx)
	if err != nil {
		return nil, err
	}
	if !settings.HasIssues {
		return nil, errNoIssues
	}
	p.branch = cmp.Or(p.branch, settings.DefaultBranch)
	return p.issues.Find(ctx, p.marker(), lastKnown)
}

// edit also edits a closed issue, which notifies nobody. The issue is then right when a person opens it again, and it
// stays among the recently updated issues, where Find looks for it.
func (p *place) edit(ctx context.Context, issue forge.Issue, repeats []forge.Issue, wanted content) error {
	// Where the server refuses claims, only the marker shows a single command that an installation has the branch.
	lastWriter, _, _ := strings.Cut(strings.TrimPrefix(issue.Body, p.marker()), " ")
	if lastWriter != claim.NoStore && !wanted.takesOver {
		return nil
	}
	if !forge.SameText(issue.Body, p.body(wanted)) {
		if err := p.issues.Edit(ctx, issue.Number, p.body(wanted)); err != nil {
			return err
		}
	}
	for _, repeat := range repeats {
		if err := p.issues.Close(ctx, repeat.Number, fmt.Sprintf("This repeated #%d.", issue.Number)); err != nil {
			return err
		}
	}
	return nil
}

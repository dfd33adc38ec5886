package pullrequest

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
)

// fakeForge keeps pull requests in memory. Their branches are in a real repository.
type fakeForge struct {
	repo *ct.Repository
	// pulls is indexed by number minus one.
	pulls    []*forge.PullRequest
	comments []string
	labels   []string
	// checks is keyed by commit.
	checks map[string][]forge.Check
	fakeGate
	// writes counts the calls that change something.
	writes int
	// These errors, if set, are returned by the methods that they are named for.
	listErr, openErr, mergeErr, commentErr error
}

func (f *fakeForge) List(_ context.Context, query forge.Query) iter.Seq2[forge.PullRequest, error] {
	return func(yield func(forge.PullRequest, error) bool) {
		if f.listErr != nil {
			yield(forge.PullRequest{}, f.listErr)
			return
		}
		for _, pull := range f.pulls {
			headMatches := query.Head == "" || query.Head == pull.Head
			stateMatches := query.Closed == (pull.State != forge.Open)
			forkMatches := query.WithForks || !pull.IsFromFork
			if headMatches && stateMatches && forkMatches && !yield(f.current(pull.Number), nil) {
				return
			}
		}
	}
}

// current returns a pull request with the commit that its branch is at.
func (f *fakeForge) current(number int) forge.PullRequest {
	pull := f.pulls[number-1]
	if pull.State == forge.Open {
		pull.Commit = f.repo.Tip(pull.Head)
	}
	return *pull
}

func (f *fakeForge) Get(_ context.Context, number int) (forge.PullRequest, error) {
	return f.current(number), nil
}

func (f *fakeForge) Open(_ context.Context, base, head string, content forge.Content) (forge.PullRequest, error) {
	f.writes++
	if f.openErr != nil {
		return forge.PullRequest{}, f.openErr
	}
	number := len(f.pulls) + 1
	f.pulls = append(f.pulls, &forge.PullRequest{Content: content, Number: number, Base: base, Head: head})
	return f.current(number), nil
}

func (f *fakeForge) Assign(_ context.Context, _ int, labels, _ []string) error {
	f.writes++
	f.labels = append(f.labels, labels...)
	return nil
}

func (f *fakeForge) Edit(_ context.Context, number int, content forge.Content) error {
	f.writes++
	f.pulls[number-1].Content = content
	return nil
}

func (f *fakeForge) Close(ctx context.Context, number int, content forge.Content) error {
	f.pulls[number-1].State = forge.Closed
	return f.Edit(ctx, number, content)
}

func (f *fakeForge) Comment(_ context.Context, _ int, text string) error {
	f.writes++
	f.comments = append(f.comments, text)
	return nil
}

// KeepComment keeps its comments in f.comments, each after a line with its number and name.
func (f *fakeForge) KeepComment(_ context.Context, number int, comment forge.KeptComment) error {
	if f.commentErr != nil {
		return f.commentErr
	}
	heading := fmt.Sprintf("#%d %s\n", number, comment.Name)
	i := slices.IndexFunc(f.comments, func(old string) bool { return strings.HasPrefix(old, heading) })
	switch {
	case i < 0 && !comment.OnlyIfPresent:
		f.writes++
		f.comments = append(f.comments, heading+comment.Text)
	case i >= 0 && f.comments[i] != heading+comment.Text:
		f.writes++
		f.comments[i] = heading + comment.Text
	}
	return nil
}

func (f *fakeForge) Checks(_ context.Context, pull forge.PullRequest) ([]forge.Check, error) {
	return slices.Clone(f.checks[pull.Commit]), nil
}

func (f *fakeForge) SetCheck(_ context.Context, pull forge.PullRequest, check forge.Check) error {
	if f.statusErr != nil {
		return f.statusErr
	}
	f.writes++
	others := slices.DeleteFunc(f.checks[pull.Commit], func(old forge.Check) bool { return old.Name == check.Name })
	f.checks[pull.Commit] = append(others, check)
	return nil
}

// Merge fast-forwards the base branch.
func (f *fakeForge) Merge(_ context.Context, pull forge.PullRequest) error {
	f.writes++
	if f.mergeErr != nil {
		return f.mergeErr
	}
	f.repo.Git("update-ref", "refs/heads/"+pull.Base, pull.Commit)
	f.pulls[pull.Number-1].State = forge.Merged
	return nil
}

func (*fakeForge) BodyLimit() int { return 58_000 }

package precondition

import (
	"context"
	"errors"
	"fmt"
	"slices"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/open"
)

// Repositories reads the repositories of a fleet that a change rests on and is not written to. Each is read with its
// own credentials.
type Repositories struct {
	Targets []config.Target
	Opener  open.Opener
}

// UnreadableError means that the tip of a repository that a change rests on could not be read.
type UnreadableError struct {
	RepositoryID string
	// reason is only text, so that the other repository's refusal is not taken for a refusal of the change.
	reason string
}

func (e *UnreadableError) Error() string { return e.reason }

// Check returns a StaleError if the tip of another repository could lead to another decision, and an UnreadableError if
// such a tip cannot be read.
func (r Repositories) Check(ctx context.Context, preconditions *pawlv1.Preconditions) error {
	for _, other := range preconditions.GetRepositories() {
		id := other.GetRepositoryId()
		i := slices.IndexFunc(r.Targets, func(target config.Target) bool { return target.Repository.GetId() == id })
		if i < 0 {
			const reason = "an update depends on a repository that is not in git-committer's configuration"
			return &UnreadableError{RepositoryID: id, reason: reason}
		}
		name := r.Targets[i].Repository.GetName()
		err := r.checkTip(ctx, r.Targets[i], &pawlv1.Preconditions{
			Files:   other.GetFiles(),
			Listing: other.GetListing(),
			Names:   preconditions.GetNames(),
		})
		if stale, isStale := errors.AsType[*StaleError](err); isStale {
			return &StaleError{Reason: fmt.Sprintf("in %s, %s", name, stale.Reason)}
		}
		if err != nil {
			reason := fmt.Sprintf("an update depends on %s, which cannot be read: %v", name, err)
			return &UnreadableError{RepositoryID: id, reason: reason}
		}
	}
	return nil
}

func (r Repositories) checkTip(ctx context.Context, target config.Target, preconditions *pawlv1.Preconditions) error {
	branch, err := r.open(ctx, target)
	if err != nil {
		return err
	}
	defer func() { _ = branch.Close() }()
	tip, err := branch.Tip(ctx)
	if err != nil {
		return err
	}
	_, err = CheckFiles(tip, preconditions)
	return err
}

// open gives a remote repository a clone that only these checks use. The caller holds the lock of its own repository's
// clone, so two writers that used each other's clones would wait for each other for ever.
func (r Repositories) open(ctx context.Context, target config.Target) (git.Branch, error) {
	if target.Directory != "" {
		return r.Opener.Branch(ctx, target)
	}
	return r.Opener.Clone(ctx, target, target.Repository.GetId()+"-checks")
}

// WithoutRepository returns the part of a change that does not rest on one of the other repositories. An update goes
// only together with the rest of its commit.
func WithoutRepository(change *pawlv1.Change, repositoryID string) *pawlv1.Change {
	all := change.GetPreconditions()
	kept := &pawlv1.Change{Preconditions: &pawlv1.Preconditions{
		Files:    all.GetFiles(),
		Listing:  all.GetListing(),
		Names:    all.GetNames(),
		Clusters: all.GetClusters(),
	}}
	var restingPins []string
	for _, other := range all.GetRepositories() {
		if other.GetRepositoryId() == repositoryID {
			restingPins = other.GetPinIds()
		} else {
			kept.Preconditions.Repositories = append(kept.Preconditions.Repositories, other)
		}
	}
	isLeftOut := map[string]bool{}
	for _, update := range change.GetUpdates() {
		if slices.Contains(restingPins, update.GetPinId()) {
			isLeftOut[update.GetBatch()] = true
		}
	}
	for _, update := range change.GetUpdates() {
		if !isLeftOut[update.GetBatch()] {
			kept.Updates = append(kept.Updates, update)
		}
	}
	return kept
}

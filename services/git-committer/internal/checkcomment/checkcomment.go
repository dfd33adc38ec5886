// Package checkcomment keeps the comment that says what a pull request does to each cluster. The result comes from
// pawl check --comment, or from an installation's head check of someone else's pull request.
//
// The comments have a queue and forge clients of their own, so that no update waits for them.
package checkcomment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/pawl-dev/pawl/internal/checkresult"
	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/bus"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/git/open"
)

// allComments is the subject of a failure that keeps every comment from being written.
const allComments = "the checks of other people's pull requests"

// Writer writes the comments of the configured repositories.
type Writer struct {
	bus     *bus.Bus
	targets []config.Target
	options forge.Options

	mutex sync.Mutex
	// forges is keyed by repository id and URL. A Forge outlives its job, because it remembers rate limits.
	forges map[string]forge.Forge
}

// NewWriter returns a Writer, which calls no forge until it has a comment to write.
func NewWriter(b *bus.Bus, targets []config.Target, options forge.Options) *Writer {
	return &Writer{bus: b, targets: targets, options: options, forges: map[string]forge.Forge{}}
}

// destination is where a repository's comments go.
type destination struct {
	forge forge.Forge
	// name tells apart the comments of fleets that are in different folders of one git repository.
	name string
}

// Comment writes the comment of pawl check.
func (w *Writer) Comment(ctx context.Context, request *pawlv1.CommentOnCheckRequest) error {
	to, err := w.findDestination(ctx, request.GetRepositoryId(), request.GetUrl())
	if err != nil {
		return err
	}
	return to.forge.KeepComment(ctx, int(request.GetNumber()), to.comment(request.GetCommit(), request.GetResult()))
}

func (d destination) comment(commit string, result *pawlv1.HeadCheckResult) forge.KeptComment {
	limit := d.forge.BodyLimit() - forge.CommentOverhead
	return forge.KeptComment{Name: d.name, Text: body.RenderCheckComment(commit, result, limit)}
}

// HandleJob serves the bus.CommentOnChecks queue: it writes each comment whose text has changed. A failure of the forge
// is recorded for pawl status, and the next scan generation tries again.
func (w *Writer) HandleJob(ctx context.Context, repositoryID string) error {
	to, err := w.findDestination(ctx, repositoryID, "")
	bus.OptionalWrites.Record(ctx, w.bus, repositoryID, allComments, err)
	if err != nil {
		return ctx.Err()
	}
	checks, checksErr := bus.HeadChecks.Get(ctx, w.bus, repositoryID)
	stored, storedErr := bus.CheckComments.Get(ctx, w.bus, repositoryID)
	if err := errors.Join(checksErr, storedErr); err != nil {
		return err
	}
	// The record is made anew from the checks, which drops the pull requests that have been closed.
	written := map[int32]string{}
	for _, check := range checks.GetChecks() {
		number := check.GetMerge().GetCommentOn()
		if number == 0 {
			continue
		}
		written[number], err = w.update(ctx, repositoryID, to, check, stored.GetWritten()[number])
		if err != nil {
			return err
		}
	}
	_, err = bus.CheckComments.Update(ctx, w.bus, repositoryID, func(record *pawlv1.CheckComments) {
		record.Written = written
	})
	return err
}

// update writes a check's comment unless it has the hash of the last one. It returns the hash of what the forge has.
// During a rate limit the forge's client refuses each call without sending it.
func (w *Writer) update(
	ctx context.Context, repositoryID string, to destination, check *pawlv1.HeadCheck, lastHash string,
) (string, error) {
	if check.GetResultBlob() == "" {
		return lastHash, nil
	}
	result, err := bus.GetBlob[*pawlv1.HeadCheckResult](ctx, w.bus, check.GetResultBlob())
	if err != nil {
		return "", err
	}
	merge := check.GetMerge()
	comment := to.comment(merge.GetCommit(), result)
	// A pull request that only changes the README needs no comment, but an earlier comment must not stand.
	comment.OnlyIfPresent = checkresult.IsEmpty(result)
	hash := text.HashID(comment.Text)
	if hash == lastHash {
		return hash, nil
	}
	err = to.forge.KeepComment(ctx, int(merge.GetCommentOn()), comment)
	subject := fmt.Sprintf("the check's comment on #%d", merge.GetCommentOn())
	bus.OptionalWrites.Record(ctx, w.bus, repositoryID, subject, err)
	if err != nil {
		return "", ctx.Err() // the forge may have taken the comment all the same, so its text is not known
	}
	return hash, nil
}

// findDestination returns the forge of gitURL. If that is "", it returns the forge of the repository itself.
func (w *Writer) findDestination(ctx context.Context, repositoryID, gitURL string) (destination, error) {
	i := slices.IndexFunc(w.targets, func(t config.Target) bool { return t.Repository.GetId() == repositoryID })
	if i < 0 {
		return destination{}, errors.New("the repository is not in git-committer's configuration")
	}
	remote := open.Upstream{Target: w.targets[i]}
	var err error
	if directory := w.targets[i].Directory; directory != "" {
		remote, err = open.FindRemote(ctx, directory, gitURL)
	} else if gitURL != "" {
		remote.Target, err = config.Repository{URL: gitURL}.Locate()
	}
	if err != nil {
		return destination{}, err
	}
	to := destination{name: "check"}
	if remote.Folder != "" {
		to.name += "-" + text.ShortHash(text.HashID(remote.Folder))
	}
	to.forge, err = w.forgeFor(repositoryID, remote.Target.Repository.GetUrl())
	return to, err
}

func (w *Writer) forgeFor(repositoryID, gitURL string) (forge.Forge, error) {
	project, isConfigured := w.options.Config.ProjectAt(gitURL)
	if !isConfigured {
		const fix = "add one under forges in the --config file, " +
			"or set GITHUB_TOKEN for github.com or GITLAB_TOKEN for gitlab.com"
		return nil, fmt.Errorf("no forge is configured for %s; %s", gitURL, fix)
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	key := repositoryID + gitURL
	if w.forges[key] == nil {
		client, err := forge.New(project, w.options)
		if err != nil {
			return nil, err
		}
		w.forges[key] = client
	}
	return w.forges[key], nil
}

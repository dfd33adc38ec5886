package pullrequest

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/text"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/git-committer/internal/forge"
	"github.com/pawl-dev/pawl/services/git-committer/internal/pullrequest/body"
	"github.com/pawl-dev/pawl/services/internal/bus"
)

// showWarning makes the top of the body say what a warning says, unless the body says so already. A nil warning leaves
// the body as it is.
func (t *task) showWarning(ctx context.Context, warning *pawlv1.MergeWarning) error {
	if warning == nil {
		return nil
	}
	section := body.RenderWarning(warning)
	marker := proto.CloneOf(t.pull.GetMarker())
	marker.Warning = ""
	if section != "" {
		marker.Warning = text.HashID(section)
	}
	if marker.GetWarning() == t.pull.GetMarker().GetWarning() {
		return nil
	}
	return t.editBody(ctx, marker, func(current string) string { return body.WithWarning(current, marker, section) })
}

// showOutdatedWarning warns of a commit that could not be replaced.
func (t *task) showOutdatedWarning(ctx context.Context) error {
	return t.showWarning(ctx, &pawlv1.MergeWarning{
		Reason:      "Pawl could not update the branch",
		Quarantines: t.proposal.GetWarning().GetQuarantines(),
	})
}

// editBody changes the body that the forge has now. The new body must have the given marker.
func (t *task) editBody(ctx context.Context, marker *pawlv1.Marker, change func(current string) string) error {
	current, err := t.refetch(ctx)
	if err != nil {
		return err
	}
	content := current.Content
	content.Body = change(current.Body)
	if err := t.remote.forge.Edit(ctx, current.Number, content); err != nil {
		return err
	}
	t.pull.Marker = marker
	return nil
}

// quarantineComment is the comment that a pull request is to have about the quarantine of its versions.
type quarantineComment struct {
	number int32
	// versions is what the pull request proposed when it was found to be quarantined.
	versions string
	text     string
}

// quarantineCommentsFor returns the comments that some proposals call for. It must be called before their tasks give
// the pull requests other versions.
func (j *job) quarantineCommentsFor(proposals []*pawlv1.Proposal) []quarantineComment {
	var comments []quarantineComment
	for _, proposal := range proposals {
		pull := j.known[proposal.GetNumber()]
		if !isOpen(pull) || len(proposal.GetWarning().GetQuarantines()) == 0 {
			continue
		}
		comment := quarantineComment{
			number:   pull.GetNumber(),
			versions: formatVersions(pull.GetMarker()),
			text:     body.RenderQuarantineComment(proposal.GetWarning()),
		}
		if pull.GetMarker().GetQuarantineComment() != text.HashID(comment.text) {
			comments = append(comments, comment)
		}
	}
	return comments
}

// commentOnQuarantines makes the comments. A failure costs only its comment.
func (j *job) commentOnQuarantines(ctx context.Context, comments []quarantineComment) {
	for _, comment := range comments {
		err := j.commentOnQuarantine(forge.Optional(ctx), comment)
		what := fmt.Sprintf("the comment about the quarantine on #%d", comment.number)
		bus.OptionalWrites.Record(ctx, j.bus, j.repositoryID(), what, err)
		if _, isLimited := errors.AsType[*forge.RateLimitError](err); isLimited {
			return
		}
	}
}

// commentOnQuarantine keeps one comment for each set of versions. The forge finds an earlier comment by its name, so no
// crash leads to a second comment. The marker only saves later rounds from looking.
func (j *job) commentOnQuarantine(ctx context.Context, comment quarantineComment) error {
	kept := forge.KeptComment{Name: "quarantine-" + text.HashID(comment.versions), Text: comment.text}
	if err := j.remote.forge.KeepComment(ctx, int(comment.number), kept); err != nil {
		return err
	}
	pull := proto.CloneOf(j.known[comment.number])
	if !isOpen(pull) || formatVersions(pull.GetMarker()) != comment.versions {
		return nil
	}
	current, err := j.remote.forge.Get(ctx, int(comment.number))
	if err != nil {
		return err
	}
	pull.Marker.QuarantineComment = text.HashID(comment.text)
	content := current.Content
	content.Body = body.WithMarker(current.Body, pull.GetMarker())
	if err := j.remote.forge.Edit(ctx, current.Number, content); err != nil {
		return err
	}
	j.known[comment.number] = pull
	return nil
}

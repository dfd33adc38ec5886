package forge

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
)

// CommentOverhead is how many bytes of Forge.BodyLimit a KeptComment's text must leave for its marker.
const CommentOverhead = 200

// KeptComment is a comment that Pawl edits in place. A hidden marker on its first line has its name.
type KeptComment struct {
	// Name tells Pawl's comments on one pull request apart. It has only letters, digits and hyphens.
	Name string
	// Text is Markdown.
	Text string
	// OnlyIfPresent edits the comment if it exists, and otherwise adds none.
	OnlyIfPresent bool
}

func (c KeptComment) marker() string { return "<!-- pawl-comment: " + c.Name + " -->" }

func (c KeptComment) body() string { return c.marker() + "\n\n" + c.Text }

// postedComment is a comment as a forge has it.
type postedComment struct {
	id, authorID int64
	body         string
}

// commentAPI is one forge's calls for the comments on a pull request.
type commentAPI interface {
	account(ctx context.Context) (account, error)
	listComments(ctx context.Context, number int) ([]postedComment, error)
	addComment(ctx context.Context, number int, body string) (postedComment, error)
	editComment(ctx context.Context, number int, id int64, body string) error
	deleteComment(ctx context.Context, number int, id int64) error
}

// SameText reports whether two bodies are the same, apart from the white space that forges change when they store one.
func SameText(a, b string) bool {
	normalize := func(body string) string { return strings.TrimSpace(strings.ReplaceAll(body, "\r", "")) }
	return normalize(a) == normalize(b)
}

// keepComment implements Forge.KeepComment. Anybody can copy a marker, so only the comments of Pawl's account count.
func keepComment(ctx context.Context, api commentAPI, number int, comment KeptComment) error {
	ctx = Optional(ctx)
	listed, err := api.listComments(ctx, number)
	if err != nil {
		return wrapError("reading the comments", err)
	}
	lacksMarker := func(c postedComment) bool { return !strings.HasPrefix(c.body, comment.marker()) }
	marked := slices.DeleteFunc(listed, lacksMarker)
	own, err := selectOwnComments(ctx, api, number, marked, comment)
	if err != nil {
		return err
	}
	if len(own) == 0 {
		if comment.OnlyIfPresent {
			return nil
		}
		_, err := api.addComment(ctx, number, comment.body())
		return wrapError("commenting", err)
	}
	slices.SortFunc(own, func(a, b postedComment) int { return cmp.Compare(a.id, b.id) })
	if !SameText(own[0].body, comment.body()) {
		if err := api.editComment(ctx, number, own[0].id, comment.body()); err != nil {
			return wrapError("editing the comment", err)
		}
	}
	// Two runs at the same time may each have added the comment.
	for _, extra := range own[1:] {
		if err := api.deleteComment(ctx, number, extra.id); err != nil {
			return wrapError("deleting a repeated comment", err)
		}
	}
	return nil
}

// selectOwnComments returns those of the marked comments that Pawl's account wrote. If the forge will not name the
// account, it adds the comment to see who the author is, and returns that comment too.
func selectOwnComments(
	ctx context.Context, api commentAPI, number int, marked []postedComment, comment KeptComment,
) ([]postedComment, error) {
	if len(marked) == 0 {
		return nil, nil
	}
	self, err := api.account(ctx)
	if errors.Is(err, errNoHistory) {
		added, err := api.addComment(ctx, number, comment.body())
		if err != nil {
			return nil, wrapError("commenting", err)
		}
		self.id = added.authorID
		marked = append(marked, added)
	} else if err != nil {
		return nil, wrapError("asking whose token this is", err)
	}
	return slices.DeleteFunc(marked, func(c postedComment) bool { return c.authorID != self.id }), nil
}

package forge

import (
	"cmp"
	"context"

	"code.gitea.io/sdk/gitea"
	"github.com/google/go-github/v93/github"
	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/pawl-dev/pawl/internal/lists"
)

func (g *gitHubForge) KeepComment(ctx context.Context, number int, comment KeptComment) error {
	return keepComment(ctx, g, number, comment)
}

func fromGitHubComment(source *github.IssueComment) postedComment {
	return postedComment{id: source.GetID(), authorID: source.GetUser().GetID(), body: source.GetBody()}
}

func (g *gitHubForge) listComments(ctx context.Context, number int) ([]postedComment, error) {
	comments, err := fetchAll(func(page int) ([]*github.IssueComment, bool, error) {
		options := &github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: page, PerPage: maxPageSize}}
		comments, resp, err := g.api.Issues.ListComments(ctx, g.owner, g.name, number, options)
		return comments, err == nil && resp.NextPage != 0, err
	})
	return lists.Map(comments, fromGitHubComment), err
}

func (g *gitHubForge) addComment(ctx context.Context, number int, body string) (postedComment, error) {
	added, _, err := g.api.Issues.CreateComment(ctx, g.owner, g.name, number, github.IssueCommentRequest{Body: body})
	return fromGitHubComment(added), err
}

func (g *gitHubForge) editComment(ctx context.Context, _ int, id int64, body string) error {
	_, _, err := g.api.Issues.UpdateComment(ctx, g.owner, g.name, id, github.IssueCommentRequest{Body: body})
	return err
}

func (g *gitHubForge) deleteComment(ctx context.Context, _ int, id int64) error {
	_, err := g.api.Issues.DeleteComment(ctx, g.owner, g.name, id)
	return err
}

func (g *gitLabForge) KeepComment(ctx context.Context, number int, comment KeptComment) error {
	return keepComment(ctx, g, number, comment)
}

func fromGitLabNote(source *gitlab.Note) postedComment {
	return postedComment{id: source.ID, authorID: source.Author.ID, body: unescapeQuickActions(source.Body)}
}

func (g *gitLabForge) listComments(ctx context.Context, number int) ([]postedComment, error) {
	notes, err := fetchAll(func(page int) ([]*gitlab.Note, bool, error) {
		options := &gitlab.ListMergeRequestNotesOptions{
			ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: maxPageSize},
			Sort:        new("asc"), // a new note then moves no other note to the next page
		}
		return gitLabPage(g.api.Notes.ListMergeRequestNotes(g.path, int64(number), options, gitlab.WithContext(ctx)))
	})
	return lists.Map(notes, fromGitLabNote), err
}

func (g *gitLabForge) addComment(ctx context.Context, number int, body string) (postedComment, error) {
	options := &gitlab.CreateMergeRequestNoteOptions{Body: new(escapeQuickActions(body))}
	added, _, err := g.api.Notes.CreateMergeRequestNote(g.path, int64(number), options, gitlab.WithContext(ctx))
	if err != nil {
		return postedComment{}, err
	}
	return fromGitLabNote(added), nil
}

func (g *gitLabForge) editComment(ctx context.Context, number int, id int64, body string) error {
	options := &gitlab.UpdateMergeRequestNoteOptions{Body: new(escapeQuickActions(body))}
	_, _, err := g.api.Notes.UpdateMergeRequestNote(g.path, int64(number), id, options, gitlab.WithContext(ctx))
	return err
}

func (g *gitLabForge) deleteComment(ctx context.Context, number int, id int64) error {
	_, err := g.api.Notes.DeleteMergeRequestNote(g.path, int64(number), id, gitlab.WithContext(ctx))
	return err
}

func (g *giteaForge) KeepComment(ctx context.Context, number int, comment KeptComment) error {
	return keepComment(ctx, g, number, comment)
}

func fromGiteaComment(source *gitea.Comment) postedComment {
	return postedComment{id: source.ID, authorID: cmp.Or(source.Poster, &gitea.User{}).ID, body: source.Body}
}

// listComments makes one call, because Gitea does not divide this list into pages.
func (g *giteaForge) listComments(ctx context.Context, number int) ([]postedComment, error) {
	comments, _, err := g.api(ctx).ListIssueComments(g.owner, g.name, int64(number), gitea.ListIssueCommentOptions{})
	return lists.Map(comments, fromGiteaComment), err
}

func (g *giteaForge) addComment(ctx context.Context, number int, body string) (postedComment, error) {
	options := gitea.CreateIssueCommentOption{Body: body}
	added, _, err := g.api(ctx).CreateIssueComment(g.owner, g.name, int64(number), options)
	if err != nil {
		return postedComment{}, err
	}
	return fromGiteaComment(added), nil
}

func (g *giteaForge) editComment(ctx context.Context, _ int, id int64, body string) error {
	_, _, err := g.api(ctx).EditIssueComment(g.owner, g.name, id, gitea.EditIssueCommentOption{Body: body})
	return err
}

func (g *giteaForge) deleteComment(ctx context.Context, _ int, id int64) error {
	_, err := g.api(ctx).DeleteIssueComment(g.owner, g.name, id)
	return err
}

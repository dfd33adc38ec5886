package edit_test

import (
	"errors"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/edit"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

func newDrafter(t *testing.T) edit.Drafter {
	t.Helper()
	template, err := commitmsg.NewTemplate("")
	ct.Must(t, err)
	return edit.Drafter{Template: template, Round: "r1", Store: "s1"}
}

func draftCommits(t *testing.T, repo *ct.Repository, wantCount int, updates ...*pawlv1.Update) []git.Draft {
	t.Helper()
	drafts, err := newDrafter(t).Commits(repo.Tree(), repo.Change(updates...))
	ct.Must(t, err)
	if len(drafts) != wantCount {
		t.Fatalf("got %d drafts, want %d", len(drafts), wantCount)
	}
	return drafts
}

func TestCommits(t *testing.T) {
	repo := ct.NewRepository(t)

	t.Run("only the version's bytes change", func(t *testing.T) {
		draft := draftCommits(t, repo, 1, ct.Update("shop", "1.4.10"))[0]
		ct.Equal(t, "edited files", len(draft.Files), 1)
		ct.Equal(t, "shop.yaml", string(draft.Files["shop.yaml"]), ct.Manifest("shop", "1.4.10"))
	})

	t.Run("each batch is a commit, in the order of the charts' names", func(t *testing.T) {
		drafts := draftCommits(t, repo, 2, ct.Update("shop", "1.4.9"), ct.Update("cart", "2.0.0"))
		for i, want := range []string{"Update cart chart to 2.0.0", "Update shop chart to 1.4.9"} {
			subject, _, _ := strings.Cut(drafts[i].Message, "\n")
			ct.Equal(t, "subject", subject, want)
			ct.Equal(t, "edited files", len(drafts[i].Files), 1)
		}
	})

	t.Run("updates of one batch share a commit and its trailers", func(t *testing.T) {
		cart := ct.Update("cart", "1.4.9")
		cart.Batch = "shop"
		draft := draftCommits(t, repo, 1, ct.Update("shop", "1.4.9"), cart)[0]
		trailers, _ := commitmsg.ReadTrailers(draft.Message)
		ct.Equal(t, "edited files", len(draft.Files), 2)
		ct.Equal(t, "pins", len(trailers.Pins), 2)
		ct.Equal(t, "round", trailers.Round, "r1")
		ct.Equal(t, "store", trailers.Store, "s1")
	})

	t.Run("a later commit keeps an earlier edit of the same file", func(t *testing.T) {
		const original = "a: 1.4.2\nb: 1.4.2\n"
		repo.Commit("main", "both.yaml", original)
		updateAt := func(batch, to string, offset int) *pawlv1.Update {
			update := ct.Update("both", to)
			update.Batch = batch
			update.Edits[0].Span.Offset = int64(offset)
			return update
		}
		first := updateAt("a", "1.10.100", strings.Index(original, "1.4.2"))
		second := updateAt("b", "2.0.0", strings.LastIndex(original, "1.4.2"))
		drafts := draftCommits(t, repo, 2, first, second)
		ct.Equal(t, "first commit", string(drafts[0].Files["both.yaml"]), "a: 1.10.100\nb: 1.4.2\n")
		ct.Equal(t, "second commit", string(drafts[1].Files["both.yaml"]), "a: 1.10.100\nb: 2.0.0\n")
	})

	t.Run("an edit that is not a version is refused", func(t *testing.T) {
		_, err := newDrafter(t).Commits(repo.Tree(), repo.Change(ct.Update("shop", "two words")))
		if _, isRefused := errors.AsType[*git.RefusedError](err); !isRefused {
			t.Errorf("got %v, want a RefusedError", err)
		}
	})
}

func TestCommitsAfterSomeoneElseHasCommitted(t *testing.T) {
	const deleted = ""
	tests := []struct {
		name, path, content string
		// wantStale is empty if the change is still valid.
		wantStale string
	}{
		{"the edited file changed", "shop.yaml", "version: 9.0.0\n", "shop.yaml has changed"},
		{"the edited file was deleted", "shop.yaml", deleted, "shop.yaml has changed"},
		{"a new manifest names the release", "patch.yaml", "name: shop\n", "patch.yaml has changed"},
		{"a kustomization changed", "kustomization.yaml", "namespace: x\n", "kustomization.yaml has changed"},
		{"a kustomization was deleted", "kustomization.yaml", deleted, "kustomization.yaml is gone"},
		{"a script follows the release", "run.sh", "V=1 # pawl: shop\n", "run.sh has changed"},
		{"a script only mentions the release", "run.sh", "echo shop\n", ""},
		{"an unrelated manifest changed", "cart.yaml", "version: 9.0.0\n", ""},
		{"a document mentions the release", "README.md", "pawl: shop\n", ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			repo := ct.NewRepository(t)
			repo.Commit("main", "kustomization.yaml", "resources: []\n")
			change := repo.Change(ct.Update("shop", "1.4.9"))
			repo.Commit("main", test.path, test.content)

			drafts, err := newDrafter(t).Commits(repo.Tree(), change)

			if test.wantStale == "" {
				ct.Must(t, err)
				ct.Equal(t, "drafts", len(drafts), 1)
				return
			}
			stale, isStale := errors.AsType[*precondition.StaleError](err)
			if !isStale || stale.Reason != test.wantStale || drafts != nil {
				t.Errorf("got %d drafts and %v, want only the StaleError %q", len(drafts), err, test.wantStale)
			}
		})
	}
}

package edit_test

import (
	"errors"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	ct "github.com/pawl-dev/pawl/services/git-committer/internal/committertest"
	"github.com/pawl-dev/pawl/services/git-committer/internal/precondition"
	"github.com/pawl-dev/pawl/services/internal/git"
	"github.com/pawl-dev/pawl/services/internal/git/commitmsg"
)

func TestCommitsThatEditValues(t *testing.T) {
	repo := ct.NewRepository(t)

	t.Run("the message says what has moved", func(t *testing.T) {
		draft := draftCommits(t, repo, 1, ct.Fix("2.0.0", "prod/values.yaml"))[0]
		const want = "Update shop chart to 2.0.0, and edit its values\n\n" +
			"- 1.4.2 -> 2.0.0 in prod (shop.yaml:3), policy \n\n" +
			"Values:\n- move ingress.class to ingress.className (prod/values.yaml:2)\n\n"
		prose, _, _ := strings.Cut(draft.Message, "Source:")
		ct.Equal(t, "message", prose, want)
		trailers, _ := commitmsg.ReadTrailers(draft.Message)
		ct.Equal(t, "trailer", trailers.Pins[0].ValueEdits[0], commitmsg.ValueEdit{
			File: "prod/values.yaml", Line: 2, Action: "move", Path: "ingress.class", To: "ingress.className",
		})
	})

	t.Run("a suggestion is not recorded", func(t *testing.T) {
		update := ct.Fix("2.0.0", "values.yaml")
		update.Edits = update.Edits[:1]
		update.Fix.Status = pawlv1.FixStatus_FIX_STATUS_PARTIAL
		if message := draftCommits(t, repo, 1, update)[0].Message; strings.Contains(message, "ingress") {
			t.Errorf("the message is:\n%s", message)
		}
	})

	t.Run("a key cannot pose as a trailer or close an issue", func(t *testing.T) {
		update := ct.Fix("2.0.0", "values.yaml")
		update.Fix.Edits[0].To = "a\n\nPawl-Store: x fixes #1"
		message := draftCommits(t, repo, 1, update)[0].Message
		if strings.Contains(message, "\nPawl-Store: x") || strings.Contains(message, "#1") {
			t.Errorf("the message is:\n%s", message)
		}
	})

	t.Run("a new file's path must be free", func(t *testing.T) {
		for _, path := range []string{"cart.yaml", "cart.yaml/values.yaml"} {
			_, err := newDrafter(t).Commits(repo.Tree(), repo.Change(ct.Fix("2.0.0", path)))
			if !precondition.IsStale(err) {
				t.Errorf("%s: got %v, want a StaleError", path, err)
			}
		}
	})

	t.Run("a new file must be YAML inside the fleet", func(t *testing.T) {
		broken := ct.Fix("2.0.0", "values.yaml")
		broken.Edits[1].Value = "a: ["
		updates := []*pawlv1.Update{broken}
		for _, path := range []string{"../values.yaml", "/values.yaml", ".GIT/values.yaml", "run.sh", ""} {
			updates = append(updates, ct.Fix("2.0.0", path))
		}
		for _, update := range updates {
			_, err := newDrafter(t).Commits(repo.Tree(), repo.Change(update))
			if _, isRefused := errors.AsType[*git.RefusedError](err); !isRefused {
				t.Errorf("%v: got %v, want a RefusedError", update.GetEdits()[1], err)
			}
		}
	})
}
